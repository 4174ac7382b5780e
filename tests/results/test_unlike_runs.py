"""What the tables leave out or say where a variant's runs are not like the baseline's."""

import contextlib
import json
import sqlite3

import pytest

from support.made_up import made_up

SEEDS = range(4)


@pytest.fixture
def results(ablate, tmp_path):
    return lambda *options: ablate("results", "s", "--dir", tmp_path, *options).stdout


@pytest.mark.parametrize("metric", ["cache_bytes", "decode_tokens_per_second", "peak_share"])
def test_a_stored_cost_of_a_stand_in_is_neither_shown_nor_judged(results, tmp_path, metric):
    with made_up(tmp_path) as database:
        database.cell("s", "standard", "uniform", [1, 1, 1], metric)
        database.cell("s", "mlp", "uniform", [2, 2, 2], metric)
        database.cell("s", "own", "uniform", [2, 2, 2], metric, source="code")
    _, built_in, own = json.loads(results("--metric", metric, "--format", "json"))
    assert built_in["diff"] == 1
    assert (own["mean"], own["verdict"], own["reason"]) == (None, None, "not_measured")


def test_a_python_variants_own_cache_is_judged(results, tmp_path):
    with made_up(tmp_path) as database:
        for seed in SEEDS:
            database.run("s", "standard", "uniform", seed, {"cache_bytes": 64})
            metrics = {"cache_bytes": 16, "shared_initial_values": 1}
            database.run("s", "own", "uniform", seed, metrics, source="code")
    _, own = json.loads(results("--metric", "cache_bytes", "--format", "json"))
    assert (own["mean"], own["verdict"]) == (16, "better")


def test_every_layout_says_which_variant_shares_few_initial_values(results, tmp_path):
    with made_up(tmp_path) as database:
        for seed in SEEDS:
            database.run("s", "standard", "uniform", seed, {"val_loss": 3 + seed})
            for name, share in {"fused": 0.25, "halved": 0.5}.items():
                metrics = {"val_loss": 3 + 2 * seed, "shared_initial_values": share}
                database.run("s", name, "uniform", seed, metrics, source=name)
    for layout in ("list", "grid", "paper"):
        table = results("--layout", layout)
        assert "fused shares few initial values with the baseline: 25%" in table
        assert "halved shares" not in table
    rows = json.loads(results("--format", "json"))
    assert [row["shared_initial_values"] for row in rows] == [None, 0.25, 0.5]


@pytest.mark.parametrize("change", ["device_model = 'Faster'", "threads = 8", "ranks = 2"])
def test_speeds_are_paired_on_the_same_hardware_alone(results, tmp_path, change):
    with made_up(tmp_path) as database:
        for variant, speed in {"standard": 100, "mlp": 200, "approx": 50}.items():
            for seed in SEEDS:
                metrics = {"tokens_per_second": speed + seed * speed / 100, "val_loss": speed}
                database.run("s", variant, "uniform", seed, metrics)
    speeds = ("--metric", "tokens_per_second")

    def verdicts(*options):
        return [row["verdict"] for row in json.loads(results(*options, "--format", "json"))]

    assert verdicts(*speeds) == ["baseline", "better", "worse"]
    assert "hardware" not in results(*speeds)
    losses = verdicts()
    with contextlib.closing(sqlite3.connect(tmp_path / "results.db")) as database, database:
        runs = "SELECT run FROM _member WHERE variant = 'mlp'"
        database.execute(f"UPDATE _attempt SET {change} WHERE run IN ({runs})")
    assert verdicts(*speeds) == ["baseline", None, "worse"]
    assert "1 x Made-up CPU, 2 threads" in results(*speeds)
    assert verdicts() == losses
