"""`ablate results --layout scale`, against SciPy and at the edges."""

import csv
import io
import json
import math
import random

import numpy as np
import pytest
from scipy import stats

from support.made_up import HOSTILE, made_up

FLOPS = {32: 1e12, 64: 9e12, 96: 4e13, 128: 2e14}
GAPS = {"standard": (0, 0), "mlp": (0.1, 0.05), "approx": (0.2, -0.06), "nonapprox": (-0.03, 0)}


def losses(seeds, widths=tuple(FLOPS)):
    """By variant, width and seed. The baseline gains 0.5 for ten times the FLOPs."""
    noise = random.Random(seeds)

    def loss(gap, slope, width):
        return 4 + gap + (slope - 0.5) * math.log10(FLOPS[width] / 1e12) + noise.gauss(0, 0.002)

    return {
        variant: {width: [loss(*gap, width) for _ in range(seeds)] for width in widths}
        for variant, gap in GAPS.items()
    }


def add_ladder(database, values, flops=FLOPS, axes=None, metric="val_loss", names=None):
    for variant, rungs in values.items():
        for width, seeds in rungs.items():
            rung = {"model.hidden": width, "train.tokens": 1000 * width}
            own = flops[width] * (0.8 if variant == "mlp" else 1)
            for seed, value in enumerate(seeds):
                state = "queued" if value is None else "diverged" if math.isnan(value) else None
                database.run(
                    "s",
                    variant,
                    "uniform",
                    seed,
                    {} if value is None else {metric: value, "train_flops": own},
                    state=state or "succeeded",
                    grid=rung | (axes or {}),
                    arm=(names or {}).get(variant),
                    labels={"rung": json.dumps(rung)},
                )


@pytest.fixture
def scale(ablate, tmp_path):
    def run(values, *options, form="json", **ladder):
        if values:
            (tmp_path / "results.db").unlink(missing_ok=True)
            with made_up(tmp_path) as database:
                add_ladder(database, values, **ladder)
        command = ("results", "s", "--dir", tmp_path, "--layout", "scale", "--format", form)
        out = ablate(*command, *options).stdout
        return json.loads(out) if form == "json" else out

    return run


def by_variant(rows):
    return {row["arm"].removesuffix("/uniform"): row for row in rows}


def slopes(values, variant, against="standard"):
    decades = [math.log10(FLOPS[width]) for width in values[variant]]
    gaps = np.subtract(list(values[variant].values()), list(values[against].values()))
    return [stats.linregress(decades, seed).slope for seed in gaps.T]


@pytest.mark.parametrize(("seeds", "against"), [(2, "standard"), (5, "standard"), (9, "approx")])
def test_slopes_and_intervals_match_scipy(scale, seeds, against):
    values = losses(seeds, (96, 32, 128, 64))
    rows = by_variant(scale(values, "--against", against))
    assert len(rows) == 3
    ordered = sorted(row["p"] for row in rows.values())
    for name, row in rows.items():
        own = slopes(values, name.replace("baseline", "standard"), against)
        test = stats.ttest_1samp(own, 0)
        assert (row["n"], row["slope"], row["p"]) == pytest.approx(
            (seeds, np.mean(own), test.pvalue)
        )
        ends = row["slope_ci_low"], row["slope_ci_high"]
        assert ends == pytest.approx(tuple(test.confidence_interval()))
        steps = [p * (3 - rank) for rank, p in enumerate(ordered[: ordered.index(row["p"]) + 1])]
        assert row["p_adjusted"] == pytest.approx(min(1, max(steps)))
        trend = "improves" if row["slope"] < 0 else "worsens"
        assert row["trend"] == (trend if row["p_adjusted"] < 0.05 else "unresolved")
        assert (row["baseline_flops_low"], row["baseline_flops_high"]) == (1e12, 2e14)
    if seeds == 5:
        assert [row["trend"] for row in rows.values()] == ["worsens", "improves", "unresolved"]


