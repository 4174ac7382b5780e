"""The command lines of the manifests and the Compose file, in make-believe containers.

Each is a host of its own with the image's paths, user and environment, in which the program is
process 1, and from which the checkout and the cache are hidden.
"""

import json
import os
import re
import signal

import pytest

from support.deployed import DEPLOY, ROOT, SHORTENED, call, composed, install, kustomized, set_up
from support.hosts import NAMES, require_namespaces
from support.lab import Process, until

DOCKERFILE = (DEPLOY / "Dockerfile").read_text().replace("\\\n", " ")
USER, GROUP = map(int, re.search(r"(?m)^USER (\d+):(\d+)", DOCKERFILE).groups())
IMAGE_ENVIRONMENT = re.search(r"(?m)^ENV (.*)", DOCKERFILE)[1].split()


@pytest.fixture(scope="module")
def images(tmp_path_factory):
    """What the Dockerfile puts in /opt/ablate: without the engine, and with it."""
    require_namespaces()
    folder = tmp_path_factory.mktemp("images")
    install("--no-engine", folder / "coordinator")
    install(folder / "worker")
    return folder


class Container:
    def __init__(self, cluster, name, hostname, image, volumes, services, environment=()):
        """`volumes` are folders by mount point, and `services` are addresses by name."""
        self.host = cluster.hosts[name]
        self.stem = cluster.lab.path / f"{name}-container"
        self.host.run("hostname", hostname)
        known = {**services, hostname: cluster.address(name)}
        lines = "".join(f"{address} {each}\n" for each, address in known.items())
        (cluster.folders[name] / "hosts").write_text(lines)
        for hidden in ("/opt", "/run", "/var/lib"):
            self.host.run("mount", "-t", "tmpfs", "none", hidden)
        self.host.run("install", "--directory", f"--owner={USER}", "/var/lib/ablate")
        for point, folder in ({"/opt/ablate": image} | volumes).items():
            self.host.run("mount", "--bind", "--mkdir", folder, point)
        for hidden in (ROOT, set_up('echo "$cache"')):
            self.host.run("sh", "-c", '[ ! -d "$0" ] || mount -t tmpfs none "$0"', hidden)
        self.wrapper = [
            *self.host.wrapper,
            *("taskset", "--cpu-list", str(min(os.sched_getaffinity(0)))),
            *("unshare", "--pid", "--kill-child", "--mount-proc"),
            *("setpriv", f"--reuid={USER}", f"--regid={GROUP}", "--clear-groups"),
            *("--pdeathsig=KILL", "env", "-i", "--chdir=/var/lib/ablate"),
            *IMAGE_ENVIRONMENT,
            *environment,
        ]

    def exec(self, *command, code=0):
        return call(*self.wrapper, *command, code=code).stdout

    def start(self, arguments, request):
        self.process = Process([*self.wrapper, "ablate", *arguments], None, None, self.stem)
        request.addfinalizer(self.process.kill)

    def wait_until_it_says(self, words):
        until(lambda: words in self.process.stderr or self.process.popen.poll() is not None)
        assert words in self.process.stderr, self.process.stderr

    def stop(self):
        first = min(set(self.process.family()) - {self.process.pid})
        os.kill(first, signal.SIGTERM)
        assert self.process.wait() == 0, self.process.stderr


def new_volume(folder):
    folder.mkdir()
    os.chown(folder, USER, GROUP)
    return folder


def train_scrape_and_stop(coordinator, workers, metrics):
    for worker in workers:
        worker.wait_until_it_says("has started")
    quickstart = "/opt/ablate/share/ablate/examples/quickstart.yaml"
    coordinator.exec("ablate", "submit", quickstart, *SHORTENED, "--set=resources.ranks=2")
    coordinator.exec("timeout", "300", "ablate", "wait", "quickstart")
    (row,) = json.loads(coordinator.exec("ablate", "results", "quickstart", "--format", "json"))
    assert row["n"] == 1

    scrape = 'exec <>"/dev/tcp/${0/://}" && printf "GET /metrics HTTP/1.0\r\n\r\n" >&0 && cat'
    assert 'ablate_workers{state="ready"} 2' in workers[0].exec("bash", "-c", scrape, metrics)
    for container in (*workers, coordinator):
        container.stop()


