"""Sweeps through a real Slurm. Only the gang trains; scripts stand in for the other engines."""

import contextlib
import json
import resource
import shutil
import time
from pathlib import Path

import pytest

from support.hosts import pretend_gpus
from support.lab import ONE_RUN, Lab, proc_file, suspend, until
from support.scripted import QUICK, starts, use_engine
from support.slurm import PATH, Slurm

DEPLOY = Path(__file__).resolve().parents[2] / "deploy" / "slurm"
CONFIG = {
    "cores_per_node": 1,
    "max_nodes": 2,
    "wall_time": "10m",
    "idle_time": "2s",
    "check_every": "1s",
}
GANG = ONE_RUN | {
    "variants": ["standard"],
    "train": {"steps": 300, "checkpoint_every": 10},
    "resources": {"ranks": 2},
}
SAVES_WHEN_ASKED = """
    on_term(lambda: (save(spec["attempt"]), finish("interrupted")))
    begin()
    await_file("go")
    finish()
"""
ATTEMPTS = "SELECT outcome FROM attempts ORDER BY attempt"


def soon(condition):
    return until(condition, pause=0.5)


@pytest.fixture
def slurm(lab, namespace):
    with contextlib.closing(Slurm(lab, namespace)) as opened:
        opened.await_nodes()
        yield opened


@pytest.fixture(scope="module")
def undisturbed(tmp_path_factory, bin_dir, ablate_environment):
    folder = tmp_path_factory.mktemp("undisturbed")
    with contextlib.closing(Lab(folder, bin_dir / "ablate", ablate_environment)) as lab:
        lab.ablate("run", lab.sweep(**GANG))
        assert lab.sql("SELECT ranks, outcome FROM attempts") == [(2, "succeeded")]
        return lab.fingerprint()


def serve(slurm, variables=(), **changes):
    lab = slurm.lab
    config = CONFIG | {"setup": f"cd '{lab.path}'"} | changes
    (lab.path / "slurm.yaml").write_text(json.dumps(config))
    flags = ("--listen", "127.0.0.1:7070", "--slurm", "slurm.yaml")
    return lab.server(*flags, wrapper=(*slurm.wrapper, *variables))


def remote(slurm, *arguments):
    return slurm.lab.remote(*arguments, wrapper=slurm.wrapper)


def status(slurm):
    process = remote(slurm, "status")
    return " ".join((process.stdout + process.stderr).split())


def wrap_sbatch(lab, after):
    """Runs `after` once sbatch has been asked for a job in earnest. Returns the PATH for that."""
    wrapper = lab.path / "wrappers" / "sbatch"
    wrapper.parent.mkdir()
    real = shutil.which("sbatch", path=PATH)
    wrapper.write_text(
        f'#!/bin/sh\n{real} "$@"\ncode=$?\n[ "$1" = --test-only ] || {{ {after}; }}\nexit $code\n'
    )
    wrapper.chmod(0o755)
    return [f"PATH={wrapper.parent}:{PATH}"]


def hold_gang(slurm, attempt):
    """Suspends the attempt's ranks once it has saved. A request to stop wakes them."""
    saved = f"runs/*/checkpoints/attempt-{attempt}-*.ckpt"
    until(lambda: any(slurm.lab.dir.glob(saved)), pause=0.02)
    ranks = slurm.processes("train")
    assert len(ranks) == 2
    for pid in ranks:
        suspend(pid)
    return ranks


def variable(pid, name):
    return dict(entry.partition("=")[::2] for entry in proc_file(pid, "environ").split("\0"))[name]


def test_a_gang_outlives_scancel_and_its_wall_time(slurm, lab, undisturbed):
    stranger = int(slurm.run("sbatch", "--parsable", "--hold", "--job-name=ablate-", "--wrap=true"))
    serve(slurm, wall_time="1m", save_time="25s")
    remote(slurm, "submit", lab.sweep(**GANG))

    ranks = hold_gang(slurm, 1)
    assert {variable(pid, "SLURMD_NODENAME") for pid in ranks} == {"n1", "n2"}
    (job,) = {int(variable(pid, "SLURM_JOB_ID")) for pid in ranks}
    token = json.loads((lab.dir / "connect-worker.json").read_text())["token"]
    assert token not in slurm.run("scontrol", "write", "batch_script", job, "-")
    assert token not in proc_file(ranks[0], "environ")
    slurm.run("scancel", job)
    hold_gang(slurm, 2)  # Until the wall time.
    remote(slurm, "wait", "tiny")

    assert lab.fingerprint() == undisturbed
    assert lab.column(ATTEMPTS) == ["interrupted", "interrupted", "succeeded"]
    # Each has saved the very step at which it stopped.
    logs = "".join(file.read_text() for file in (lab.dir / "slurm" / "logs").iterdir())
    for attempt, step in lab.sql("SELECT attempt, first_step FROM attempts WHERE attempt > 1"):
        assert f"attempt {attempt - 1}: interrupted at step {step}\n" in logs
    assert "the job's wall time is nearly over" in logs
    soon(lambda: list(slurm.live_jobs()) == [stranger])
    jobs = slurm.jobs()
    assert jobs.pop(stranger)[0] == "PENDING"
    assert [jobs[each] for each in sorted(jobs)] == [
        ("CANCELLED", 2),
        ("COMPLETED", 2),
        ("CANCELLED", 2),
    ]
    assert not slurm.processes("worker")
    soon(lambda: not any((lab.dir / "slurm" / "workers").iterdir()))


