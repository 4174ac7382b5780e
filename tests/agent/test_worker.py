"""The real coordinator and worker, with scripts in place of the engine."""

import os
import shutil
import signal
import time

import pytest

from support.hosts import pretend_gpus
from support.lab import ONE_RUN, is_alive, until
from support.scripted import DEAF, HELD, QUICK, starts, use_engine


def serve_one_run(lab, script, **changes):
    use_engine(lab, script)
    server, worker = lab.server(), lab.worker()
    lab.remote("submit", lab.sweep(**ONE_RUN, **changes))
    until(lambda: starts(lab))
    return server, worker


def run_one(lab, script, **options):
    use_engine(lab, script)
    process = lab.start("run", lab.sweep(**ONE_RUN), **options)
    until(lambda: starts(lab))
    return process


def test_each_run_starts_once_and_in_seed_order(lab):
    use_engine(lab, QUICK)
    assert "no worker" not in lab.ablate("run", lab.sweep(seeds=15), "--slots", 1).stderr
    assert [start["spec"]["run"]["seed"] for start in starts(lab)] == sorted(2 * [*range(15)])


def test_replies_that_cross_reports_start_nothing_again(lab):
    use_engine(lab, QUICK)
    lab.ablate("run", lab.sweep(seeds=30), "--slots", 6)
    assert len(starts(lab)) == 60
    assert lab.sql("SELECT DISTINCT state, attempts FROM runs") == [("succeeded", 1)]


def test_a_rank_gets_its_threads_and_no_gpu(lab):
    use_engine(lab, QUICK)
    inherited = {"OMP_NUM_THREADS": "64", "CUDA_VISIBLE_DEVICES": "2,3"}
    lab.ablate("run", lab.sweep(**ONE_RUN, resources={"threads": 3}), env=inherited)
    (start,) = starts(lab)
    assert (start["OMP_NUM_THREADS"], start["MKL_NUM_THREADS"]) == ("3", "3")
    assert start["CUDA_VISIBLE_DEVICES"] == ""


@pytest.mark.parametrize("cores", [1, 2])
def test_a_lone_run_gets_the_cores_of_the_affinity_mask(lab, cores):
    allowed = sorted(os.sched_getaffinity(0))[:cores]
    use_engine(lab, QUICK)
    taskset = ["taskset", "--cpu-list", ",".join(map(str, allowed))]
    lab.ablate("run", lab.sweep(**ONE_RUN, resources={"threads": None}), wrapper=taskset)
    assert starts(lab)[0]["spec"]["execution"]["threads"] == len(allowed)


def test_a_flood_of_bad_bytes_does_not_hide_the_failure(lab):
    script = r"""
        begin()
        sys.stderr.buffer.write(b"\xff" * 10_000_000 + b"\n\xff\x1b[2J the real cause\n")
        sys.exit(7)
    """
    use_engine(lab, script)
    failed = lab.ablate("run", lab.sweep(**ONE_RUN), code=1)
    assert "exited with code 7" in failed.stderr
    assert "the real cause" in failed.stderr
    assert "\x1b" not in failed.stderr
    ((run, state),) = lab.sql("SELECT run, state FROM runs")
    assert state == "failed"
    assert lab.ablate("logs", run).stdout.rstrip().endswith("the real cause")


@pytest.mark.parametrize("then", ["finish()", "await_file('never')"])
def test_an_event_that_the_coordinator_rejects_fails_the_run(lab, then):
    use_engine(lab, f"begin(); emit('checkpointed', step=-3); {then}")
    assert "step is -3" in lab.ablate("run", lab.sweep(**ONE_RUN), code=1).stderr
    assert lab.column("SELECT state FROM runs") == ["failed"]


def test_a_signal_before_the_handlers_costs_no_retry(lab):
    script = """
        begin()
        if spec["attempt"] <= 6:
            number = (signal.SIGTERM, signal.SIGINT, signal.SIGUSR1)[spec["attempt"] % 3]
            signal.signal(number, signal.SIG_DFL)
            signal.raise_signal(number)
        finish()
    """
    use_engine(lab, script)
    lab.ablate("run", lab.sweep(**ONE_RUN))
    outcomes = lab.column("SELECT outcome FROM attempts ORDER BY attempt")
    assert outcomes == 6 * ["interrupted"] + ["succeeded"]


def test_training_goes_on_while_the_coordinator_moves(lab):
    server, _ = serve_one_run(lab, HELD, train={"steps": 30_000})
    until(lambda: lab.column("SELECT max(step) FROM curves") == [5])
    server.kill()
    (lab.path / "go").touch()
    until(lambda: not is_alive(starts(lab)[0]["pid"]))
    lab.server("--listen", "127.0.0.1:0")
    lab.remote("wait", "tiny")
    assert lab.column("SELECT attempts FROM runs") == [1]
    steps = lab.column("SELECT step FROM curves WHERE metric = 'train_loss' ORDER BY step")
    assert steps == [*range(1, 30_001)]


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT, signal.SIGUSR1])
def test_a_stopped_worker_hands_its_run_back(lab, number):
    _, worker = serve_one_run(lab, "on_term(lambda: finish('interrupted')); " + HELD)
    worker.send(number)
    assert worker.wait() == 0
    assert lab.sql("SELECT state, attempts FROM runs") == [("queued", 1)]
    assert lab.column("SELECT outcome FROM attempts") == ["interrupted"]