def test_the_pods_train_a_gang(cluster, images, tmp_path, request):
    objects = kustomized("cpu")
    server_template, worker_template = (
        objects["Deployment", f"ablate-{name}"]["spec"]["template"]
        for name in ("coordinator", "worker")
    )
    (service,) = (name for kind, name in objects if kind == "Service")

    def pod(template, name, image, secrets):
        spec = template["spec"]
        assert spec["securityContext"]["runAsUser"] == USER
        (container,) = spec["containers"]
        folders = {
            volume["name"]: secrets[volume["secret"]["secretName"]]
            if "secret" in volume
            else new_volume(tmp_path / f"{name}-{volume['name']}")
            for volume in spec["volumes"]
        }
        mounts = {each["mountPath"]: folders[each["name"]] for each in container["volumeMounts"]}
        del mounts["/tmp"]  # The test's own files are there.
        environment = [f"{each['name']}={each['value']}" for each in container.get("env", [])]
        services = {service: cluster.address(NAMES[0])}
        hostname = spec.get("hostname", name)
        return Container(cluster, name, hostname, images / image, mounts, services, environment)

    (server,) = server_template["spec"]["containers"]
    probes = [server[f"{kind}Probe"]["exec"]["command"] for kind in ("startup", "readiness")]
    probes.append(server["livenessProbe"]["exec"]["command"])
    coordinator = pod(server_template, NAMES[0], "coordinator", {})
    coordinator.start(server["args"], request)
    coordinator.wait_until_it_says("is listening")
    for probe in probes:
        coordinator.exec(*probe)

    # As docs/kubernetes.md makes the Secret.
    secret = new_volume(tmp_path / "secret")
    text = coordinator.exec("cat", "coordinator/connect-worker.json")
    (secret / "connect-worker.json").write_text(text)
    workers = [
        pod(worker_template, name, "worker", {"ablate-worker": secret}) for name in NAMES[1:]
    ]
    for worker in workers:
        worker.start(worker_template["spec"]["containers"][0]["args"], request)

    port = server_template["metadata"]["annotations"]["prometheus.io/port"]
    train_scrape_and_stop(coordinator, workers, f"{service}:{port}")
    for probe in probes:
        coordinator.exec(*probe, code=1)


def test_the_compose_services_train_a_gang(cluster, images, tmp_path, request):
    project = json.loads(composed().stdout)
    services = project["services"]
    volumes = {name: new_volume(tmp_path / f"{name}-volume") for name in project["volumes"]}

    def container(service, name, image):
        described = services[service]
        mounts = {each["target"]: volumes[each["source"]] for each in described["volumes"]}
        environment = [f"{key}={value}" for key, value in described.get("environment", {}).items()]
        hostname = described.get("hostname", name)
        known = {"coordinator": cluster.address(NAMES[0])}
        return Container(cluster, name, hostname, images / image, mounts, known, environment)

    coordinator = container("coordinator", NAMES[0], "coordinator")
    coordinator.start(services["coordinator"]["command"], request)
    coordinator.wait_until_it_says("is listening")
    coordinator.exec(*services["coordinator"]["healthcheck"]["test"][1:])

    credentials = container("credentials", NAMES[1], "coordinator")
    credentials.exec(*services["credentials"]["entrypoint"], *services["credentials"]["command"])
    workers = [container("worker", name, "worker") for name in NAMES[1:]]
    for worker in workers:
        worker.start(services["worker"]["command"], request)

    (group,) = json.loads((DEPLOY / "compose/targets/coordinator.json").read_text())
    train_scrape_and_stop(coordinator, workers, group["targets"][0])
