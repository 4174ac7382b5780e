"""The commands of daily operation, on a real coordinator and workers with a scripted engine."""

import json
import shutil

import pytest

from client.test_command_line import is_plain, rows, run_in
from support.lab import ONE_RUN, until
from support.scripted import use_engine

# Trains until the file `go` exists, and leaves when it is asked to.
POLITE = r"""
    def say(text):
        os.write(2, f"{text} from rank {spec['rank']} of attempt {spec['attempt']}\n".encode())

    on_term(lambda: (say("bye"), finish("interrupted")))
    begin()
    say("hello")
    await_file("more")
    say("more")
    await_file("go")
    say("done")
    finish()
"""

# Rank 1 is refused after 30 lines, unless the file `mended` exists.
BROKEN_RANK = r"""
    on_term(lambda: finish("interrupted"))
    begin()
    if Path("mended").exists():
        finish()
    if spec["rank"] == 0:
        os.write(2, b"rank 0 is fine\n")
        await_file("never")
    os.write(2, b"".join(b"trouble %d \x1b[2J\n" % line for line in range(30)))
    emit("finished", outcome="refused", step=0, metrics={}, model_dir="", message="a bad shard")
"""

GANG = ONE_RUN | {"resources": {"ranks": 2}}


def serve(lab, script, slots=1, **changes):
    """Returns the coordinator, once it has a worker and the sweep."""
    use_engine(lab, script)
    server = lab.server()
    lab.worker(slots=slots)
    until(lambda: rows(lab, "workers"))
    lab.remote("submit", lab.sweep(**changes))
    return server


def states(lab):
    return sorted(lab.column("SELECT state FROM runs"))


def await_log(lab, text):
    until(lambda: text in "".join(lab.column("SELECT text FROM logs")))


def release(lab):
    (lab.path / "more").touch()
    (lab.path / "go").touch()


def test_a_paused_sweep_frees_its_slot_and_is_waited_for(lab):
    serve(lab, POLITE)
    await_log(lab, "hello")
    assert lab.remote("pause", "tiny").stdout == "Paused 2 runs of sweep tiny.\n"
    assert "Paused 0 runs of sweep tiny. It has 2 paused." in lab.remote("pause", "tiny").stdout
    until(lambda: rows(lab, "workers")[0]["busy_slots"] == 0)
    assert rows(lab, "status")[0]["paused"] == 2
    waiting = lab.start("wait", "tiny")
    until(lambda: "2 paused (waiting for `ablate resume tiny`)" in waiting.stderr)

    release(lab)
    run = run_in(lab, "paused")
    assert lab.remote("resume", run[:8]).stdout == f"Resumed run {run}.\n"
    until(lambda: states(lab) == ["paused", "succeeded"])
    for command, rule in (("resume", "only a paused run"), ("pause", "only a queued or running")):
        assert f"Run {run} has succeeded; {rule}" in lab.remote(command, run).stdout
    assert "Resumed 1 run of sweep tiny" in lab.remote("resume", "tiny").stdout
    assert waiting.wait() == 0


def test_a_pause_says_what_it_leaves_to_another_sweep(lab):
    lab.server()
    lab.remote("submit", lab.sweep(seeds=2))
    lab.remote("submit", lab.sweep(name="other"))
    assert lab.remote("pause", "tiny").stdout == (
        "Paused 2 runs of sweep tiny. Left 2 unfinished runs that another sweep wants.\n"
    )


@pytest.mark.parametrize("command", ["pause", "resume", "retry", "drain"])
def test_an_unknown_target_is_bad_input(lab, command):
    lab.server()
    lab.remote("submit", lab.sweep())
    assert "tinny" in lab.remote(command, "tinny", code=2).stderr
    assert states(lab) == ["queued", "queued"]


