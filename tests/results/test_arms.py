"""Arms in every layout: their names, the reference, units, and what was held equal."""

import csv
import io
import json
import re

import pytest

from support.made_up import HOSTILE, made_up
from support.scripted import use_engine

LAYOUTS = ["list", "grid", "paper"]
BATCH = {"train.batch": 4}


def add_arm(database, sweep, loss, variant="standard", placement="uniform", flops=1e9, **options):
    options["changes"] = BATCH | options.get("changes", {})
    metrics = {"train_flops": flops} | options.pop("scores", {})
    for seed in range(3):
        metrics["val_loss"] = loss + 0.1 * seed + 0.001 * loss * (seed % 2)
        database.run(sweep, variant, placement, seed, metrics, **options)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("arms")
    with made_up(folder) as database:
        add_arm(database, "arms", 3)
        add_arm(database, "arms", 5, "mlp", "even", flops=0.8e9)
        add_arm(database, "arms", 4, arm="nope", changes={"model.positions": "none"})
        faster = {"train.lr": 0.01, "train.steps": 20}
        add_arm(database, "arms", 2, arm=HOSTILE, flops=2e9, changes=faster)
        layers = ["approx", "mlp", "approx", "standard"]
        add_arm(database, "arms", 6, "approx+mlp", "pattern", arm="three-way", pattern=layers)

        add_arm(database, "budget", 3, changes={"train.steps": 50})
        add_arm(database, "budget", 4, "mlp", flops=1.009e9, changes={"train.steps": 60})

        for rate, loss in ((0.001, 3), (0.01, 2)):
            add_arm(database, "rates", loss, grid={"train.lr": rate})
            add_arm(database, "rates", 2 * loss, "mlp", grid={"train.lr": rate})

        for sweep in ("tokenizers", "tokenizers with a task"):
            for size, name in enumerate("ab", 1):
                own = {"grid": {"data.tokenizer": name}, "dataset": name * 64, "task_file": name}
                own["scores"] = {"wiki.bits_per_byte": size} if "task" in sweep else {}
                add_arm(database, sweep, 7 * size, **own)
                add_arm(database, sweep, 8 * size, "mlp", **own)

        tuning = {"key": "train.lr", "values": [1, 2, 4, 8], "first": 0, "last": 3}
        database.design("tuned", tuning=tuning | {"metric": "val_loss"})
        for variant, best in {"standard": 2, "mlp": 4, "approx": 8}.items():
            for rate in tuning["values"]:
                own = {"tuned": {"train.lr": rate}, "changes": {"train.lr": rate}}
                trial = {"val_loss": abs(rate - best)}
                database.run("tuned", variant, "uniform", 1000, trial, stage="tune", **own)
                if rate == best:
                    add_arm(database, "tuned", best, variant, **own)
    return folder


@pytest.fixture
def results(ablate, folder):
    return lambda *words, **options: ablate("results", *words, "--dir", folder, **options)


@pytest.fixture
def rows(results):
    return lambda *words: json.loads(results(*words, "--format", "json").stdout)


@pytest.fixture
def prose(results):
    return lambda *words: " ".join(results(*words).stdout.split())


def test_every_layout_has_the_column_arm(results, rows):
    arms = ["baseline", "mlp/even", "nope", HOSTILE, "three-way"]
    for layout in LAYOUTS:
        assert [row["arm"] for row in rows("arms", "--layout", layout)] == arms
        text = results("arms", "--layout", layout, "--format", "csv").stdout
        assert [row["arm"] for row in csv.DictReader(io.StringIO(text))][3].startswith("'=1+1")


@pytest.mark.parametrize("layout", LAYOUTS)
def test_every_table_says_what_its_arms_are_and_what_was_held_equal(prose, layout):
    text = prose("arms", "--layout", layout)
    assert "held equal: data, parameters; not equal: tokens, FLOPs, learning rate" in text
    assert "nope: model.positions=none" in text
    assert ": train.lr=0.01 (not 0.003), train.steps=20 (not 10)" in text
    assert "three-way: a is approx, b is mlp" in text
    assert "abaS" in text
    assert "FLOPs against the baseline's: -20.0% for mlp/even, +100.0% for =1+1" in text
    for form in ("markdown", "latex"):
        text = prose("arms", "--layout", layout, "--format", form)
        assert "held equal: data, parameters" in text
        assert not re.search("\x1b|(?<!\\\\)<img", text)


def test_a_budget_of_flops_is_held_to_within_its_whole_steps(prose, rows):
    text = prose("budget")
    assert "held equal: data, FLOPs (within 0.9%), parameters, learning rate" in text
    assert re.search(r"layers tokens n .* mlp uniform \.{4} \+20.0% 3 ", text)
    row = rows("budget")[1]
    assert (row["tokens"], row["baseline_tokens"]) == (60 * 4 * 128, 50 * 4 * 128)
    assert (row["flops"], row["baseline_flops"]) == (1.009e9, 1e9)


