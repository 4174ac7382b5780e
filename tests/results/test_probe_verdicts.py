"""The sign-flip test of a probe's accuracy, against SciPy."""

import json
import math
import random

import numpy as np
import pytest
from scipy import stats

from support.made_up import made_up

METRIC = "mqar.acc"


def accuracies(noise, seeds, chance_to_learn):
    """Near 1 or near a quarter. They are multiples of 2^-12, so SciPy sees every tie."""
    learnt = [noise.random() < chance_to_learn for _ in range(seeds)]
    return [(4096 if each else 1050) / 4096 - noise.randrange(12) / 4096 for each in learnt]


def flip_test(differences, alternative="two-sided"):
    return stats.permutation_test(
        (np.array(differences),),
        np.sum,
        permutation_type="samples",
        n_resamples=math.inf,
        alternative=alternative,
    ).pvalue


@pytest.fixture
def results(ablate, tmp_path):
    def run(cells, *options, rule=None):
        (tmp_path / "results.db").unlink(missing_ok=True)
        with made_up(tmp_path) as database:
            if rule:
                database.seed_rule("s", *rule, metric=METRIC)
            for variant, values in cells.items():
                database.cell("s", variant, "uniform", values, METRIC)
        out = ablate("results", "s", "--dir", tmp_path, "--metric", METRIC, *options).stdout
        return json.loads(out) if "json" in options else " ".join(out.split())

    return run


@pytest.mark.parametrize(("seeds", "against"), [(3, "standard"), (8, "standard"), (11, "mlp")])
def test_p_values_and_intervals_match_scipy(results, seeds, against):
    noise = random.Random(seeds)
    chances = {"standard": 0.95, "mlp": 0, "approx": 1, "nonapprox": 0.5}
    cells = {variant: accuracies(noise, seeds, chance) for variant, chance in chances.items()}
    margin = 1 / 64
    rows = results(cells, "--format", "json", "--against", against, "--margin", str(margin))
    rows = [row for row in rows if row["variant"] != against]
    ordered = sorted(row["p"] for row in rows)
    for row in rows:
        differences = np.subtract(cells[row["variant"]], cells[against])
        assert row["method"] == "sign_flip_holm"
        assert row["p"] == pytest.approx(flip_test(differences), rel=1e-12)
        steps = [p * (3 - rank) for rank, p in enumerate(ordered[: ordered.index(row["p"]) + 1])]
        assert row["p_adjusted"] == pytest.approx(min(1, max(steps)))
        stake = min(np.prod((1 + side * differences) / (1 - margin)) for side in (1, -1))
        assert row["p_equivalence"] == pytest.approx(min(1, 1 / stake))
        assert 0 <= row["ci_low"] <= row["mean"] <= row["ci_high"] <= 1
        if seeds < 6:
            assert (row["diff_ci_low"], row["reason"]) == (None, "too_few_seeds")
            continue
        for end, outward in ((row["diff_ci_low"], -1e-8), (row["diff_ci_high"], 1e-8)):
            assert flip_test(differences - end - outward) < 0.05
            assert flip_test(differences - end + outward) >= 0.05
    assert ({"better", "worse"} & {row["verdict"] for row in rows} != set()) == (seeds > 3)


def test_the_table_says_how_many_seeds_a_verdict_needs(results):
    def table(seeds):
        lost = [0.25 + seed / 1000 for seed in range(seeds)]
        return results({"standard": [1.0] * seeds, "mlp": lost, "approx": lost, "nonapprox": lost})

    for seeds in (1, 3, 6):
        assert "with 3 comparisons, the sign-flip test needs at least 7" in table(seeds)
    assert table(3).count("unresolved: ~7 seeds") == 3
    assert table(7).count("0.25-0.26 -0.7470 [-0.749, -0.745] 0.047 worse") == 3
    assert "too few" not in table(7)


def test_adaptive_seeds_stop_one_seed_after_fixed_ones_could(results):
    cells = {"standard": [1.0] * 12, "mlp": [0.25 + seed / 1000 for seed in range(12)]}
    row = results(cells, "--format", "json", rule=(3, 12))[1]
    assert (row["n"], row["p"], row["verdict"]) == (7, 2**-5, "worse")
    assert (row["diff_ci_low"], row["diff_ci_high"]) == pytest.approx((-0.75, -0.744))
    assert row["method"] == "group_sequential_sign_flip_holm"


def test_tied_seeds_are_equivalent_only_once_they_rule_out_a_rare_failure(results):
    def tied(seeds, *options):
        cells = {"standard": [1.0] * seeds, "approx": [1.0] * seeds}
        return results(cells, "--margin", "0.1", *options)

    assert "takes 29 seeds even if all of them tie" in tied(6)
    for seeds, outcome in ((6, ("unresolved", 29)), (29, ("equivalent", None))):
        row = tied(seeds, "--format", "json")[1]
        assert (row["verdict"], row["seeds_needed"]) == outcome
        assert row["p_equivalence"] == pytest.approx(0.9**seeds)
