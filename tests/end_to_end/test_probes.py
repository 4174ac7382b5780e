"""Sweeps on probes, from the file to the tables, with the real engine."""

import json
import shutil
import sys
from pathlib import Path

import pytest

from support.hosts import NAMES
from support.lab import ONE_RUN

NO_TEXT = {"text": None, "tokenizer": None}
RECALL = NO_TEXT | {"probe": "mqar", "pairs": 2, "vocabulary": 16}
COPY = NO_TEXT | {"probe": "selective_copy", "tokens": 2, "vocabulary": 8}
WINDOW = Path(__file__).parents[2] / "examples/mixers/sliding_window.py"


@pytest.fixture(scope="module")
def ablate_environment(ablate_environment):
    return ablate_environment | {"ABLATE_PYTHON": sys.prefix}


def test_a_grid_over_a_probe_is_judged_by_accuracy(lab):
    sweep = lab.sweep(data=RECALL, grid={"data.pairs": [1, 2]}, eval={"indicators": 2})
    assert "mqar.acc" in lab.ablate("run", sweep).stdout
    stored = lab.sql("SELECT arm, grid, value FROM results WHERE metric = 'mqar.acc'")
    rows = json.loads(lab.ablate("results", "tiny", "--format", "json").stdout)
    assert len(stored) == 4
    assert sorted(row["mean"] for row in rows) == sorted(value for _, _, value in stored)
    assert "held equal: data" in lab.ablate("results", "tiny").stdout
    harder = lab.ablate("results", "tiny", "--against", "data.pairs=1", "--metric", "val_loss")
    assert "not equal: data" in harder.stdout
    assert lab.column("SELECT count(DISTINCT run) FROM indicators") == [4]

    run = lab.column("SELECT run FROM runs")[0]
    lab.ablate("export", run, "model")
    (lab.path / "ids.jsonl").write_text("[1, 9, 1]\n")
    assert len(json.loads(lab.ablate("score", "model", "--tokens", "ids.jsonl").stdout)) == 2
    for command in ("generate", "eval"):
        assert "trained on a probe" in lab.ablate(command, "model", code=2).stderr


def test_a_python_variant_trains_on_a_probe_that_survives_gc_and_backup(lab):
    shutil.copy(WINDOW, lab.path / "mine.py")
    lab.server()
    lab.worker("worker", "--allow-code")
    lab.remote("submit", lab.sweep(**ONE_RUN, data=COPY, variants=["./mine.py"]))
    lab.remote("wait", "tiny")
    kept = lab.fingerprint()
    assert {"selective_copy.acc", "train_flops"} <= {metric for _, metric, _ in kept["results"]}
    assert json.loads(lab.remote("gc", "--format", "json").stdout) == []
    lab.remote("backup", "copy")
    lab.dir = lab.path / "copy"
    assert sorted(lab.sql("SELECT run, metric FROM results WHERE metric GLOB '*.acc'")) == [
        (run, "selective_copy.acc") for run in kept["weights"]
    ]


def test_a_worker_that_shares_nothing_fetches_no_data_for_a_probe(cluster, lab):
    cluster.server()
    worker = cluster.worker(NAMES[1])
    cluster.remote("submit", lab.sweep(**ONE_RUN, data=RECALL, eval={"indicators": 2}))
    cluster.remote("wait", "tiny")
    assert lab.sql("SELECT state, evaluated FROM runs") == [("succeeded", 1)]
    assert lab.column("SELECT count(*) FROM results WHERE metric = 'mqar.acc'") == [1]
    assert worker.stderr.count("fetching") == 1  # The evaluation.
