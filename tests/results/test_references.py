"""Verdicts against any arm or grid value, and at tuned values, held to SciPy's."""

import json
import math
import random

import pytest
from scipy import stats

from support.made_up import made_up

SEEDS = range(5)
RATES = [1e-4, 1e-3, 1e-2, 1e-1]
GAPS = {"baseline": 0, "nope": 0.05, "muon": -0.1, "tied": 0.004}
MARGIN = 0.03


def draw(noise, mean):
    return [mean + 0.1 * seed + noise.gauss(0, 0.01) for seed in SEEDS]


def holm(p_values):
    ranked = sorted(p_values)
    steps = [min(1, p * (len(ranked) - rank)) for rank, p in enumerate(ranked)]
    return [max(steps[: ranked.index(p) + 1]) for p in p_values]


@pytest.fixture
def table(ablate, tmp_path):
    def rows():
        options = ("--dir", tmp_path, "--margin", MARGIN, "--format", "json")
        return json.loads(ablate("results", "s", *options).stdout)

    return rows


def assert_agrees(rows, pairs):
    """`pairs` has the values of each row that is judged, and of its reference."""
    tests = [stats.ttest_rel(*pair) for pair in pairs]
    differences = [[own - other for own, other in zip(*pair, strict=True)] for pair in pairs]
    within = [
        max(
            stats.ttest_1samp(sample, -MARGIN, alternative="greater").pvalue,
            stats.ttest_1samp(sample, MARGIN, alternative="less").pvalue,
        )
        for sample in differences
    ]
    judged = [row for row in rows if row["verdict"] != "baseline"]
    adjusted = holm([test.pvalue for test in tests]), holm(within)
    for row, test, p, p_within in zip(judged, tests, *adjusted, strict=True):
        names = ("diff_ci_low", "diff_ci_high", "p", "p_adjusted", "p_equivalence_adjusted")
        expected = [*test.confidence_interval(), test.pvalue, p, p_within]
        assert [row[name] for name in names] == pytest.approx(expected, rel=1e-6)
        side = "better" if test.statistic < 0 else "worse"
        verdict = "equivalent" if p_within < 0.05 else side if p < 0.05 else "unresolved"
        assert row["verdict"] == verdict
    assert len({row["verdict"] for row in judged}) > 1, "the case is too easy"


def add_grid(folder, against):
    noise = random.Random(0)
    losses = {}
    with made_up(folder) as database:
        database.design("s", against=against)
        for step, rate in enumerate(RATES[:3]):
            for arm, gap in GAPS.items():
                losses[rate, arm] = draw(noise, 3 + gap * (1 + step))
                options = {"arm": arm, "grid": {"train.lr": rate}}
                database.cell("s", "standard", "uniform", losses[rate, arm], **options)
    return losses


def test_against_an_arm_each_row_meets_that_arm_at_its_own_point(table, tmp_path):
    losses = add_grid(tmp_path, {"arm": "tied"})
    others = [(rate, arm) for rate, arm in losses if arm != "tied"]
    assert_agrees(table(), [(losses[rate, arm], losses[rate, "tied"]) for rate, arm in others])


def test_against_a_value_each_row_meets_its_own_arm_at_that_value(table, tmp_path):
    losses = add_grid(tmp_path, {"axis": "train.lr", "value": "0.001"})
    others = [(rate, arm) for rate, arm in losses if rate != 1e-3]
    assert_agrees(table(), [(losses[rate, arm], losses[1e-3, arm]) for rate, arm in others])


def test_tuned_arms_are_judged_on_the_verdict_seeds_at_their_own_values(table, tmp_path):
    noise = random.Random(1)
    losses = {}
    with made_up(tmp_path) as database:
        tuning = {"key": "train.lr", "values": RATES, "first": 0, "last": 3, "metric": "val_loss"}
        database.design("s", tuning=tuning)
        for index, (arm, gap) in enumerate(GAPS.items()):
            for rate in RATES:
                cell = ("s", "standard", "uniform")
                labels = {"arm": arm, "tuned": {"train.lr": rate}}
                harm = abs(math.log10(rate / RATES[1 + index % 2]))
                for seed in (1000, 1001):
                    database.run(*cell, seed, {"val_loss": harm}, stage="tune", **labels)
                if harm == 0:
                    losses[arm] = draw(noise, 3 + gap)
                    database.cell(*cell, losses[arm], **labels)
    baseline = losses.pop("baseline")
    assert_agrees(table(), [(values, baseline) for values in losses.values()])


def test_an_arm_that_is_still_tuning_has_a_row_in_every_layout(ablate, table, tmp_path):
    with made_up(tmp_path) as database:
        tuning = {"key": "train.lr", "values": RATES, "first": 0, "last": 3, "metric": "val_loss"}
        database.design("s", tuning=tuning)
        for variant, state in {"standard": "queued", "mlp": "queued", "approx": "failed"}.items():
            for rate in RATES:
                labels = {"stage": "tune", "tuned": {"train.lr": rate}}
                database.run("s", variant, "uniform", 1000, {}, state=state, **labels)
    assert [(row["n"], row["missing"], row["verdict"], row["reason"]) for row in table()] == [
        (0, 0, "baseline", None),
        (0, 0, "unresolved", "tuning"),
        (0, 0, "unresolved", "tuning_stopped"),
    ]
    for layout in ("list", "grid", "paper"):
        assert "approx" in ablate("results", "s", "--dir", tmp_path, "--layout", layout).stdout
    assert "approx" in ablate("report", "s", "--dir", tmp_path, "-o", "-").stdout