def test_a_worker_stops_while_the_coordinator_hangs(lab):
    server, worker = serve_one_run(lab, HELD)
    server.send(signal.SIGSTOP)
    worker.send(signal.SIGTERM)
    assert worker.wait() == 0
    assert not worker.family()


@pytest.mark.parametrize("suspended", [False, True])
def test_a_killed_worker_leaves_no_rank_and_keeps_its_id(lab, suspended):
    _, worker = serve_one_run(lab, "signal.signal(signal.SIGHUP, signal.SIG_IGN); " + DEAF)
    if suspended:
        os.kill(starts(lab)[0]["pid"], signal.SIGSTOP)
    worker.kill()
    until(lambda: not worker.family(), seconds=5)
    (lab.path / "go").touch()
    lab.worker()
    lab.remote("wait", "tiny")
    assert lab.sql("SELECT count(*), count(DISTINCT worker) FROM attempts") == [(2, 1)]


def test_a_worker_that_outsleeps_its_lease_loses_its_run_and_kills_its_rank(lab):
    use_engine(lab, "begin(); await_file('never' if spec['attempt'] == 1 else 'starts'); finish()")
    lab.server("--lease", 2)
    frozen = lab.worker("frozen")
    lab.remote("submit", lab.sweep(**ONE_RUN))
    until(lambda: starts(lab))
    frozen.send(signal.SIGSTOP)
    lab.worker("second")
    lab.remote("wait", "tiny")
    frozen.send(signal.SIGCONT)
    until(lambda: not frozen.family("train"))
    outcomes = lab.column("SELECT outcome FROM attempts ORDER BY attempt")
    assert (outcomes[0], outcomes[-1]) == ("lost", "succeeded")


def test_a_run_killed_at_any_moment_of_its_start_leaves_nothing(lab):
    use_engine(lab, DEAF)
    sweep = lab.sweep(seeds=4)
    for word in 3 * ("server", "worker", "train"):
        process = lab.start("run", sweep, "--slots", 8)
        process.member(word)
        process.kill()
        until(lambda killed=process: not killed.family(), seconds=5)


def test_a_second_ctrl_c_kills_a_rank_that_does_not_stop(lab):
    process = run_one(lab, DEAF)
    process.ctrl_c()
    until((lab.path / "asked").exists)
    time.sleep(0.1)  # Two within 50 ms count as one.
    process.ctrl_c()
    assert process.popen.wait(30) == 130
    until(lambda: not process.family(), seconds=5)
    assert "without saving. Run the same command" in process.stderr


def test_ctrl_c_reaches_a_rank_only_as_a_request(lab):
    process = run_one(lab, "signal.signal(signal.SIGINT, lambda *_: os._exit(9)); " + DEAF)
    process.ctrl_c()
    until((lab.path / "asked").exists)
    (lab.path / "go").touch()
    assert process.wait() == 130
    assert lab.column("SELECT outcome FROM attempts") == ["succeeded"]


def test_nohup_is_respected(lab):
    process = run_one(lab, HELD, wrapper=["nohup"])
    process.send(signal.SIGHUP)
    (lab.path / "go").touch()
    assert process.wait() == 0


@pytest.mark.parametrize("part", ["server", "worker"])
def test_run_says_which_of_its_parts_died(lab, part):
    process = run_one(lab, HELD)
    os.kill(process.member(part), signal.SIGKILL)
    assert process.wait() == 1
    assert f"`ablate {part}` was killed by SIGKILL" in process.stderr
    assert f"{part}.log" in process.stderr
    until(lambda: not process.family(), seconds=5)


def test_a_busy_folder_is_refused_and_its_run_goes_on(lab):
    process = run_one(lab, HELD)
    second = lab.ablate("run", lab.sweep(name="second"), code=2)
    assert "another `ablate run` is using ablate-runs" in second.stderr
    (lab.path / "go").touch()
    assert process.wait() == 0
    assert lab.column("SELECT DISTINCT sweep FROM runs") == ["tiny"]


def test_run_leaves_a_served_folder_alone(lab):
    use_engine(lab, QUICK)
    lab.server()
    assert "another coordinator" in lab.ablate("run", lab.sweep(), code=2).stderr
    assert lab.sql("SELECT * FROM runs") == []


def test_run_is_not_held_up_by_another_unfinished_sweep(lab):
    use_engine(lab, f"if steps == 99:\n    {HELD}\n{QUICK}")
    first = lab.start("run", lab.sweep(name="long", train={"steps": 99}), "--slots", 1)
    until(lambda: starts(lab))
    first.ctrl_c()
    first.wait()
    lab.ablate("run", lab.sweep(seeds=2), "--slots", 1)
    assert lab.column("SELECT DISTINCT state FROM runs WHERE sweep = 'long'") == ["queued"]
    assert len(starts(lab)) == 5
    (lab.path / "go").touch()
    lab.ablate("run", "long.yaml")
    assert lab.column("SELECT DISTINCT state FROM runs") == ["succeeded"]


