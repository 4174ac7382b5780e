"""`ablate run` with the real engine."""

import json
import math
import re
import shlex

import pytest

from support.lab import ONE_RUN
from support.scripted import replace_engine

ATTEMPTS = "SELECT run, attempt, outcome FROM attempts ORDER BY run, attempt"


def test_a_sweep_trains_once_and_its_runs_are_reused(lab):
    sweep = lab.sweep(seeds=2)
    first = lab.ablate("run", sweep, "--format", "json")
    rows = json.loads(first.stdout)
    cells = {(row["variant"], row["placement"], row["n"]) for row in rows}
    assert cells == {("standard", "uniform", 2), ("mlp", "even", 2)}
    for row in rows:
        assert row["ci_low"] < row["mean"] < row["ci_high"]
        assert row["mean"] < math.log(300) - 0.1, "it has learned nothing"
    assert lab.column("SELECT DISTINCT variant FROM results WHERE metric = 'val_loss_skip'") == [
        "mlp"
    ]
    attempts = lab.sql(ATTEMPTS)
    assert len(attempts) == 4

    again = lab.ablate("run", sweep, "--format", "json")
    assert again.stdout == first.stdout
    assert lab.sql(ATTEMPTS) == attempts

    # Neither names nor resources are part of a run's identity.
    other = lab.sweep(name="other", placements=["hybrid", "uniform"], train={"micro_batch": 2})
    assert re.search(r"\b2 reused, 1 new", lab.ablate("run", other).stderr)
    assert len(lab.sql(ATTEMPTS)) == 5


def test_a_finished_run_can_be_read_and_exported(lab):
    lab.ablate("run", lab.sweep(**ONE_RUN))
    (run,) = lab.column("SELECT run FROM runs")
    (log,) = lab.column("SELECT group_concat(text, '') FROM logs")
    assert log.strip() in lab.ablate("logs", run[:6]).stdout

    assert "writes a folder" in lab.ablate("export", run, "model.tar.gz", code=2).stderr
    lab.ablate("export", run, "model")
    exported = lab.path / "model"
    assert {file.name for file in exported.iterdir()} == {
        "config.json",
        "model.safetensors",
        "tokenizer.json",
        "tokenizer_config.json",
    }
    assert (exported / "model.safetensors").read_bytes() == lab.fingerprint()["weights"][run]
    (lab.path / "ids.jsonl").write_text("[5, 6, 7]\n")
    scores = json.loads(lab.ablate("score", "model", "--tokens", "ids.jsonl").stdout)
    assert len(scores) == 2
    assert all(score < 0 for score in scores)


def test_divergence_is_a_result(lab):
    sweep = lab.sweep(**ONE_RUN, grid={"train.lr": [0.003, 1e30]}, train={"lr": None, "clip": 0})
    output = lab.ablate("run", sweep, "--format", "json").stdout
    rows = json.loads(output, parse_constant=lambda name: pytest.fail(f"{name} is not JSON"))
    assert [row["diverged"] for row in rows] == [0, 1]
    states = lab.sql("SELECT state, attempts FROM runs ORDER BY state")
    assert states == [("diverged", 1), ("succeeded", 1)]

    lab.ablate("run", sweep)
    assert lab.sql("SELECT state, attempts FROM runs ORDER BY state") == states


def test_running_out_of_memory_halves_the_micro_batch(lab, bin_dir):
    sweep = lab.sweep(
        **ONE_RUN,
        model={"hidden": 8, "ffn": 16384, "context": 128},
        train={"steps": 2, "warmup": 1, "batch": 16, "micro_batch": 16},
    )
    lab.ablate("run", sweep, "--dir", "roomy")
    limited = f'ulimit -d 500000 && exec {shlex.quote(str(bin_dir / "ablate-engine"))} "$@"'
    replace_engine(lab, f"#!/bin/sh\n{limited}\n")
    lab.ablate("run", sweep)

    attempts = lab.sql("SELECT outcome, micro_batch FROM attempts ORDER BY attempt")
    outcomes, sizes = zip(*attempts, strict=True)
    assert (set(outcomes[:-1]), outcomes[-1]) == ({"out_of_memory"}, "succeeded")
    assert sizes == (16, 8, 4, 2, 1)[: len(sizes)]
    assert "micro" in lab.column("SELECT changes FROM runs")[0]
    loss = "SELECT value FROM results WHERE metric = 'val_loss'"
    (cramped,) = lab.column(loss)
    lab.dir = lab.path / "roomy"
    assert lab.column(loss) == [pytest.approx(cramped, abs=1e-3)]


BAD_INPUT = [
    ({"variants": ["mlpp"]}, "tiny.yaml:2:"),
    ({"train": {"stpes": 5}}, "steps"),
    ({"data": {"text": ["absent"]}}, "absent"),
    ({"model": {"heads": 3}}, "heads"),
    ({"resources": {"device": "cuda"}}, "no GPU"),
]


def test_bad_input_changes_nothing(lab):
    def refuse_all():
        for changes, cause in BAD_INPUT:
            sweep = lab.sweep(**changes)
            refused = lab.ablate("run", sweep, env={"CUDA_VISIBLE_DEVICES": ""}, code=2)
            assert cause in refused.stderr
            assert refused.stdout == ""

    def files():
        return {file: file.read_bytes() for file in lab.dir.rglob("*") if file.is_file()}

    refuse_all()
    assert not lab.dir.exists()

    lab.ablate("run", lab.sweep(**ONE_RUN))
    before = files()
    refuse_all()
    assert files() == before


def test_a_folder_may_have_any_name_and_be_moved(lab):
    sweep = lab.sweep(**ONE_RUN)
    name = "-r ü?mode=ro#%41'"
    table = lab.ablate("run", sweep, f"--dir={name}").stdout
    (lab.path / name).rename(lab.dir)
    assert lab.ablate("run", sweep).stdout == table
    assert len(lab.fingerprint()["weights"]) == 1
