"""A sweep's `eval:`, from its file to the database, with the real engine."""

import contextlib
import json
import math
import os
import signal
import statistics
from pathlib import Path

import pytest

from support.hosts import NAMES
from support.lab import ONE_RUN, Lab, until
from support.tasks import AVERAGED, TASKS, write_tasks

FEW = ["piqa", "wikitext", "lambada_openai", "rte"]
EVALUATIONS = len(FEW) + 1  # With the indicators.
ATTEMPTS = "SELECT kind, outcome FROM attempts ORDER BY attempt"
TRAINED = ("training", "succeeded")


def sweep_with(lab, tasks, contexts=None, **changes):
    if not (lab.path / "tasks").exists():
        write_tasks(lab.path / "tasks")
    evaluation = {"tasks": list(tasks), "task_dir": "tasks", "contexts": contexts}
    return lab.sweep(eval=evaluation, **changes)


def measured(lab):
    indicators = lab.sql("SELECT run, layer, mixer, indicator, value FROM indicators")
    return lab.fingerprint() | {"indicators": sorted(indicators)}


def metrics_of(lab, condition="1"):
    return dict(lab.sql(f"SELECT metric, value FROM results WHERE {condition}"))


def evaluation_files(lab):
    return sorted(lab.dir.glob("datasets/*/evaluation"))


@pytest.fixture(scope="module")
def undisturbed(tmp_path_factory, bin_dir, ablate_environment):
    folder = tmp_path_factory.mktemp("undisturbed")
    with contextlib.closing(Lab(folder, bin_dir / "ablate", ablate_environment)) as lab:
        lab.ablate("run", sweep_with(lab, FEW, **ONE_RUN))
        assert lab.sql(ATTEMPTS) == [TRAINED, ("evaluation", "succeeded")]
        return measured(lab)


def test_one_sweep_fills_the_main_table_for_uniform_hybrid_and_skip(lab):
    cells = {"variants": ["nonapprox"], "placements": ["uniform", "even"]}
    lab.ablate("run", sweep_with(lab, TASKS, contexts=[8], **cells))
    columns = [f"{task}.acc" for task in (*AVERAGED, "average", "lambada_openai")]
    columns += ["wikitext.word_perplexity", "lambada_openai.perplexity", "val_loss"]
    columns += [f"{task}.acc_stderr" for task in AVERAGED]
    rows = [f"{task}.{row}" for task in (*AVERAGED, "average") for row in ("chance", "majority")]
    costs = ["decode_tokens_per_second", "cache_bytes"]

    runs = lab.sql("SELECT run, placement, model_dir FROM runs WHERE state = 'succeeded'")
    assert len(runs) == 3
    for run, placement, _ in runs:
        metrics = metrics_of(lab, f"run = '{run}'")
        assert all(metrics[name] > 0 for name in (*rows, *costs))
        for skip in ("", "_skip") if placement == "even" else ("",):
            assert all(math.isfinite(metrics[name + skip]) for name in columns)
            assert metrics[f"wikitext.word_perplexity{skip}@8"] > 1
            mean = statistics.mean(metrics[f"{task}.acc{skip}"] for task in AVERAGED)
            assert metrics[f"average.acc{skip}"] == pytest.approx(mean)
        assert any("_skip" in name for name in metrics) == (placement == "even")
        entropies = "SELECT layer FROM indicators WHERE run = ? AND indicator = 'entropy'"
        assert lab.column(entropies, run) == [1, 2]

    behind = "SELECT DISTINCT kind, ablate_version, libtorch_version, device_model FROM results"
    origins = lab.sql(behind + " LEFT JOIN attempts USING (run, attempt) ORDER BY kind")
    assert [origin[0] for origin in origins] == ["evaluation", "training"]
    assert all(all(origin) for origin in origins)

    run, _, model = next(row for row in runs if row[1] == "even")
    options = ("--tasks", ",".join(TASKS), "--task-dir", "tasks", "--format", "json")
    by_hand = json.loads(lab.ablate("eval", model, *options).stdout)
    stored = metrics_of(lab, f"run = '{run}' AND evaluation NOT NULL AND metric NOT GLOB '*@8'")
    assert [stored.pop(f"{task}.contamination") for task in TASKS] == [0] * len(TASKS)
    assert stored == pytest.approx({name: by_hand[name] for name in stored}, rel=1e-4)