def test_flops_are_those_of_the_plan(lab):
    use_engine(lab, "begin(); finish()")
    file = lab.sweep(seeds=1)
    planned = json.loads(lab.ablate("plan", file, "--format", "json").stdout)
    judged = json.loads(lab.ablate("run", file, "--format", "json").stdout)
    listed = json.loads(lab.ablate("status", "tiny", "--format", "json").stdout)
    for name in ("flops", "tokens"):
        assert [row[name] for row in judged] == [row[name] for row in planned]
    assert len({row["flops"] for row in judged}) > 1
    assert [row["arm"] for row in listed] == [row["arm"] for row in judged]


def test_against_an_arm_in_every_layout(rows, prose):
    verdicts = ["baseline", "better", "worse", "better", "worse"]
    listed = rows("arms", "--against", "nope")
    assert [row["verdict"] for row in listed] == verdicts
    assert listed[1]["diff"] == pytest.approx(-1, abs=1e-3)
    assert {row["against"] for row in listed} == {"nope"}
    by_arm = {row["arm"]: row["verdict"] for row in listed}
    for layout, columns in {"grid": ["uniform", "even", "pattern"], "paper": ["val_loss"]}.items():
        for row in rows("arms", "--against", "nope", "--layout", layout):
            assert by_arm[row["arm"]] in [row[f"{column}_verdict"] for column in columns]
        text = prose("arms", "--against", "nope", "--layout", layout)
        assert ", against nope" in text
        assert re.search(r"nope 4\.1\d+ r ", text)
    assert rows("arms", "--against", "mlp") == rows("arms", "--against", "mlp/even")


def test_against_a_value_of_the_grid(rows, prose):
    listed = rows("rates", "--against", "train.lr=1e-2")
    assert [row["verdict"] for row in listed] == ["worse", "worse", "baseline", "baseline"]
    assert [row["diff"] for row in listed[:2]] == pytest.approx([1, 2], abs=1e-2)
    text = prose("rates", "--against", "train.lr=1e-2")
    assert "the reference is the same arm at train.lr=0.01" in text
    assert "not equal: learning rate" in text


def test_the_report_takes_the_reference(ablate, folder):
    page = ablate("report", "arms", "--dir", folder, "-o", "-", "--against", "nope").stdout
    assert "the reference is nope" in page


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["arms", "--against", "nop"], "did you mean 'nope'?"),
        (["arms", "--against", "train.lr=1"], "the sweep has no grid"),
        (["rates", "--against", "train.lr=1"], "0.001"),
        (["rates", "--only", "mlp"], "--only takes a value of the grid"),
        (["rates", "--only", "train.rl=0.01"], "did you mean 'train.lr'?"),
        (["tokenizers"], "--only data.tokenizer=a"),
        (["tokenizers", "--layout", "grid"], "different units"),
        (["tokenizers", "--layout", "paper", "--format", "csv"], "add eval.tasks"),
        (["tokenizers", "--against", "data.tokenizer=a"], "different units"),
        (["tokenizers with a task", "--metric", "val_loss"], "--metric wiki.bits_per_byte"),
        (["tokenizers with a task", "--metric", "val_bits_per_byte"], "different units"),
    ],
)
def test_what_cannot_be_shown_is_refused_with_its_remedy(results, words, message):
    result = results(*words, check=False)
    assert (result.returncode, result.stdout) == (2, "")
    assert message in result.stderr


def test_a_task_takes_the_place_of_losses_in_several_units(rows):
    sweep = "tokenizers with a task"
    listed = rows(sweep, "--against", "data.tokenizer=a")
    assert {row["metric"] for row in listed} == {"wiki.bits_per_byte"}
    assert [row["diff"] for row in listed] == [None, None, 1, 1]
    columns = rows(sweep, "--layout", "paper")[0]
    assert "wiki.bits_per_byte" in columns
    assert "val_loss" not in columns


def test_the_losses_of_one_unit_can_be_shown_alone(rows):
    baseline, mlp = rows("tokenizers", "--only", "data.tokenizer=b")
    assert baseline["mean"] == pytest.approx(14.1, abs=1e-2)
    assert (mlp["verdict"], mlp["p_adjusted"]) == ("worse", mlp["p"])


@pytest.mark.parametrize("layout", LAYOUTS)
def test_every_layout_has_the_chosen_values(rows, prose, layout):
    chosen = [row["tuned"] for row in rows("tuned", "--layout", layout)]
    assert chosen == [{"train.lr": rate} for rate in (2, 4, 8)]
    text = prose("tuned", "--layout", layout)
    assert re.search("mlp uniform 4 3 " if layout == "list" else "4 for mlp uniform", text)
    assert "the best train.lr of approx uniform is at the edge" in text
    assert "learning rate" not in text


def test_a_python_variant_that_is_still_tuning_has_its_row(ablate, tmp_path):
    with made_up(tmp_path) as database:
        tuning = {"key": "train.lr", "values": [1, 2], "first": 0, "last": 1, "metric": "val_loss"}
        database.design("s", tuning=tuning)
        for variant, source in {"standard": None, "own": "code"}.items():
            for rate in tuning["values"]:
                trial = {"stage": "tune", "tuned": {"train.lr": rate}, "source": source}
                database.run("s", variant, "uniform", 1000, {}, state="queued", **trial)
    _, own = json.loads(ablate("results", "s", "--dir", tmp_path, "--format", "json").stdout)
    assert (own["reason"], own["tuned"], own["lr"]) == ("tuning", {}, None)