def test_a_failure_shows_the_failing_ranks_log_and_only_it_is_retried(lab):
    server = serve(lab, BROKEN_RANK, slots=2, **GANG)
    waited = lab.remote("wait", "tiny", code=1).stderr
    live = lab.remote("status", "tiny").stdout
    server.kill()
    for text in (waited, live, lab.ablate("status", "tiny").stdout):
        assert "a bad shard" in text
        assert "The log of rank 1 ends:\n    trouble " in text
        assert "    trouble 29 " in text
        assert "trouble 0 " not in text
        assert "rank 0 is fine" not in text
        assert is_plain(text)

    lab.server()
    (lab.path / "mended").touch()
    run = run_in(lab, "failed")
    assert lab.remote("retry", "tiny").stdout == "Retrying 1 run of sweep tiny.\n"
    lab.remote("wait", "tiny")
    assert "has succeeded; only a failed run" in lab.remote("retry", run).stdout
    assert "Retrying 0 runs" in lab.remote("retry", "tiny").stdout
    assert lab.sql("SELECT state, attempts FROM runs") == [("succeeded", 2)]


def test_retry_leaves_a_cancelled_run_alone(lab):
    lab.server()
    lab.remote("submit", lab.sweep(**ONE_RUN))
    lab.remote("cancel", "tiny")
    assert "was cancelled" in lab.remote("retry", run_in(lab, "cancelled")).stdout
    assert states(lab) == ["cancelled"]


def test_a_drained_worker_gives_up_its_run_until_it_is_back(lab):
    serve(lab, POLITE, slots=2, **ONE_RUN)
    await_log(lab, "hello")
    (worker,) = rows(lab, "workers")
    assert [worker[key] for key in ("state", "device", "slots")] == ["ready", "cpu", 2]
    assert worker["busy_slots"] > 0
    assert (worker["allows_code"], worker["free_bytes"] > 0) == (False, True)
    assert worker["version"] in lab.ablate("--version").stdout

    name = worker["worker"]
    assert lab.remote("drain", worker["host"], "--wait").stdout == f"Drained: {name}\n"
    assert lab.sql("SELECT outcome FROM attempts") == [("interrupted",)]
    header, line = lab.remote("workers").stdout.splitlines()
    assert header.split()[0] == "worker"
    assert (line.split()[0], line.split()[-1]) == (name, "drained")
    assert "0/2" in line

    release(lab)
    assert states(lab) == ["queued"]
    assert lab.remote("drain", name, "--undo").stdout == f"Back in service: {name}\n"
    lab.remote("wait", "tiny")


def test_without_workers_that_is_said(lab):
    lab.server()
    assert "No worker is connected" in lab.remote("workers").stdout
    assert rows(lab, "workers") == []
    assert "no worker is taking runs" in lab.remote("submit", lab.sweep()).stderr


def test_a_run_that_fits_no_worker_is_reported_at_once(lab):
    serve(lab, POLITE, **ONE_RUN)
    submitted = lab.remote("submit", lab.sweep(name="wide", seeds=[5], **GANG), "--format", "json")
    assert json.loads(submitted.stdout)[0]["new"] == 1
    assert "Warning: 1 run cannot start: " in submitted.stderr
    (run,) = rows(lab, "status", "wide")
    assert (run["ranks"], run["infeasible"]) == (2, True)
    assert run["reason"] in submitted.stderr
    assert run["reason"] in lab.remote("status").stdout
    waiting = lab.start("wait", "wide")
    until(lambda: "1 run cannot start" in waiting.stderr)

    lab.worker("second")
    until(lambda: not rows(lab, "status", "wide")[0]["infeasible"])
    release(lab)
    assert waiting.wait() == 0


def test_a_sweeps_priority_reaches_the_scheduler_and_the_status(lab):
    server = serve(lab, POLITE, **ONE_RUN)
    await_log(lab, "hello")
    urgent = lab.sweep(name="urgent", seeds=[5], **ONE_RUN)
    assert rows(lab, "submit", urgent, "--set", "priority=7")[0]["priority"] == 7
    until(lambda: lab.column("SELECT sweep FROM runs WHERE state = 'running'") == ["urgent"])
    assert "urgent (priority 7): " in lab.remote("status").stdout
    live = {sweep["sweep"]: sweep["priority"] for sweep in rows(lab, "status")}
    server.kill()
    stored = {sweep["sweep"]: sweep["priority"] for sweep in rows(lab, "status")}
    assert live == stored == {"tiny": 0, "urgent": 7}