def test_an_added_task_trains_nothing_and_other_sweeps_do_not_see_it(lab, undisturbed):
    lab.ablate("run", lab.sweep(**ONE_RUN, name="plain"))
    weights = Path(*lab.column("SELECT model_dir FROM runs"), "model.safetensors")
    written = weights.stat().st_mtime_ns
    for tasks in (FEW[:1], FEW, FEW[1:], FEW):
        lab.ablate("run", sweep_with(lab, tasks, **ONE_RUN))
        shown = metrics_of(lab, "sweep = 'tiny' AND evaluation NOT NULL")
        assert {name.split(".")[0] for name in shown} == set(tasks)
    assert lab.sql(ATTEMPTS) == [TRAINED] + 2 * [("evaluation", "succeeded")]
    assert lab.sql("SELECT DISTINCT state, attempts FROM runs") == [("succeeded", 1)]
    assert weights.stat().st_mtime_ns == written
    assert sorted(set(lab.fingerprint()["results"])) == undisturbed["results"]
    assert metrics_of(lab, "sweep = 'plain' AND evaluation NOT NULL") == {}


def test_no_kill_during_evaluation_loses_the_model_or_a_finished_evaluation(lab, undisturbed):
    server = lab.server()
    lab.remote("submit", sweep_with(lab, FEW, **ONE_RUN))
    # Attempt 2 comes to this file last, and an engine that opens a pipe waits there.
    held = evaluation_files(lab)[1]
    content = held.read_bytes()
    held.unlink()
    os.mkfifo(held)
    worker = lab.worker()
    until(lambda: lab.column("SELECT evaluated FROM runs") == [EVALUATIONS - 1])
    assert "evaluating: 4 of 5 done" in lab.remote("status", "tiny").stdout
    waiting = lab.start("wait", "tiny", "--connect", lab.connect_file)

    def engine(attempt):
        return until(lambda: [pid for key, pid in worker.engines().items() if key[1] == attempt])[0]

    server.kill()
    lab.server()
    os.kill(engine(2), signal.SIGKILL)
    until(lambda: lab.sql("SELECT 1 FROM attempts WHERE attempt = 3 AND first_step"))
    lab.remote("pause", "tiny")
    until(lambda: not worker.engines())
    assert lab.column("SELECT state FROM runs") == ["paused"]
    lab.remote("resume", "tiny")
    engine(4)
    worker.kill()
    assert waiting.popen.poll() is None
    held.unlink()
    held.write_bytes(content)
    lab.worker()
    assert waiting.wait() == 0

    outcomes = ("crashed", "interrupted", "lost", "succeeded")
    assert lab.sql(ATTEMPTS) == [TRAINED, *(("evaluation", outcome) for outcome in outcomes)]
    origins = (
        "SELECT evaluation, attempt FROM results UNION SELECT evaluation, attempt FROM indicators"
    )
    assert lab.sql(f"SELECT * FROM ({origins}) WHERE attempt > 2") == [(held.parent.name, 5)]
    assert measured(lab) == undisturbed


