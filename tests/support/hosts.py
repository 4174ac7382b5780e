"""Three hosts on one machine, each with a network, a name and a folder of its own.

Every namespace is anonymous and every process dies with the test, so nothing can be left behind.
The hosts reach nothing but each other, through a bridge in a fourth namespace.
"""

import contextlib
import os
import shutil
import subprocess
from pathlib import Path

import pytest

from support.lab import until

NAMES = ("alder", "birch", "cedar")
NETWORK = "198.51.100"  # Reserved for documentation.
DIES_WITH_TEST = ("setpriv", "--pdeathsig", "KILL")
UNSHARE = ("unshare", "--net", "--mount", "--uts")


def require_namespaces():
    for program in ("ip", "unshare", "nsenter", "setpriv", "mount", "hostname"):
        if not shutil.which(program):
            pytest.skip(f"separate hosts need `{program}` (iproute2, util-linux, mount, hostname)")
    script = "ip link add name sw type bridge && ip link add type veth && mount -t tmpfs none /mnt"
    probe = subprocess.run([*UNSHARE, "sh", "-c", script], capture_output=True, text=True)
    if probe.returncode != 0:
        pytest.skip(f"separate hosts need the privilege to make namespaces: {probe.stderr.strip()}")


class Namespace:
    """Lasts as long as a process that waits for the end of its input."""

    def __init__(self, cwd):
        self._holder = subprocess.Popen(
            [*UNSHARE, "sh", "-c", "echo ready && exec cat"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
        )
        # No command may enter before the holder has left the machine's own namespaces.
        assert self._holder.stdout.readline() == b"ready\n"
        self.pid = self._holder.pid
        enter = ("nsenter", "--target", str(self.pid), *UNSHARE[1:])
        self.wrapper = (*enter, *DIES_WITH_TEST, "env", f"--chdir={cwd}")

    def run(self, *command):
        arguments = [*self.wrapper, *map(str, command)]
        return subprocess.run(arguments, check=True, stdout=subprocess.PIPE, text=True).stdout

    def close(self):
        self._holder.communicate()


def pretend_gpus(lab, namespace):
    """The GPUs are make-believe: two names in a private /dev, and the script's word."""
    devices = lab.path / "dev"
    devices.mkdir()
    # Slurm grants only real and distinct character devices.
    sources = {"null": "null", "urandom": "urandom", "nvidia0": "zero", "nvidia1": "full"}
    for name, source in sources.items():
        (devices / name).touch()
        namespace.run("mount", "--bind", f"/dev/{source}", devices / name)
    (devices / "fd").symlink_to("/proc/self/fd")
    namespace.run("mount", "--rbind", devices, "/dev")
    namespace.run("ip", "link", "set", "dev", "lo", "up")


class Cluster:
    """Moves a lab's coordinator to the first host. The test itself sees every host's folder."""

    def __init__(self, lab):
        require_namespaces()
        self.lab = lab
        self.home = NAMES[0]
        self.folders = {name: lab.path / name for name in NAMES}
        lab.dir = self.folders[self.home] / "coordinator"
        lab.connect_file = lab.dir / "connect.json"
        for folder in self.folders.values():
            folder.mkdir()
        with contextlib.ExitStack() as stack:
            self._switch, *hosts = (
                stack.enter_context(contextlib.closing(Namespace(lab.path))) for _ in range(4)
            )
            self.hosts = dict(zip(NAMES, hosts, strict=True))
            self._switch.run("ip", "link", "add", "name", "switch", "up", "type", "bridge")
            for name in NAMES:
                self._plug_in(name)
                self._furnish(name)
            self.close = stack.pop_all().close

    @staticmethod
    def address(name):
        return f"{NETWORK}.{NAMES.index(name) + 1}"

    def _plug_in(self, name):
        host = self.hosts[name]
        peer = ("peer", "name", "eth0", "netns", host.pid)
        self._switch.run("ip", "link", "add", "name", name, "up", "type", "veth", *peer)
        self.reconnect(name)
        host.run("ip", "address", "add", f"{self.address(name)}/24", "dev", "eth0")
        for device in ("lo", "eth0"):
            host.run("ip", "link", "set", "dev", device, "up")

    def _furnish(self, name):
        """As Debian sets a host up: its own name resolves to 127.0.1.1."""
        host = self.hosts[name]
        host.run("hostname", name)
        names = self.folders[name] / "hosts"
        names.write_text(f"127.0.0.1 localhost\n127.0.1.1 {name}\n")
        host.run("mount", "--bind", names, "/etc/hosts")
        for other in set(NAMES) - {name}:
            host.run("mount", "-t", "tmpfs", "-o", "ro", "none", self.folders[other])

    def cut_off(self, name):
        """Its packets vanish, and its link stays up."""
        self._switch.run("ip", "link", "set", "dev", name, "nomaster")

    def reconnect(self, name):
        self._switch.run("ip", "link", "set", "dev", name, "master", "switch")

    def separate(self, apart=True):
        """The second and the third host reach the first, but not each other."""
        for name in NAMES[1:]:
            setting = ("type", "bridge_slave", "isolated", "on" if apart else "off")
            self._switch.run("ip", "link", "set", "dev", name, *setting)

    def server(self, *options):
        wrapper = self.hosts[self.home].wrapper
        return self.lab.server("--listen", "0.0.0.0:7070", *options, wrapper=wrapper)

    def worker(self, name, *options, slots=1, env=None):
        connect_file = shutil.copy(self.lab.connect_file, self.folders[name])
        arguments = ("--connect", connect_file, "--dir", self.folders[name] / "worker")
        wrapper = self.hosts[name].wrapper
        process = self.lab.start(
            "worker", *arguments, "--slots", slots, *options, wrapper=wrapper, env=env
        )
        until(lambda: process.stderr)
        return process

    def remote(self, *arguments, code=0):
        return self.lab.remote(*arguments, code=code, wrapper=self.hosts[self.home].wrapper)

    def copies(self, name, kind):
        """The files of `ranks` or `datasets` that a host's worker has copied."""
        folder = self.folders[name] / "worker" / "worker-copies" / kind
        return [Path(root, file) for root, _, files in os.walk(folder) for file in files]
