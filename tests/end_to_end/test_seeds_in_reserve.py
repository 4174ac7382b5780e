"""Adaptive seeds as `plan`, `run`, `submit` and `wait` show them."""

import json

from support.lab import until
from support.scripted import use_engine

# mlp is clearly worse than the baseline, and nonapprox is never told from it.
ENGINE = """
    seed, mixer = spec["run"]["seed"], spec["run"]["model"]["layer_mixers"][0]
    noise = (-1) ** seed
    loss = 3 + {"standard": 0, "mlp": 1 + noise / 1000, "nonapprox": noise / 10}[mixer]
    begin()
    train(1, steps)
    metrics = {"val_loss": loss}
    emit("finished", outcome="succeeded", step=steps, metrics=metrics, model_dir="", message="")
"""
SWEEP = {"variants": ["mlp", "nonapprox"], "seeds.min": 3, "seeds.max": 6}
SEEDS = {"standard": 6, "mlp": 3, "nonapprox": 6}


def test_plan_gives_the_least_and_the_most(lab):
    sweep = lab.sweep(**SWEEP)
    rows = json.loads(lab.ablate("plan", sweep, "--format", "json").stdout)
    assert [row["in_reserve"] for row in rows] == [False] * 9 + [True] * 9
    table = lab.ablate("plan", sweep)
    assert len(table.stdout.splitlines()) == 1 + 9
    for bound, runs in (("least", rows[:9]), ("most", rows)):
        flops = sum(row["flops"] for row in runs)
        assert f"at {bound} {len(runs)} runs, {flops:.2e} FLOPs" in table.stderr


def test_run_returns_after_the_last_look(lab):
    use_engine(lab, ENGINE)
    sweep = lab.sweep(**SWEEP)
    first = lab.ablate("run", sweep, "--format", "json")
    assert "9 new; 0 dropped. In reserve for open verdicts: 9." in first.stderr
    assert {row["variant"]: row["n"] for row in json.loads(first.stdout)} == SEEDS
    again = lab.ablate("run", sweep, "--format", "json")
    assert "15 reused, 0 new; 0 dropped." in again.stderr
    assert again.stdout == first.stdout


def test_wait_counts_the_reserve_and_outlasts_every_look(lab):
    use_engine(lab, ENGINE)
    lab.server()
    (counts,) = json.loads(lab.remote("submit", lab.sweep(**SWEEP), "--format", "json").stdout)
    assert (counts["runs"], counts["in_reserve"]) == (9, 9)
    waiting = lab.start("wait", "tiny", "--connect", lab.connect_file)
    until(lambda: "9 queued, 9 in reserve" in waiting.stderr)
    lab.worker()
    assert waiting.wait() == 0
    assert "has ended: 15 succeeded." in waiting.stderr
    assert dict(lab.sql("SELECT variant, count(*) FROM runs GROUP BY variant")) == SEEDS
