"""A real Slurm of two nodes, all of whose files are in a lab's folder.

It has a network of its own, and its daemons and jobs have process ids of their own, so all of them
die with the test.
"""

import os
import shutil
import subprocess
from pathlib import Path

import pytest

from support.hosts import NETWORK
from support.lab import proc_file, until

PROGRAMS = ("munged", "slurmctld", "slurmd", "sbatch", "srun", "squeue", "scancel", "scontrol")
PATH = f"{os.environ['PATH']}:/usr/sbin"

SETTINGS = """\
ClusterName=test
SlurmctldHost=localhost(127.0.0.1)
SlurmUser=root
AuthInfo=socket={home}/munge.socket
StateSaveLocation={home}/state
SlurmdSpoolDir={home}/spool-%n
SlurmctldPidFile={home}/slurmctld.pid
SlurmdPidFile={home}/slurmd-%n.pid
SlurmctldLogFile={home}/slurmctld.log
SlurmdLogFile={home}/slurmd-%n.log
SlurmdParameters=config_overrides
SchedulerParameters=batch_sched_delay=0,sched_interval=1
SelectType=select/cons_tres
SelectTypeParameters=CR_Core
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
MpiDefault=none
MailProg=/bin/true
ReturnToService=2
{gres_types}
NodeName=DEFAULT CPUs=2 RealMemory=4000 {gres}
NodeName=n1 NodeHostname=localhost NodeAddr=127.0.0.1 Port=6821
NodeName=n2 NodeHostname=localhost NodeAddr=127.0.0.1 Port=6822
PartitionName=main Nodes=n1,n2 Default=YES
"""

DAEMONS = """
munged --foreground --force --socket="$0/munge.socket" --key-file="$0/munge.key" \\
  --pid-file="$0/munge.pid" --seed-file="$0/munge.seed" &
until [ -S "$0/munge.socket" ]; do sleep 0.05; done
slurmctld -D &
slurmd -D -N n1 &
slurmd -D -N n2 &
wait
"""


class Slurm:
    def __init__(self, lab, namespace, gpus=0):
        for program in PROGRAMS:
            if not shutil.which(program, path=PATH):
                pytest.skip(f"a Slurm of the test's own needs `{program}` (slurm-wlm, munge)")
        if os.geteuid() != 0:
            pytest.skip("a Slurm of the test's own needs root")
        self.lab = lab
        self.home = lab.path / "slurm-home"
        self._configure(gpus)
        variables = (f"SLURM_CONF={self.home}/slurm.conf", f"PATH={PATH}")
        self.wrapper = (*namespace.wrapper, *variables)

        namespace.run("hostname", "localhost")
        namespace.run("ip", "link", "set", "dev", "lo", "up")
        # Slurm resolves no address, not even loopback, on a host that has no other.
        namespace.run("ip", "link", "add", "name", "stub", "type", "veth")
        namespace.run("ip", "address", "add", f"{NETWORK}.1/24", "dev", "stub")
        own_ids = ("unshare", "--pid", "--fork", "--kill-child", "--mount-proc")
        with (self.home / "daemons.log").open("wb") as log:
            self._daemons = subprocess.Popen(
                [*self.wrapper, *own_ids, "bash", "-c", DAEMONS, self.home],
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
            )

    def _configure(self, gpus):
        (self.home / "state").mkdir(parents=True)
        key = self.home / "munge.key"
        key.write_bytes(os.urandom(128))
        key.chmod(0o600)
        gres = {"gres_types": "GresTypes=gpu", "gres": f"Gres=gpu:{gpus}"}
        settings = SETTINGS.format(home=self.home, **(gres if gpus else dict.fromkeys(gres, "")))
        (self.home / "slurm.conf").write_text(settings)
        if gpus:
            (self.home / "gres.conf").write_text(f"Name=gpu File=/dev/nvidia[0-{gpus - 1}]\n")

    def await_nodes(self):
        until((self.home / "slurmctld.pid").exists)
        states = ("sinfo", "--noheader", "--Node", "--format=%t")
        until(lambda: self.run(*states, check=False).split() == ["idle", "idle"], pause=0.2)

    def close(self):
        self._daemons.kill()
        self._daemons.wait()

    def run(self, *command, check=True):
        arguments = [*self.wrapper, *map(str, command)]
        return subprocess.run(arguments, check=check, stdout=subprocess.PIPE, text=True).stdout

    def jobs(self, states="all"):
        """The state and the number of nodes of each job, by id."""
        lines = self.run("squeue", "--noheader", f"--states={states}", "--format=%i %T %D")
        fields = (line.split() for line in lines.splitlines())
        return {int(job): (state, int(nodes)) for job, state, nodes in fields}

    def live_jobs(self):
        return self.jobs("pending,running,completing")

    def processes(self, word):
        """The lab's processes with this argument, such as `train`, by their ids out here."""
        found = []
        for pid in (int(name) for name in os.listdir("/proc") if name.isdigit()):
            words = proc_file(pid, "cmdline").split("\0")
            if word in words and any(Path(each).is_relative_to(self.lab.path) for each in words):
                found.append(pid)
        return found
