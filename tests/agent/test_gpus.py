"""GPUs that are shared, unusable or checked, with scripts in place of the engine."""

import json

from support.lab import ONE_RUN, until
from support.scripted import QUICK, starts, use_engine

ONE_GPU = {"CUDA_VISIBLE_DEVICES": "5"}
FOUR_GPUS = {"CUDA_VISIBLE_DEVICES": "4,5,6,7"}
AUTO = {"device": "auto"}


def test_runs_share_gpus_and_have_no_speed_unless_they_ran_alone(lab):
    script = """
        begin("cuda")
        await_file("go")
        if spec["attempt"] == 1 and slot == 0:
            finish("out_of_memory")
        finish(model="model-1", tokens_per_second=1000)
    """
    use_engine(lab, script, gpus=2)
    sweep = lab.sweep(seeds=2, resources=AUTO, train={"micro_batch": 4})
    process = lab.start("run", sweep, "--slots", 4, env=FOUR_GPUS)
    until(lambda: len(starts(lab)) == 4)
    assert sorted(start["CUDA_VISIBLE_DEVICES"] for start in starts(lab)) == ["4", "4", "5", "5"]
    (lab.path / "go").touch()
    assert process.wait() == 0
    assert "Up to 4 runs share 2 GPUs" in process.stderr

    assert {start["spec"]["execution"]["micro_batch"] for start in starts(lab)} == {4}
    shared = "SELECT DISTINCT attempt, shared_gpu FROM attempts ORDER BY attempt"
    assert lab.sql(shared) == [(1, 1), (2, 0)]
    assert lab.column("SELECT attempt FROM results WHERE metric = 'tokens_per_second'") == [2]
    table = " ".join(lab.ablate("results", "tiny", "--metric", "tokens_per_second").stdout.split())
    assert "no speed for 3 runs that shared a GPU" in table
    assert "shared" not in lab.ablate("results", "tiny").stdout


def test_a_fallback_is_recorded_and_told_once(lab):
    said = "fallback='the norm differs by 0.3', replay=True, packages={'einops': '0.8'}"
    use_engine(lab, f"begin('cuda', {said}); finish()", gpus=1)
    process = lab.ablate("run", lab.sweep(seeds=2, resources=AUTO), env=ONE_GPU)
    for text in (process.stderr, lab.ablate("status", "tiny").stdout):
        assert text.count("the norm differs by 0.3") == 1
    recorded = lab.sql("SELECT DISTINCT replay, fallback, packages, shared_gpu FROM attempts")
    assert recorded == [(1, "the norm differs by 0.3", '{"einops":"0.8"}', 0)]


def test_a_workers_engines_share_proofs_that_outlive_it(lab):
    script = """
        proofs = Path(sys.argv[sys.argv.index("--proofs") + 1])
        proofs.mkdir(exist_ok=True)
        (proofs / run_dir.name).touch()
        begin(); finish()
    """
    use_engine(lab, script)
    lab.server()
    for seeds in (1, 2):
        worker = lab.worker("worker", "--hang-timeout", 100, slots=2)
        lab.remote("submit", lab.sweep(seeds=seeds))
        lab.remote("wait", "tiny")
        worker.ctrl_c()
        assert worker.wait() == 0
        lab.remote("gc")
    assert len(list(lab.path.glob("worker/proofs/*"))) == 4
    assert starts(lab)[0]["arguments"][2:] == ["--peer-timeout", "260"]


def test_a_gpu_that_cannot_be_used_is_an_error_unless_the_cpu_is_chosen(lab):
    problem = "the driver is 470, and this build needs 525"
    use_engine(lab, QUICK, problem=problem)
    sweep = lab.sweep(**ONE_RUN, resources=AUTO)
    refused = lab.ablate("run", sweep, env=ONE_GPU, code=2).stderr
    assert problem in refused
    assert "--set resources.device=cpu" in refused
    assert problem in lab.ablate("doctor", env=ONE_GPU, code=1).stdout
    assert not starts(lab)
    lab.ablate("run", sweep, "--dir", "hidden", env={"CUDA_VISIBLE_DEVICES": ""})
    lab.ablate("run", sweep, "--dir", "set", "--set", "resources.device=cpu", env=ONE_GPU)

    lab.server()
    refused = lab.remote("worker", "--dir", "worker", env=ONE_GPU, code=2).stderr
    assert problem in refused
    assert "--device cpu" in refused
    worker = lab.worker("worker", "--device", "cpu", env=ONE_GPU)
    until(lambda: "device cpu" in worker.stderr)


def test_doctor_proves_the_kernels_on_each_gpu_in_both_precisions(lab):
    prove = """
        assert sys.argv[2:5] == ["--device", "cuda", "--precision"]
        case = os.environ["CUDA_VISIBLE_DEVICES"], sys.argv[5]
        if case == ("5", "float32"):
            sys.exit("CUDA error: uncorrectable ECC error")
        if case == ("5", "bf16"):
            print('{"kernels": "portable", "replay": true, "fallback": "the loss differs"}')
        else:
            print('{"kernels": "tuned", "replay": true, "fallback": ""}')
    """
    use_engine(lab, QUICK, gpus=2, prove=prove)
    rows = json.loads(lab.ablate("doctor", "--format", "json", env=FOUR_GPUS, code=1).stdout)
    found = {row["subject"]: row for row in rows if row["check"] == "kernels"}
    assert {subject: row["status"] for subject, row in found.items()} == {
        "GPU 4, float32": "ok",
        "GPU 4, bf16": "ok",
        "GPU 5, float32": "problem",
        "GPU 5, bf16": "warning",
    }
    assert found["GPU 4, bf16"]["finding"] == "tuned kernels, with graph replay"
    assert "uncorrectable ECC error" in found["GPU 5, float32"]["finding"]
    assert "the loss differs" in found["GPU 5, bf16"]["finding"]


def test_the_words_of_a_rank_that_lost_its_peers_reach_the_user(lab):
    script = """
        begin()
        if spec["attempt"] > 1:
            await_file("never")
        finish("peer_lost", message="NCCL error: remote process exited")
    """
    use_engine(lab, script)
    lab.server()
    lab.worker(slots=2)
    lab.remote("submit", lab.sweep(**ONE_RUN, resources={"ranks": 2}))
    ((run, message),) = until(lambda: lab.sql("SELECT run, message FROM attempts WHERE ended_at"))
    assert "NCCL error: remote process exited" in message
    assert "reach each other" not in message
    assert message in lab.remote("logs", run).stdout
