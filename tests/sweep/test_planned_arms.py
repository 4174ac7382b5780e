"""`ablate plan` on arms, tuning and budgets, and the examples that show them."""

import json
import random
import re
import shutil
from pathlib import Path

import pytest

EXAMPLES = Path(__file__).parents[2] / "examples"


@pytest.fixture
def plan(ablate, tmp_path):
    """Plans an example on a small text of its own."""
    text = tmp_path / "text.txt"
    text.write_text("".join(random.Random(0).choices("abcdefgh ", k=50_000)))
    data = f"data={{text: {json.dumps(str(text))}, tokenizer: {{train_bpe: 300}}}}"
    shutil.copytree(EXAMPLES / "mixers", tmp_path / "mixers")

    def run(name, *arguments, **options):
        sweep = shutil.copy(EXAMPLES / f"{name}.yaml", tmp_path)
        return ablate("plan", sweep, "--set", data, *arguments, **options)

    return run


@pytest.mark.parametrize(
    ("name", "arms"),
    [
        ("head-to-head", ["mlp/even", "nonapprox/even"]),
        ("switches", ["baseline", "qk-norm", "untied", "both"]),
        ("tuned", ["baseline", "nonapprox/even"]),
        ("equal-flops", ["baseline", "shallow", "wide", "hybrid"]),
        ("ladder", ["baseline", "mlp/even", "nonapprox/even"]),
        ("patterns", ["baseline", "two-kinds", "three-kinds"]),
    ],
)
def test_each_example_plans_its_arms(plan, name, arms):
    rows = json.loads(plan(name, "--format", "json").stdout)
    assert list(dict.fromkeys(row["arm"] for row in rows)) == arms
    assert {row["seed"] for row in rows if row["stage"] == "verdict"} == {0, 1, 2}


def test_the_difference_in_parameters_is_from_the_baselines_model(plan):
    rows = {row["arm"]: row for row in json.loads(plan("switches", "--format", "json").stdout)}
    assert rows["untied"]["parameters_vs_baseline"] == 300 * 64
    result = plan("switches")
    assert result.stdout.split()[:3] == ["run", "arm", "variant"]
    assert "held equal: tokens, FLOPs; not equal: parameters (-0.18% to +6.8%)" in result.stderr


def test_a_budget_in_flops_shows_the_steps_that_it_buys(plan):
    result = plan("equal-flops")
    assert "steps" in result.stdout.splitlines()[0].split()
    assert "held equal: FLOPs (within 0." in result.stderr
    assert "not equal: parameters (" in result.stderr
    # Few steps miss the budget by more, and still hold it.
    few = plan("equal-flops", "--set", "train.flops=4e10", "--set", "arms={a: {model.layers: 1}}")
    assert re.search(r"held equal: FLOPs \(within [1-3]\.", few.stderr)


def test_steps_are_unknown_until_a_python_variant_has_run(plan):
    rows = json.loads(plan("patterns", "--set", "train.flops=1e12", "--format", "json").stdout)
    assert [row["steps"] is None for row in rows[:3]] == [False, True, True]
    assert rows[2]["layer_mixers"] == ["sliding_window", "mlp", "sliding_window", "standard"]


def test_tuning_has_a_least_and_a_greatest_cost(plan):
    result = plan("tuned")
    assert len(result.stdout.splitlines()) == 1 + 2 * 3 * 2
    assert "tuned: at least 18 runs" in result.stderr
    assert "tuned: at most 30 runs" in result.stderr


def test_an_unknown_arm_is_bad_input(plan):
    result = plan("switches", "--set", "against=tied", check=False)
    assert (result.returncode, result.stdout) == (2, "")
    assert "--set against=tied: unknown arm 'tied'; did you mean 'untied'?" in result.stderr


def overrides(*assignments):
    return [word for assignment in assignments for word in ("--set", assignment)]


def test_a_model_without_positions_serves_every_rope_theta(plan):
    arguments = overrides(
        "model.positions=none",
        "arms={rope: {model.positions: rotary}}",
        "grid={model.rope_theta: [1e4, 1e5]}",
        "against=baseline",
    )
    result = plan("switches", *arguments, "--format", "json")
    rows = [row for row in json.loads(result.stdout) if row["seed"] == 0]
    assert [(row["arm"], len(row["grid"])) for row in rows] == [
        ("baseline", 0),
        ("rope", 1),
        ("rope", 1),
    ]
    assert "no verdict" not in result.stderr


@pytest.mark.parametrize(
    ("assignments", "note"),
    [
        (
            [
                "train.schedule=wsd",
                "arms={cos: {train.schedule: cosine}}",
                "grid={train.decay: [10, 20]}",
                "against=cos",
            ],
            'cos has no runs at grid point {"train.decay":20}, so baseline gets no verdict there',
        ),
        (["arms={a: {model.preset: 70m}}"], "model.hidden wins over the preset of arm a"),
    ],
)
def test_the_plan_says_what_an_arm_does_not_get(plan, assignments, note):
    assert note in plan("switches", *overrides(*assignments)).stderr


@pytest.mark.parametrize("name", ["mlp", "standard"])
def test_an_arm_cannot_have_the_name_of_a_listed_variant(plan, name):
    arguments = overrides("variants=[mlp]", f"arms={{{name}: {{model.qk_norm: true}}}}")
    result = plan("switches", *arguments, check=False)
    assert result.returncode == 2
    assert f"would not tell arm {name} from that variant" in result.stderr
