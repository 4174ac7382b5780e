"""`plan`'s estimate of a run's memory, against what the run measures."""

import json
import os

import pytest

from dense_recurrent import RECURRENT
from dense_reference import VARIANTS
from shapes import Shape
from workloads import write_random_dataset

pytestmark = pytest.mark.skipif(
    "ASAN_OPTIONS" in os.environ or "TSAN_OPTIONS" in os.environ,
    reason="a sanitizer needs memory of its own",
)

# Narrow and with many tokens, so that what the layers keep outweighs the process at little work.
NARROW = {"hidden": 32, "ffn": 32, "layers": 6, "heads": 2, "context": 32}
ONE_PASS = {"steps": 2, "warmup": 1, "batch": 768, "micro_batch": 768}


@pytest.fixture
def peaks(lab, bin_dir):
    """Trains a sweep. Returns each variant's measured peak, once it has checked the estimate."""
    if not (bin_dir / "ablate").exists():
        pytest.skip("this build has the engine alone")

    def measure(name, variants=("standard",), model=NARROW, data=None, **train):
        lab.dir = lab.path / name
        sweep = lab.sweep(
            variants=variants,
            placements=["uniform"],
            seeds=1,
            model=model,
            data=data or {},
            train=ONE_PASS | train,
            resources={"device": "cpu", "threads": 1},
        )
        plan = json.loads(lab.ablate("plan", sweep, "--format", "json").stdout)
        lab.ablate("run", sweep, "--dir", lab.dir)
        measured = dict(
            lab.sql("SELECT variant, value FROM results WHERE metric = 'peak_memory_bytes'")
        )
        estimated = {row["variant"]: row["memory_bytes"] for row in plan}
        assert estimated == pytest.approx(measured, rel=0.25)
        return measured

    return measure


def test_every_variant_is_estimated_within_a_quarter_and_recomputing_saves_memory(peaks):
    keeping = peaks("keeping", VARIANTS)
    assert keeping.keys() == set(VARIANTS)
    assert peaks("recomputing", recompute=True)["standard"] < keeping["standard"] - 40e6


def test_so_is_bf16(peaks):
    peaks("bf16", ["nonapprox"], precision="bf16", batch=256, steps=1)


def test_so_is_what_the_portable_recurrence_holds_in_its_backward_pass(peaks):
    model = NARROW | {"layers": 2, "context": 128}
    peaks("chunks", [*RECURRENT], model, precision="bf16", batch=128, steps=1, recompute=True)


def test_so_is_bf16_that_is_mostly_logits(peaks, lab):
    shape = Shape(**NARROW, kv_heads=2, vocabulary=32768, batch=32)
    dataset = write_random_dataset(lab.path / "random", shape)
    data = {"dataset": dataset.name, "text": None, "tokenizer": None}
    peaks("logits", data=data, precision="bf16", batch=32, micro_batch=32, steps=1)


def test_so_is_a_model_that_is_mostly_parameters(peaks):
    wide = {"model": {"hidden": 512, "ffn": 2048, "layers": 3, "context": 8}, "batch": 1}
    # Muon keeps one number for each of 12.6M parameters where AdamW keeps two.
    muon = peaks("muon", optimizer="muon", steps=1, **wide)["standard"]
    assert muon < peaks("wide", **wide)["standard"] - 15e6