def test_a_failed_evaluation_leaves_the_rest_names_its_cause_and_can_be_retried(lab, undisturbed):
    lab.server()
    lab.remote("submit", sweep_with(lab, FEW, **ONE_RUN))
    damaged = evaluation_files(lab)[2]  # The first that attempt 2 comes to.
    content = damaged.read_bytes()
    damaged.write_bytes(content[:-9])
    lab.worker()
    said = lab.remote("wait", "tiny", code=1).stderr
    assert "its model is stored, but evaluating failed" in said
    assert damaged.parent.name in said
    assert lab.sql("SELECT state, evaluated FROM runs") == [("failed", EVALUATIONS - 1)]
    assert "val_loss" in metrics_of(lab)
    lab.remote("export", *lab.column("SELECT run FROM runs"), "model")
    assert lab.remote("gc", "--results", "--format", "json").stdout.strip() == "[]"

    damaged.write_bytes(content)
    lab.remote("retry", "tiny")
    lab.remote("wait", "tiny")
    assert measured(lab) == undisturbed


def test_gc_takes_only_unwanted_evaluations_and_a_backup_has_the_rest(lab, undisturbed):
    server = lab.server()
    lab.remote("submit", sweep_with(lab, [*FEW, "copa"], **ONE_RUN))
    lab.remote("submit", sweep_with(lab, FEW, **ONE_RUN))
    removed = json.loads(lab.remote("gc", "--format", "json").stdout)
    assert [item["kind"] for item in removed] == ["evaluation"]
    lab.remote("backup", "copy")
    server.kill()
    lab.dir = lab.path / "copy"
    lab.connect_file = lab.dir / "connect.json"
    lab.server()
    lab.worker()
    lab.remote("wait", "tiny")
    assert measured(lab) == undisturbed


def test_a_worker_that_shares_nothing_fetches_only_what_it_evaluates(cluster, lab, undisturbed):
    _, trains, evaluates = NAMES
    cluster.server()
    first = cluster.worker(trains)
    cluster.remote("submit", lab.sweep(**ONE_RUN))
    cluster.remote("wait", "tiny")
    first.send(signal.SIGTERM)
    assert first.wait() == 0
    second = cluster.worker(evaluates)
    cluster.remote("submit", sweep_with(lab, FEW, **ONE_RUN))
    cluster.remote("wait", "tiny")
    assert measured(lab) == undisturbed

    cluster.remote("submit", sweep_with(lab, FEW, **ONE_RUN, seeds=[1]))
    cluster.remote("wait", "tiny")
    fetches = second.stderr.split(": started")
    assert fetches[0].count("fetching") == EVALUATIONS
    assert second.stderr.count("fetching") == EVALUATIONS + 1  # The shards, to train seed 1.
    until(lambda: not cluster.copies(evaluates, "ranks"))


def test_a_diverged_run_is_not_evaluated(lab):
    lab.ablate("run", sweep_with(lab, FEW, **ONE_RUN, train={"lr": 1e30}))
    assert lab.sql(ATTEMPTS) == [("training", "diverged")]
    assert lab.sql("SELECT state, evaluated FROM runs") == [("diverged", 0)]


def test_prime_sized_sets_score_the_same_at_any_micro_batch_and_rank_count(lab):
    """Each task has 13 rows. The rate leaves the weights alone, so only scoring can differ."""
    found = []
    for ranks, micro_batch in ((1, 5), (2, 2), (3, 1)):
        lab.dir = lab.path / f"ranks-{ranks}"
        train = {"steps": 1, "warmup": 0, "batch": 5, "lr": 1e-30, "micro_batch": micro_batch}
        changes = {"train": train, "resources": {"ranks": ranks}}
        sweep = sweep_with(lab, FEW, **ONE_RUN, **changes, data={"validation_tokens": 211})
        lab.ablate("run", sweep, "--dir", lab.dir)
        assert lab.column("SELECT ranks FROM attempts ORDER BY attempt") == [ranks, 1]
        found.append(metrics_of(lab, "metric NOT GLOB '*_per_second' AND metric NOT GLOB 'peak_*'"))
    assert {"val_loss", "piqa.acc", "wikitext.word_perplexity"} <= found[0].keys()
    for metrics in found[1:]:
        assert metrics == pytest.approx(found[0], rel=1e-6)
