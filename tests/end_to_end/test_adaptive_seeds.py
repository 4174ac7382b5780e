"""Adaptive seeds through a real coordinator and worker, with a scripted engine."""

import json

from support.lab import until
from support.scripted import starts, use_engine

# `mlp` is clearly worse than the baseline, and `nonapprox` is as often better as worse.
LOSSES = """
    seed, mixers = spec["run"]["seed"], spec["run"]["model"]["layer_mixers"]
    noise = 0.1 if seed % 2 else -0.1
    loss = 4 + noise / 100 if "mlp" in mixers else 3 + noise * ("nonapprox" in mixers)
    begin()
    if seed == 3:
        await_file("go")
    emit("finished", outcome="succeeded", step=steps, metrics={"val_loss": loss}, model_dir="",
         message="")
"""


def test_only_open_cells_get_more_seeds_even_over_a_kill(lab):
    use_engine(lab, LOSSES)
    sweep = lab.sweep(variants=["mlp", "nonapprox"])
    server = lab.server()
    lab.worker(slots=2)
    lab.remote("submit", sweep, "--set", "seeds={min: 3, max: 5}")
    waiting = lab.start("wait", "tiny", "--connect", lab.connect_file)
    until(lambda: len(starts(lab)) == 11)

    server.kill()
    (stored,) = json.loads(lab.ablate("status", "--dir", lab.dir, "--format", "json").stdout)
    assert (stored["runs"], stored["running"], stored["in_reserve"]) == (11, 2, 4)
    lab.server()
    (lab.path / "go").touch()
    assert waiting.wait() == 0

    seeds = dict(lab.sql("SELECT variant, count(*) FROM results GROUP BY variant"))
    assert seeds == {"standard": 5, "mlp": 3, "nonapprox": 5}
    assert len(starts(lab)) == 13
    rows = json.loads(lab.remote("results", "tiny", "--format", "json").stdout)
    verdicts = {row["variant"]: row["verdict"] for row in rows}
    assert verdicts == {"standard": "baseline", "mlp": "worse", "nonapprox": "unresolved"}