def test_a_run_outlives_a_requeue_and_a_time_limit_that_nobody_foresaw(slurm, lab):
    use_engine(lab, SAVES_WHEN_ASKED)
    serve(slurm, max_nodes=1, sbatch_options=["--requeue"])
    remote(slurm, "submit", lab.sweep(**ONE_RUN))
    soon(lambda: starts(lab))
    (job,) = slurm.jobs()
    slurm.run("scontrol", "requeue", job)
    soon(lambda: "Slurm has yet to grant 1 node" in status(slurm))
    slurm.run("scontrol", "update", f"JobId={job}", "StartTime=now")
    soon(lambda: len(starts(lab)) == 2)
    assert slurm.jobs() == {job: ("RUNNING", 1)}
    slurm.run("scontrol", "update", f"JobId={job}", "EndTime=now+1")
    soon(lambda: len(starts(lab)) == 3)
    (lab.path / "go").touch()
    remote(slurm, "wait", "tiny")
    assert lab.column(ATTEMPTS) == ["interrupted", "interrupted", "succeeded"]
    assert "attempt-2-step-2.ckpt" in starts(lab)[2]["checkpoints"]
    assert slurm.jobs()[job][0] == "TIMEOUT"


def test_a_refusal_is_shown_and_not_tried_again(slurm, lab):
    use_engine(lab, QUICK)
    path = wrap_sbatch(lab, "echo >>asked")
    server = serve(slurm, path, partition="nowhere")
    soon(lambda: "would refuse" in status(slurm))
    remote(slurm, "submit", lab.sweep(**ONE_RUN))
    soon(lambda: "Slurm refused a job of 1 node" in status(slurm))
    time.sleep(4)
    assert "invalid partition specified: nowhere" in status(slurm)
    assert (lab.path / "asked").read_text() == "\n"

    server.kill()
    serve(slurm, partition="main", memory_per_node="1G")
    remote(slurm, "wait", "tiny")
    assert "refuse" not in status(slurm)
    remote(slurm, "submit", lab.sweep(**ONE_RUN, seeds=[1], resources={"ranks": 3}))
    soon(lambda: "a gang of 3 ranks needs 3 nodes, and max_nodes is 2" in status(slurm))


def test_workers_may_lock_memory_and_share_their_unreported_results(slurm, lab):
    use_engine(lab, "begin(); await_file('go'); finish()")
    serve(slurm, ["prlimit", "--memlock=65536:"])
    soon((lab.dir / "slurm/workers").exists)
    (lab.dir / "slurm/workers/notes").write_text("mine")
    remote(slurm, "submit", lab.sweep(**ONE_RUN))
    soon(lambda: starts(lab))
    (engine,) = slurm.processes("train")
    soft, hard = resource.prlimit(engine, resource.RLIMIT_MEMLOCK)
    assert soft == hard != 65536
    (kept,) = lab.dir.glob("slurm/workers/*/*/unreported")
    assert kept.resolve() == lab.dir / "slurm/unreported"
    assert (lab.dir / "slurm/workers/notes").exists()


def test_a_job_script_of_the_users_own_is_not_overwritten(slurm, lab):
    script = lab.dir / "slurm/workers.sbatch"
    script.parent.mkdir(parents=True)
    script.write_text("mine")
    (lab.path / "slurm.yaml").write_text(json.dumps(CONFIG))
    flags = ("--dir", lab.dir, "--listen", "127.0.0.1:0", "--slurm", "slurm.yaml")
    assert "did not write" in lab.ablate("server", *flags, code=2, wrapper=slurm.wrapper).stderr
    assert script.read_text() == "mine"


def test_jobs_whose_workers_die_at_start_are_not_submitted_for_ever(slurm, lab):
    use_engine(lab, QUICK)
    serve(slurm, program="gone/ablate")
    remote(slurm, "submit", lab.sweep(**ONE_RUN))
    soon(lambda: "Slurm jobs keep failing" in status(slurm))
    time.sleep(3)
    assert list(slurm.jobs().values()) == 3 * [("FAILED", 1)]
    assert "gone/ablate: " in status(slurm)


