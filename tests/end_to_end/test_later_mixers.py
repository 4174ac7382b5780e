"""The mixers of later papers, from a sweep file to a model folder, with the real engine."""

import json
import shutil
import sys
from pathlib import Path

import pytest

from support.lab import ONE_RUN

EXAMPLE = Path(__file__).parents[2] / "examples/mixers/sliding_window.py"
MIXERS = ["sliding_window", "gated_attention", "gla", "mamba2", "gated_deltanet"]
OPTIONS = {
    "sliding_window": {"window": 5},
    "mamba2": {"expand": 1, "state": 3},
    "gated_deltanet": {"key_dim": 6},
}


def rows(process):
    return json.loads(process.stdout)


def test_plan_gives_what_a_run_measures_and_its_folder_loads(lab):
    sweep = lab.sweep(
        **ONE_RUN,
        variants=MIXERS,
        placements=["uniform"],
        options=OPTIONS,
        train={"steps": 5, "precision": "bf16"},
    )
    plan = rows(lab.ablate("plan", sweep, "--format", "json"))
    assert [row["variant"] for row in plan] == MIXERS
    assert plan[0]["cache_bytes"] == 2 * (2 * 5 * 16) * 2
    assert plan[2]["cache_bytes"] == 2 * (2 * 4 * 8) * 4
    lab.ablate("run", sweep)
    (lab.path / "ids").write_text(json.dumps([*range(12)]))
    for row in plan:
        name = row["variant"]
        metrics = dict(lab.sql("SELECT metric, value FROM results WHERE run = ?", row["run"]))
        assert metrics["cache_bytes"] == row["cache_bytes"], name
        assert metrics["train_flops"] == pytest.approx(row["flops"]), name
        lab.ablate("export", row["run"], name)
        config = json.loads((lab.path / name / "config.json").read_text())
        assert config.get("variant_options") == OPTIONS.get(name)
        scores = rows(lab.ablate("score", name, "--tokens", "ids"))
        assert len(scores) == 11
        assert max(scores) < 0


def test_plan_says_when_a_window_hides_nothing(lab):
    sweep = lab.sweep(**ONE_RUN, variants=["sliding_window"])
    settings = ["--set", "model.context=16", "--set"]
    for window, is_idle in ((15, False), (16, True)):
        notes = lab.ablate(
            "plan", sweep, *settings, f"options.sliding_window.window={window}"
        ).stderr
        assert ("covers all of model.context (16)" in notes) == is_idle


def test_check_takes_a_built_ins_options(lab):
    lab.ablate("check", "gated_deltanet", "--option", "key_dim=3", "--set", "model.layers=1")
    refusal = lab.ablate("check", "sliding_window", "--option", "window=0", code=2).stderr
    assert "options.sliding_window.window must be" in refusal


def test_a_file_with_a_built_ins_name_has_the_runs_that_it_has_under_any_other(lab):
    def planned(name, *flags):
        variant = name.removesuffix(".py")
        sweep = lab.sweep(**ONE_RUN, variants=[name], options={variant: {"window": 256}})
        environment = {"ABLATE_PYTHON": sys.prefix}
        return lab.ablate("plan", sweep, "--format", "json", *flags, env=environment)

    shutil.copy(EXAMPLE, lab.path)
    shutil.copy(EXAMPLE, lab.path / "mine.py")
    own = planned("sliding_window.py", "--allow-code")
    assert "and not the built-in variant" in own.stderr
    (run,) = rows(own)
    assert run["run"] == rows(planned("mine.py", "--allow-code"))[0]["run"]
    assert run["run"] != rows(planned("sliding_window"))[0]["run"]
