"""Tuning from the sweep file to the table, with a scripted engine."""

import json

from support.lab import until
from support.scripted import starts, use_engine

# At the baseline's best rate `mlp` is the worse, and at its own the better. `approx` gains from
# every rise of its rate, and the baseline diverges at 1e-3.
LOSSES = """
    import math

    seed, rate = spec["run"]["seed"], spec["run"]["recipe"]["lr"]
    mixer = spec["run"]["model"]["layer_mixers"][0]
    best, least = {"standard": (1e-4, 3), "mlp": (1e-2, 2.5), "approx": (1e3, -9)}[mixer]
    loss = least + abs(math.log10(rate / best)) + (mixer != "standard") * (-1) ** seed / 1000
    begin()
    if rate == 1e-2:
        await_file("go")
    outcome = "diverged" if (mixer, rate) == ("standard", 1e-3) else "succeeded"
    emit("finished", outcome=outcome, step=steps, metrics={"val_loss": loss}, model_dir="",
         message="")
"""


def test_each_arm_is_judged_at_its_own_rate_even_over_a_kill(lab):
    use_engine(lab, LOSSES)
    tune = {"train.lr": [1e-5, 1e-4, 1e-3], "seeds": 1}
    sweep = lab.sweep(variants=["mlp", "approx"], tune=tune, seeds={"min": 3, "max": 5})
    server = lab.server()
    lab.worker(slots=3)
    lab.remote("submit", sweep)
    waiting = lab.start("wait", "tiny", "--connect", lab.connect_file)
    until(lambda: len(starts(lab)) == 9 + 3 + 2)

    server.kill()
    halfway = json.loads(lab.ablate("results", "tiny", "--format", "json").stdout)
    assert [row["reason"] for row in halfway] == [None, "tuning", "tuning"]
    lab.server()
    (lab.path / "go").touch()
    assert waiting.wait() == 0

    rows = json.loads(lab.remote("results", "tiny", "--format", "json").stdout)
    assert [(row["arm"], row["tuned"], row["verdict"], row["reason"]) for row in rows] == [
        ("baseline", {"train.lr": 1e-4}, "baseline", None),
        ("mlp/even", {"train.lr": 1e-2}, "better", None),
        ("approx/even", {"train.lr": 1}, "unresolved", "at_edge"),
    ]
    assert len(starts(lab)) == (3 + 5 + 6) + 3 * 3
    assert lab.sql("SELECT seed FROM runs GROUP BY seed HAVING count(DISTINCT stage) > 1") == []