def test_a_restart_finds_a_job_whose_id_was_never_heard(slurm, lab):
    use_engine(lab, SAVES_WHEN_ASKED)
    lab.dir = lab.path / "it's 100%j mine"
    lab.connect_file = lab.dir / "connect.json"
    slurm.run("scontrol", "update", "PartitionName=main", "State=DOWN")
    server = serve(slurm, wrap_sbatch(lab, "touch asked; exec sleep 60"))
    remote(slurm, "submit", lab.sweep(**ONE_RUN))
    soon((lab.path / "asked").exists)
    assert "queued" in status(slurm)  # The coordinator does not wait for sbatch.
    server.kill()
    (job,) = slurm.jobs()

    server = serve(slurm, ["SQUEUE_PARTITION=another"])
    soon(lambda: "Slurm has yet to grant 1 node: PartitionDown" in status(slurm))
    slurm.run("scontrol", "update", "PartitionName=main", "State=UP")
    soon(lambda: starts(lab))
    server.kill()
    serve(slurm)
    time.sleep(4)  # Longer than idle_time.
    (lab.path / "go").touch()
    remote(slurm, "wait", "tiny")
    assert lab.column(ATTEMPTS) == ["succeeded"]
    soon(lambda: slurm.jobs() == {job: ("CANCELLED", 1)})
    assert "has started" in (lab.dir / "slurm" / "logs" / f"{job}.log").read_text()


def test_workers_take_only_the_gpus_and_cores_of_their_jobs(lab, namespace):
    pretend_gpus(lab, namespace)
    use_engine(lab, "begin(device='cuda'); await_file('go'); finish()", gpus=2)
    with contextlib.closing(Slurm(lab, namespace, gpus=2)) as slurm:
        slurm.await_nodes()
        serve(slurm, gpus_per_node=1, sbatch_options=["--nodelist=n1"])
        remote(slurm, "submit", lab.sweep(resources={"device": "cuda", "threads": None}))
        soon(lambda: len(starts(lab)) == 2)
        assert {start["CUDA_VISIBLE_DEVICES"] for start in starts(lab)} == {"0", "1"}
        assert {start["OMP_NUM_THREADS"] for start in starts(lab)} == {"1"}


def submit_script(slurm, *arguments, minutes=10):
    """Returns a function that waits for the job's exit code and its output."""
    lab = slurm.lab
    variables = (f"PATH={Path(lab.program).parent}:{PATH}", f"ABLATE_CACHE={lab.path}/cache")
    options = ("--parsable", "--nodes=2", "--cpus-per-task=1", f"--time={minutes}")
    script = DEPLOY / "sweep.sbatch"
    job = int(slurm.run(*variables, "sbatch", *options, script, "tiny.yaml", lab.dir, *arguments))

    def outcome():
        soon(lambda: job not in slurm.live_jobs())
        code = slurm.run("scontrol", "show", "job", job).split("ExitCode=")[1].split(":")[0]
        return int(code), (lab.path / f"slurm-{job}.out").read_text()

    return outcome


def test_the_plain_script_resumes_a_gang_when_it_is_submitted_again(slurm, lab, undisturbed):
    lab.sweep(**GANG)
    outcome = submit_script(slurm, minutes=1)
    hold_gang(slurm, 1)
    code, output = outcome()
    assert (code, "Submit this job again" in output) == (75, True), output
    code, output = submit_script(slurm)()
    assert (code, "val_loss" in output) == (0, True), output
    assert lab.column(ATTEMPTS) == ["interrupted", "succeeded"]
    assert lab.fingerprint() == undisturbed
    assert not slurm.processes("server")


def test_the_plain_script_does_not_sit_out_a_sweep_that_cannot_run(slurm, lab):
    use_engine(lab, QUICK)
    lab.sweep(**ONE_RUN)
    code, output = submit_script(slurm, "--set", "train.stepz=1")()
    assert (code, "did you mean 'steps'" in output) == (2, True), output
    name = """name='-50%s, "wide" \\n é'"""
    code, output = submit_script(slurm, "--set", "resources.ranks=3", "--set", name)()
    assert (code, "cannot hold the queued runs" in output) == (1, True), output


def test_a_bad_start_is_refused_before_the_folder_is_made(lab):
    def refusal(*flags):
        command = ("server", "--dir", lab.dir, "--slurm", "slurm.yaml", *flags)
        return lab.ablate(*command, code=2, env={"PATH": str(lab.path)}).stderr

    (lab.path / "slurm.yaml").write_text("max_nodes: 2\nwalltime: 4h\n")
    assert "slurm.yaml:2: unknown key 'walltime'; did you mean 'wall_time'" in refusal()
    shutil.copy(DEPLOY / "slurm.yaml", lab.path)
    assert "add --listen" in refusal()
    assert "`sbatch`, which is not on the PATH" in refusal("--listen", "127.0.0.1:0")
    assert not lab.dir.exists()