def test_the_compute_to_match_is_interpolated_and_never_extrapolated(scale):
    values = losses(3)
    values["approx"] = {width: [9.0, 9.1, 9.2] for width in FLOPS}
    rows = by_variant(scale(values))
    curve = [np.mean(seeds) for seeds in values["standard"].values()]
    for variant, row in rows.items():
        for rung, (width, seeds) in zip(row["rungs"], values[variant].items(), strict=True):
            if not min(curve) <= np.mean(seeds) <= max(curve):
                assert (rung["matching_flops"], rung["compute_ratio"]) == (None, None)
                continue
            needed = 10 ** np.interp(np.mean(seeds), curve[::-1], np.log10([*FLOPS.values()])[::-1])
            own = FLOPS[width] * (0.8 if variant == "mlp" else 1)
            assert (rung["matching_flops"], rung["compute_ratio"]) == pytest.approx(
                (needed, needed / own)
            )
    assert rows["mlp"]["matched_rung"]["model.hidden"] == 128
    assert rows["nonapprox"]["matched_rung"]["model.hidden"] == 96
    assert rows["nonapprox"]["compute_ratio"] == pytest.approx(10 ** (0.03 / 0.5), rel=0.02)
    assert (rows["approx"]["matched_rung"], rows["approx"]["compute_ratio"]) == (None, None)


def test_a_trend_needs_three_rungs_that_are_apart(scale):
    one_budget = {width: 1e12 + width for width in FLOPS}
    for rows in (scale(losses(5, (32, 128))), scale(losses(5), flops=one_budget)):
        outcomes = {(row["slope"], row["trend"], row["reason"]) for row in rows}
        assert outcomes == {(None, "unresolved", "too_few_rungs")}
    assert "extrapolated" not in scale(losses(5), form="table")
    short = scale(losses(5), form="table", flops={width: 1e10 * width for width in FLOPS})
    assert "4.0 times, so a slope for ten times is extrapolated" in " ".join(short.split())


def test_only_seeds_with_every_rung_count_and_a_diverged_one_gives_no_trend(scale):
    values = losses(5)
    whole = slopes(values, "mlp")
    values["mlp"][64][0] = None
    values["approx"][128][4] = math.nan
    values["nonapprox"][128] = [None] * 5
    rows = by_variant(scale(values))
    assert (rows["mlp"]["n"], rows["mlp"]["slope"]) == pytest.approx((4, np.mean(whole[1:])))
    gaps = np.subtract(values["mlp"][32], values["standard"][32])
    assert rows["mlp"]["rungs"][0]["diff"] == pytest.approx(gaps[1:].mean())
    assert (rows["approx"]["trend"], rows["approx"]["reason"]) == ("unresolved", "diverged")
    assert rows["approx"]["compute_ratio"] is None
    assert (rows["nonapprox"]["slope"], rows["nonapprox"]["reason"]) == (None, "no_pairs")
    assert {row["reason"] for row in scale(losses(1))} == {"one_pair"}


def test_each_point_of_the_other_axes_has_its_rows(scale, tmp_path):
    with made_up(tmp_path) as database:
        for seeds, rate in ((3, 0.001), (4, 0.01)):
            add_ladder(database, losses(seeds), axes={"train.lr": rate})
    rows = scale(None)
    points = [(row["grid"], row["n"]) for row in rows]
    assert points == [({"train.lr": 0.001}, 3)] * 3 + [({"train.lr": 0.01}, 4)] * 3
    assert min(row["p_adjusted"] for row in rows) == pytest.approx(6 * min(r["p"] for r in rows))
    assert len(scale(None, "--only", "train.lr=0.01")) == 3
    assert [row["grid"] for row in scale(None, "--against", "train.lr=0.01")] == [points[0][0]] * 4