def test_run_does_not_wait_for_the_gpu_that_a_run_started_on(lab):
    use_engine(lab, "begin(device='cuda'); await_file('go'); finish()")
    sweep = lab.sweep(**ONE_RUN, resources={"device": "auto"})
    first = lab.start("run", sweep)
    until(lambda: starts(lab))
    first.ctrl_c()
    first.wait()
    assert "started on a GPU" in lab.ablate("run", sweep, code=1).stderr
    (lab.path / "go").touch()
    lab.ablate("run", sweep, "--set", "resources.device=cpu")


def test_run_does_not_wait_for_paused_runs_and_resumes_them_next_time(lab):
    process = run_one(lab, HELD)
    lab.remote("pause", "tiny")
    assert process.wait() == 1
    assert "paused" in process.stderr.splitlines()[-1]
    (lab.path / "go").touch()
    lab.ablate("run", "tiny.yaml")
    assert not list(lab.dir.glob("connect*.json"))


def test_run_ends_on_a_full_disk_and_says_so(lab, namespace):
    lab.dir.mkdir()
    namespace.run("mount", "-t", "tmpfs", "-o", "size=8m", "none", lab.dir)
    namespace.run("ip", "link", "set", "dev", "lo", "up")
    process = run_one(lab, HELD, wrapper=namespace.wrapper)
    namespace.run("sh", "-c", '! cat /dev/zero > "$0"/filler', lab.dir)
    (lab.path / "go").touch()
    assert process.wait() == 1
    assert "disk is full" in process.stderr
    assert str(lab.dir) in process.stderr
    namespace.run("rm", lab.dir / "filler")
    lab.ablate("run", "tiny.yaml", wrapper=namespace.wrapper)


def test_one_worker_a_folder(lab):
    serve_one_run(lab, HELD)
    second = lab.worker()
    assert second.wait() == 2
    assert "another worker is using" in second.stderr


def test_a_copied_folder_makes_another_worker(lab):
    serve_one_run(lab, HELD)
    shutil.copytree(lab.path / "worker", lab.path / "copy")
    lab.worker("copy")
    lab.remote("submit", lab.sweep())
    until(lambda: len(starts(lab)) == 2)
    assert lab.sql("SELECT count(*), count(DISTINCT worker) FROM attempts") == [(2, 2)]


def test_a_newer_workers_folder_and_connect_file_are_refused_and_kept(lab):
    use_engine(lab, QUICK)
    lab.server()
    newer = lab.path / "worker/worker.json"
    newer.parent.mkdir()
    newer.write_text('{"format": 2}')
    assert "from a newer ablate" in lab.remote("worker", "--dir", "worker", code=2).stderr
    assert "from a newer ablate" in lab.ablate("status", "--connect", newer, code=2).stderr
    assert newer.read_text() == '{"format": 2}'


def test_a_dataset_that_is_gone_is_named(lab):
    use_engine(lab, QUICK)
    lab.server()
    lab.remote("submit", lab.sweep(**ONE_RUN))
    (shard,) = lab.dir.rglob("train.tokens")
    shutil.rmtree(shard.parent)
    lab.worker()
    failed = lab.remote("wait", "tiny", code=1)
    assert f"{shard.parent} is gone; submit the sweep again" in failed.stderr


def test_a_missing_engine_is_named(lab):
    use_engine(lab, QUICK)
    (lab.path / "bin" / "ablate-engine").unlink()
    assert "ablate-engine is missing" in lab.ablate("run", lab.sweep(), code=1).stderr
    assert not lab.dir.exists()


def test_a_worker_that_may_give_up_does_so_only_once_its_runs_have_ended(lab):
    use_engine(lab, HELD)
    server, worker = lab.server(), lab.worker("worker", "--give-up", 1)
    lab.remote("submit", lab.sweep(**ONE_RUN))
    until(lambda: starts(lab))
    server.kill()
    time.sleep(2)
    assert worker.family("train")
    (lab.path / "go").touch()
    assert worker.wait() == 1
    assert "the coordinator has not answered for 1 s" in worker.stderr


def test_a_worker_in_a_job_without_gpus_takes_none_of_the_node(lab, namespace):
    pretend_gpus(lab, namespace)
    use_engine(lab, QUICK, gpus=2)
    lab.server(wrapper=namespace.wrapper)
    unset = (*namespace.wrapper, "--unset=CUDA_VISIBLE_DEVICES")
    outside = lab.worker("outside", "--device", "cuda", wrapper=unset)
    until(lambda: "device cuda" in outside.stderr)
    job = {"SLURM_JOB_ID": "7", "SLURMD_NODENAME": "n1"}
    inside = lab.worker("inside", "--device", "cuda", wrapper=unset, env=job)
    assert inside.wait() == 2
    assert "no GPU is usable here" in inside.stderr