@pytest.mark.parametrize("source", ["--connect", "--dir"])
def test_following_a_log_outlasts_attempts_and_the_coordinator(lab, source):
    server = serve(lab, POLITE, **ONE_RUN)
    (run,) = lab.column("SELECT run FROM runs")
    where = lab.connect_file if source == "--connect" else lab.dir
    following = lab.start("logs", run, "--follow", source, where)
    until(lambda: "hello from rank 0 of attempt 1" in following.stdout)
    lab.remote("pause", run)
    until(lambda: "is paused; waiting" in following.stderr)
    lab.remote("resume", run)
    until(lambda: "hello from rank 0 of attempt 2" in following.stdout)

    server.kill()
    (lab.path / "more").touch()
    if source == "--connect":
        until(lambda: "Still waiting" in following.stderr)
    lab.server()
    until(lambda: "more from" in following.stdout)
    release(lab)
    assert following.wait() == 0
    assert following.stderr.endswith(f"Run {run} has succeeded.\n")
    assert (
        following.stdout == lab.remote("logs", run).stdout == lab.remote("logs", run, "-f").stdout
    )
    said = [line.split()[0] for line in following.stdout.splitlines() if " from rank " in line]
    assert said == ["hello", "bye", "hello", "more", "done"]


def test_a_gangs_log_is_followed_whole_or_by_rank(lab):
    # Rank 0's end is the gang's, so it stays until the other's last line has arrived.
    lingering = POLITE.replace('say("bye"),', 'say("bye"), await_file("leave"),')
    serve(lab, lingering, slots=2, **GANG)
    (run,) = lab.column("SELECT run FROM runs")
    whole = lab.start("logs", run, "--follow")
    second = lab.start("logs", run, "--follow", "--rank", 1)
    until(lambda: whole.stdout.count("hello") == 2)
    (lab.path / "more").touch()
    until(lambda: whole.stdout.count("more") == 2)
    lab.remote("cancel", run)
    until(lambda: whole.stdout.count("bye") == 2)
    (lab.path / "leave").touch()
    assert (whole.wait(), second.wait()) == (0, 0)

    said, heading = {"0": [], "1": []}, None
    for words in map(str.split, whole.stdout.splitlines()):
        if words[:2] == ["---", "rank"]:
            heading = words[2]
        elif words[0] != "---":
            assert words[3] == heading
            said[heading].append(words[0])
    assert said["0"] == said["1"] == ["hello", "more", "bye"]
    assert second.stdout.count("from rank 1") == 3
    assert "from rank 0" not in second.stdout
    assert [row["rank"] for row in rows(lab, "logs", run)] == [0, 1]
    assert [row["rank"] for row in rows(lab, "logs", run, "--rank", 1)] == [1]
    assert "there is no rank 2" in lab.remote("logs", run, "--rank", 2, code=2).stderr


def test_a_client_needs_only_a_connect_file(lab, tmp_path_factory):
    """The client has no engine beside it, a cache of its own and a copy of the file."""
    laptop = tmp_path_factory.mktemp("laptop")
    program = shutil.copy(lab.program, laptop)
    use_engine(lab, "begin(); train(1, steps); finish()")
    lab.server()
    lab.worker()
    lab.program = program
    connect_file = shutil.copy(lab.connect_file, laptop)
    env = {"ABLATE_CONNECT": str(connect_file), "ABLATE_CACHE": str(laptop / "cache")}
    assert "Sending" in lab.ablate("submit", lab.sweep(), env=env).stderr
    shutil.rmtree(laptop / "cache")
    lab.ablate("wait", "tiny", env=env)
    run = run_in(lab, "succeeded")
    assert "attempt 1 ended: succeeded" in lab.ablate("logs", run, env=env).stdout
    assert "1.0000" in lab.ablate("results", "tiny", env=env).stdout
