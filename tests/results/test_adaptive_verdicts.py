"""`ablate results` on a sweep with adaptive seeds."""

import json
import math
import random

import pytest
from scipy import integrate, optimize, stats

from support.made_up import made_up

BASE = [3.0, 3.2, 3.1, 3.3, 2.9, 3.05]


def apart(differences):
    return [base + by for base, by in zip(BASE, differences, strict=False)]


@pytest.fixture
def results(ablate, tmp_path):
    def rows(*options):
        command = ("results", "s", "--dir", tmp_path, "--format", "json", *options)
        return json.loads(ablate(*command).stdout)

    return rows


def crossing_chance(level):
    """At 3 values with a quarter of this one-sided level, or at 4 with all of it."""
    early, late = stats.t.isf(level / 4, 2), stats.t.isf(level, 3)

    # The fourth value over the spread of the first three is independent of their t statistic once
    # all are scaled to the length of those three, and has a t distribution itself.
    def late_only(t):
        total = t * math.sqrt(3 / (2 + t * t))

        def excess(x):
            return total + x - 2 * late * math.sqrt((1 + x * x) / (3 + late * late))

        peak = optimize.minimize_scalar(lambda x: -excess(x), bounds=(0, 50), method="bounded").x
        if excess(peak) <= 0:
            return 0
        ends = optimize.brentq(excess, -50, peak), optimize.brentq(excess, peak, 1e6)
        low, high = stats.t.cdf([end * math.sqrt(3) for end in ends], 3)
        return (high - low) * stats.t.pdf(t, 2)

    return level / 4 + integrate.quad(late_only, 0, early, epsrel=1e-4)[0]


def test_p_and_the_interval_match_an_integral_over_both_looks(results, tmp_path):
    differences = [0.05, 0.02, 0.09, 0.06]
    with made_up(tmp_path) as database:
        database.seed_rule("s", 3, 4)
        database.cell("s", "standard", "uniform", BASE[:4])
        database.cell("s", "mlp", "even", apart(differences))
    row = results()[1]

    def one_sided(truth):
        return stats.ttest_1samp(differences, truth, alternative="greater").pvalue

    assert row["p"] == pytest.approx(2 * crossing_chance(one_sided(0)), rel=2e-3)
    assert crossing_chance(one_sided(row["diff_ci_low"])) == pytest.approx(0.025, rel=2e-3)


def test_seeds_beyond_a_cells_last_look_are_left_out(results, tmp_path):
    with made_up(tmp_path) as database:
        database.seed_rule("s", 3, 6, 0.02)
        database.cell("s", "standard", "uniform", BASE)
        database.cell("s", "mlp", "uniform", apart([1, 1.001, 1.002, -9, -9, -9]))
        database.cell("s", "mlp", "even", apart([0, 1e-4, -1e-4]))
        database.cell("s", "mlp", "odd", [*apart([0.1, -0.1, 0.1, -0.1]), None])
    rows = results()
    assert [(row["n"], row["missing"], row["verdict"], row["reason"]) for row in rows] == [
        (5, 0, "baseline", None),
        (3, 0, "worse", None),
        (3, 0, "equivalent", None),
        (4, 1, "unresolved", "unfinished"),
    ]
    assert rows[1]["diff"] == pytest.approx(1.001)
    without = results("--margin", 0)[2]
    assert (without["n"], without["margin"], without["reason"]) == (3, None, "seed_noise")


def test_another_metric_allows_for_the_looks_too(ablate, results, tmp_path):
    noise = random.Random(0)
    losses = [1 + noise.gauss(0, 0.1) for _ in range(3)]
    with made_up(tmp_path) as database:
        database.seed_rule("s", 3, 12, 0.01, "piqa.acc")
        for seed, loss in enumerate(losses):
            database.run("s", "standard", "uniform", seed, {"val_loss": 0, "piqa.acc": 0.5})
            metrics = {"val_loss": loss, "piqa.acc": 0.7 + seed * 1e-4}
            database.run("s", "mlp", "even", seed, metrics)
    own, other = results()[1], results("--metric", "val_loss")[1]
    assert (own["metric"], own["margin"], own["verdict"]) == ("piqa.acc", 0.01, "better")
    assert (other["margin"], other["method"]) == (None, "group_sequential_t_holm")
    assert other["p"] > 4 * stats.ttest_1samp(losses, 0).pvalue
    for options, warns in (([], False), (["--metric", "val_loss"], True), (["--margin", 1], True)):
        text = ablate("results", "s", "--dir", tmp_path, *options).stdout
        assert ("another question" in text) == warns
