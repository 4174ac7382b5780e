"""The recipe's choices, from a sweep file to the views and an exported model."""

import json

import pytest

from support.lab import ONE_RUN


def test_muon_wsd_and_validation_reach_the_curves_and_the_model(lab):
    recipe = {"optimizer": "muon", "schedule": "wsd"}
    sweep = lab.sweep(**ONE_RUN, train=recipe)
    (planned,) = json.loads(lab.ablate("plan", sweep, "--format", "json").stdout)
    lab.ablate("run", lab.sweep(**ONE_RUN, train=recipe | {"eval_every": 8}), "--dir", lab.dir)
    assert lab.column("SELECT run FROM runs") == [planned["run"]]

    def curve(metric):
        return dict(lab.sql(f"SELECT step, value FROM curves WHERE metric = '{metric}' ORDER BY 1"))

    shares = [0.2, 0.4, 0.6, 0.8, *13 * [1], 0.75, 0.5, 0.25]
    assert [*curve("lr").values()] == pytest.approx([0.003 * share for share in shares])
    losses = curve("val_loss")
    assert [*losses] == [8, 16, 20]
    assert losses[8] > losses[16] > losses[20]
    assert lab.column("SELECT value FROM results WHERE metric = 'val_loss'") == [losses[20]]

    lab.ablate("export", planned["run"], "model", "--dir", lab.dir)
    config = json.loads((lab.path / "model/config.json").read_text())
    assert config["ablate_recipe"].items() >= (recipe | {"decay": 4}).items()