def test_a_probes_trend_is_by_the_sign_flip_test(scale):
    for seeds, outcome in ((5, ("unresolved", "too_few_seeds")), (7, ("improves", None))):
        row = scale(losses(seeds), "--metric", "mqar.acc", metric="mqar.acc")[0]
        assert (row["p"], row["trend"], row["reason"]) == (2 ** (1 - seeds), *outcome)
        interval = stats.ttest_1samp(slopes(losses(seeds), "mlp"), 0).confidence_interval()
        assert (row["slope_ci_low"], row["slope_ci_high"]) == pytest.approx(tuple(interval))


def test_every_format_has_the_rows(scale):
    rows = scale(losses(5), names={"nonapprox": HOSTILE})
    read = list(csv.DictReader(io.StringIO(scale(None, form="csv"))))
    assert [float(row["slope"]) for row in read] == [row["slope"] for row in rows]
    assert rows[2]["arm"] == HOSTILE
    for form in ("table", "markdown", "latex"):
        text = scale(None, form=form)
        assert "worsens" in text
        assert "rung 4: model.hidden=128" in text
        assert "\x1b" not in text


def test_a_question_without_an_answer_is_refused(ablate, tmp_path):
    with made_up(tmp_path) as database:
        add_ladder(database, losses(2))
        database.cell("flat", "standard", "uniform", [3.0, 3.1])
    for options, cause in (
        (("flat",), "sweep flat has no ladder"),
        (("s", "--against", "model.hidden=32"), "name an arm with --against"),
        (("s", "--margin", "0.1"), "leave out --margin"),
    ):
        done = ablate("results", *options, "--dir", tmp_path, "--layout", "scale", check=False)
        assert (done.returncode, cause in done.stderr) == (2, True)


def test_only_keeps_the_rungs_that_set_the_value(ablate, tmp_path):
    rungs = [{"model.hidden": 32}, *({"model.hidden": w, "model.layers": 8} for w in (64, 96))]
    with made_up(tmp_path) as database:
        for rung in rungs:
            labels = {"rung": json.dumps(rung)}
            database.cell("s", "standard", "uniform", [3.0, 3.1], grid=rung, labels=labels)
    done = ablate("results", "s", "--dir", tmp_path, "--only", "model.layers=8", "--format", "json")
    assert [row["grid"] for row in json.loads(done.stdout)] == rungs[1:]


@pytest.mark.parametrize(
    ("curve", "ratios"),
    [((3.0, 2.8, 2.7), [None, 1, 1]), ((3.0, 2.8, 2.8), [None] * 3), ((3.0, 2.8, 2.9), [None] * 3)],
)
def test_an_equal_arm_needs_the_same_compute_or_gets_no_figure(scale, curve, ratios):
    rungs = {width: [loss] * 2 for width, loss in zip(FLOPS, curve, strict=False)}
    row = scale({"standard": rungs, "approx": rungs})[0]
    assert [rung["compute_ratio"] for rung in row["rungs"]] == pytest.approx(ratios)


@pytest.mark.parametrize("key", ["data.pairs", "model.context", "train.steps"])
def test_rungs_that_are_other_tasks_give_no_compute_to_match(scale, tmp_path, key):
    with made_up(tmp_path) as database:
        for size in (2, 4, 8):
            labels = {"rung": json.dumps({key: size}), "probe": "mqar", "point": str(size)}
            for variant, gap in (("standard", 0), ("mlp", 0.1)):
                metrics = {"mqar.acc": size / 10 - gap, "train_flops": 10.0**size}
                database.run("s", variant, "uniform", 0, metrics, grid={key: size}, labels=labels)
    is_one_task = key == "train.steps"
    assert (scale(None)[0]["compute_ratio"] is not None) == is_one_task
    assert ("the rungs change the probe too" not in scale(None, form="table")) == is_one_task


def test_a_note_names_a_rung_by_one_of_its_keys(scale):
    values = losses(2)
    values["mlp"][32] = [None, None]  # Its FLOPs are not known yet.
    text = " ".join(scale(values, form="table").split())
    assert "for mlp uniform model.hidden=64, -20" in text
