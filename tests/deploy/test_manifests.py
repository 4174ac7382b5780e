"""The Kubernetes manifests before a real API server, and the Compose file before Compose."""

import contextlib
import json
import os
import secrets
import socket
import subprocess
from pathlib import Path

import pytest

from support.deployed import DEPLOY, call, composed, kustomized, require
from support.lab import Process, until

APPLY = ("apply", "--validate=strict", "--warnings-as-errors")


def free_ports(count):
    with contextlib.ExitStack() as stack:
        held = [stack.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in range(count)]
        return [each.getsockname()[1] for each in held]


@pytest.fixture(scope="module")
def kubectl(tmp_path_factory):
    """Runs kubectl against an API server on loopback, which has the namespace and no nodes."""
    require("etcd", "kube-apiserver", "kubectl", "openssl")
    folder = tmp_path_factory.mktemp("kubernetes")
    environment = {"PATH": os.environ["PATH"], "HOME": str(folder)}
    token = secrets.token_hex()
    (folder / "tokens.csv").write_text(f"{token},test,test,system:masters\n")
    call("openssl", "ecparam", "-name", "prime256v1", "-genkey", "-noout", "-out", folder / "key")
    store, peers, api = (f"127.0.0.1:{port}" for port in free_ports(3))
    etcd = [
        *("etcd", "--data-dir=etcd", f"--initial-cluster=default=http://{peers}"),
        *(f"--{kind}-client-urls=http://{store}" for kind in ("listen", "advertise")),
        *(f"--{kind}-peer-urls=http://{peers}" for kind in ("listen", "initial-advertise")),
    ]
    server = [
        *("kube-apiserver", f"--etcd-servers=http://{store}", "--cert-dir=."),
        *("--bind-address=127.0.0.1", f"--secure-port={api.split(':')[1]}"),
        *("--advertise-address=127.0.0.1", "--endpoint-reconciler-type=none"),
        *("--token-auth-file=tokens.csv", "--authorization-mode=RBAC"),
        *("--service-account-key-file=key", "--service-account-signing-key-file=key"),
        *("--service-account-issuer=https://example.org", "--service-cluster-ip-range=10.0.0.0/24"),
    ]
    client = [
        *("kubectl", f"--server=https://{api}", f"--token={token}"),
        f"--certificate-authority={folder / 'apiserver.crt'}",
    ]
    processes = []

    def is_ready():
        for process in processes:
            assert process.popen.poll() is None, process.stderr
        asking = [*client, "get", "--raw", "/readyz"]
        return subprocess.run(asking, env=environment, capture_output=True).returncode == 0

    def run(*arguments, **options):
        return call(*client, *arguments, env=environment, **options)

    with contextlib.ExitStack() as stack:
        for command in (etcd, server):
            processes.append(Process(command, folder, environment, folder / command[0]))
            stack.callback(processes[-1].kill)
        until(is_ready, pause=1)
        run(*APPLY, "-f", DEPLOY / "kubernetes/base/namespace.yaml")
        yield run


@pytest.mark.parametrize(("overlay", "gpus"), [("base", "1"), ("cpu", None)])
def test_the_api_server_accepts_the_manifests(kubectl, overlay, gpus):
    kubectl(*APPLY, "-k", DEPLOY / "kubernetes" / overlay)
    stored = kubectl("-n", "ablate", "get", "deployment", "ablate-worker", "-o", "json").stdout
    pod = json.loads(stored)["spec"]["template"]["spec"]
    assert pod["containers"][0]["resources"]["limits"].get("nvidia.com/gpu") == gpus
    assert pod["containers"][0]["args"][-2:] == ["--device", "cuda" if gpus else "cpu"]
    assert pod["volumes"][0]["secret"]["defaultMode"] == 0o440


def test_deleting_the_manifests_keeps_the_results(kubectl):
    kubectl(*APPLY, "-k", DEPLOY / "kubernetes/base")
    coordinator = kustomized("base")["Deployment", "ablate-coordinator"]
    volume = coordinator["spec"]["template"]["spec"]["volumes"][0]["persistentVolumeClaim"]
    kubectl("delete", "--wait=false", "-k", DEPLOY / "kubernetes/base")
    assert kubectl("-n", "ablate", "get", "deployments", "-o", "name").stdout == ""
    for kept in ("namespace/ablate", f"persistentvolumeclaim/{volume['claimName']}"):
        stored = json.loads(kubectl("-n", "ablate", "get", kept, "-o", "json").stdout)
        assert "deletionTimestamp" not in stored["metadata"]


@pytest.mark.parametrize(
    ("right", "wrong", "message"),
    [
        ('"terminationGracePeriodSeconds"', '"terminationGracePeriod"', "unknown field"),
        ('"name": "tmp"}]}]', '"name": "temp"}]}]', "Not found"),
        ('"runAsUser": 10001', '"runAsUser": 0', "PodSecurity"),
    ],
)
def test_it_refuses_a_broken_one(kubectl, right, wrong, message):
    text = json.dumps(kustomized("base")["Deployment", "ablate-worker"])
    create = ("create", *APPLY[1:], "--dry-run=server", "-f", "-")
    text = text.replace('"name": "ablate-worker"', '"name": "trial"')
    kubectl(*create, input=text)
    assert message in kubectl(*create, input=text.replace(right, wrong), code=1).stderr


@pytest.mark.parametrize("overrides", [[], [DEPLOY / "compose/gpu.yaml"]])
def test_compose_accepts_its_file(overrides):
    services = json.loads(composed(*overrides).stdout)["services"]
    assert {"coordinator", "worker", "prometheus", "grafana"} <= set(services)
    resources = services["worker"]["deploy"]["resources"]
    assert list(resources) == ["reservations" if overrides else "limits"]
    assert (services["worker"]["command"][-2:] == ["--device", "cuda"]) == bool(overrides)
    for service in services.values():
        assert {port["host_ip"] for port in service.get("ports", [])} <= {"127.0.0.1"}
        for volume in service["volumes"]:
            assert volume["type"] == "volume" or Path(volume["source"]).exists()
        if build := service.get("build"):
            assert Path(build["context"], build["dockerfile"]).is_file()


def test_compose_refuses_a_broken_one(tmp_path):
    (tmp_path / "broken.yaml").write_text("services: {worker: {stop_grace: 1m}}")
    assert "stop_grace" in composed(tmp_path / "broken.yaml", code=1).stderr
