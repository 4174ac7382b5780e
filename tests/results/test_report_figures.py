"""The report's axes and widths, and its figures for probes, ladders and searches."""

import json
import math
import re

import pytest
from selenium.webdriver.support.select import Select

from support.made_up import HOSTILE, made_up
from support.page import CROWDED_LABELS, click, select, texts
from support.scripted import use_engine

# Each mark's tooltip, and where it is drawn.
PLACES = """
    return [...document.querySelectorAll(`#${arguments[0]} [data-cell]`)].map((mark) => {
      const box = (mark.querySelector("path") ?? mark).getBoundingClientRect();
      return [mark.firstChild.textContent, box.x + box.width / 2, box.y + box.height / 2];
    });
"""


def places(browser, section):
    return browser.execute_script(PLACES, section)


def assert_well_drawn(browser):
    assert browser.execute_script(CROWDED_LABELS) == []
    page = select(browser, "main")[0].get_attribute("innerHTML")
    assert not re.search("NaN|undefined|Infinity", page)


@pytest.fixture(scope="module")
def noisy(tmp_path_factory):
    """Intervals that reach far beyond what their metrics can be, and texts that are long."""
    folder = tmp_path_factory.mktemp("noisy")
    with made_up(folder) as database:
        for hidden in (64, 128):
            grid = {"model.hidden": hidden, "data.text": "corpora/" + "long" * 50}
            for variant in ("standard", "mlp", "a_variant_with_a_long_name" * 2):
                own = {"grid": grid, "layers": 24, "extra_parameters": 10**5 * len(variant)}
                for seed in range(2):
                    size = (100_000 + 80_000 * seed) * (1 + len(variant) / 9)
                    scores = {"w.word_perplexity": size, "p.acc": 0.5 + 0.4 * seed}
                    scores |= {"val_loss": 3 + seed, "cache_bytes": 0}
                    database.run("s", variant, "bilateral", seed, scores, **own)
                database.run("s", variant, "bilateral", 2, {}, state="queued", **own)
                lost = {"val_loss": math.nan}
                database.run("s", variant, "bilateral", 3, lost, state="diverged", **own)
    return folder


def test_no_axis_goes_beyond_what_its_metric_can_be(show, browser, noisy):
    show("s", "--metric", "w.word_perplexity", folder=noisy)
    assert any("[−" in text for text in texts(browser, "#size title")), "an interval does"
    for figure in ("size", "cost"):
        ticks = texts(browser, f"#{figure} text")
        assert "0" in ticks
        assert not any(tick.startswith("−") for tick in ticks)
    Select(select(browser, "#page-metric")[0]).select_by_visible_text("p.acc")
    ticks = [float(tick) for tick in texts(browser, "#size text[text-anchor=end]")]
    assert (min(ticks), max(ticks)) == (0, 1)


def test_the_size_plot_has_the_chosen_metric(show, browser, noisy):
    show("s", folder=noisy)
    for metric in ("val_loss", "p.acc", "w.word_perplexity"):
        Select(select(browser, "#page-metric")[0]).select_by_visible_text(metric)
        assert {text.split()[-4] for text, *_ in places(browser, "size")} == {metric}


def test_every_verdict_is_in_view_in_a_window_of_1200_pixels(show, browser, noisy):
    hidden = """return ["verdicts", "forest"].map((id) => {
        const frame = document.querySelector(`#${id} .scroll`);
        return frame.scrollWidth - frame.clientWidth; })"""
    size = browser.get_window_size()
    browser.set_window_size(1200, 900)
    try:
        show("s", "--metric", "w.word_perplexity", folder=noisy)
        assert browser.execute_script(hidden) == [0, 0]
        show(HOSTILE)
        assert browser.execute_script(hidden) == [0, 0]
    finally:
        browser.set_window_size(**size)


def test_skip_rows_are_shown_on_request(show, browser):
    show("hybrids")
    assert "skip" not in texts(browser, "#tasks figure")[0]
    Select(select(browser, "#tasks-skip")[0]).select_by_visible_text("shown")
    assert "skip even" in texts(browser, "#tasks td")


RECALL = """
    run = spec["run"]
    model, pairs = run["model"], run["probe"]["answers"]
    attends = "standard" in model["layer_mixers"]
    accuracy = 1 if attends else (run["seed"] + 1) / (2 * pairs)
    begin()
    finish(cache_bytes=attends * 8 * model["hidden"], **{"mqar.acc": accuracy})
"""


def test_a_probe_shows_accuracy_against_difficulty_and_state(lab, show, browser):
    use_engine(lab, RECALL)
    data = {"probe": "mqar", "vocabulary": 64, "text": None, "tokenizer": None}
    grid = {"data.pairs": [2, 4], "model.hidden": [16, 32]}
    lab.ablate("run", lab.sweep(data=data, grid=grid, placements=["uniform"], seeds=2))
    show("tiny", folder=lab.path / "ablate-runs")

    labels = set(texts(browser, "#difficulty text"))
    assert {"model.hidden=16", "model.hidden=32", "pairs to recall (log scale)"} < labels
    easy, hard = [mark for mark in places(browser, "difficulty") if "mlp" in mark[0]][:2]
    assert easy[0] == "mlp uniform: mqar.acc 0.3750 of 0.25, 0.50"
    assert hard[0].startswith("mlp uniform: mqar.acc 0.1875")
    assert easy[1] < hard[1]
    assert easy[2] < hard[2]
    assert len(select(browser, "#difficulty circle")) == 16, "a dot for each run"

    assert {"data.pairs=2", "data.pairs=4", "0", "128", "256"} < set(texts(browser, "#state text"))
    without, _, small, large = places(browser, "state")[:4]
    assert without[0].startswith("mlp")
    assert without[1] < small[1] < large[1]
    assert "sign-flip test" in texts(browser, "#verdicts figcaption")[0]
    assert select(browser, "#context, #indicators, #ladder, #search") == []
    assert_well_drawn(browser)


LADDER = """
    run = spec["run"]
    hidden, mixers = run["model"]["hidden"], run["model"]["layer_mixers"]
    gap = ("mlp" in mixers) * hidden / 100 - ("approx" in mixers) * 0.05
    begin()
    finish(val_loss=3 + 16 / hidden + gap * (1 + run["seed"] / 100))
"""


def test_a_ladder_shows_each_difference_against_compute(lab, show, browser):
    use_engine(lab, LADDER)
    ladder = [{"model.hidden": size, "train.steps": size} for size in (16, 32, 64)]
    arms = {"variants": ["mlp", "approx"], "train": {"steps": None}, "model": {"hidden": None}}
    lab.ablate("run", lab.sweep(ladder=ladder, seeds=2, **arms))
    show("tiny", folder=lab.path / "ablate-runs")
    scale = ("results", "tiny", "--layout", "scale", "--format")
    rows = json.loads(lab.ablate(*scale, "json").stdout)

    marks = [mark for mark in places(browser, "ladder") if mark[0].startswith("mlp")]
    assert [float(text.split()[3]) for text, *_ in marks] == pytest.approx([0.1608, 0.3216, 0.6432])
    low, middle, high = (math.log(rung["baseline_flops"]) for rung in rows[0]["rungs"])
    left, between, right = (x for _, x, _ in marks)
    share = (between - left) / (right - left)
    assert share == pytest.approx((middle - low) / (high - low), abs=0.005)
    assert texts(browser, "#ladder td:nth-child(7)")[0] == rows[0]["trend"] == "worsens"
    assert len(select(browser, "#size clipPath")) == 1, "a rung's keys move together"
    assert_well_drawn(browser)

    assert json.loads(lab.ablate(*scale, "json", "--arm", "approx").stdout) == rows[1:]
    table = lab.ablate(*scale, "latex", "--arm", "mlp", "--name", "mlp=Ours").stdout
    assert "Ours &" in table
    assert "approx" not in table
    assert "Holm-adjusted over 2 arms" in table


SEARCH = """
    run = spec["run"]
    harms = zip((0.001, 0.5, 0.002, 0.25), run["model"]["layer_mixers"])
    begin()
    train(1, steps)
    finish(val_loss=3 + run["seed"] % 7 / 10 + sum(harm for harm, mixer in harms if mixer == "mlp"))
"""


def test_a_search_shows_its_layers_and_its_trials(lab, show, browser):
    use_engine(lab, SEARCH)
    search = {"variant": "mlp", "margin": 0.02}
    lab.ablate("run", lab.sweep(search=search, model={"layers": 4}, seeds=2))
    show("tiny", folder=lab.path / "ablate-runs")

    bars = [text.split() for text, *_ in places(browser, "layers")]
    assert [bar[3] for bar in bars] == ["replaced", "kept", "replaced", "kept"]
    assert [float(bar[2][:-1]) for bar in bars[1::2]] == pytest.approx([0.5, 0.25], abs=0.01)
    marks = {text: x for text, x, _ in places(browser, "search")}
    assert marks[".S.S: +0.0030, found"] < marks["SSSS: 0.0000"]
    assert any(text.startswith("mlp search: val_loss +0.0030") for text in marks)
    # It has found mlp/even, and so shares that arm's runs.
    assert {"mlp even", "mlp search"} < set(texts(browser, "#loss title"))
    assert_well_drawn(browser)

    click(browser, "#search [data-cell]")
    shown = set(texts(browser, "dialog code"))
    assert set(lab.column("SELECT run FROM runs WHERE arm = 'mlp/search'")) < shown


def test_a_search_that_has_not_begun_says_so(lab, show, browser):
    lab.server()
    lab.remote("submit", lab.sweep(search={"variant": "mlp", "margin": 0.02}))
    show("tiny", folder=lab.path / "ablate-runs")
    assert "has not ended" in texts(browser, "#layers .absent")[0]
    assert "No trial has ended" in texts(browser, "#search .absent")[0]
    click(browser, "#verdicts tr:last-child[data-cell]")
    assert "mlp search" in texts(browser, "dialog h3")
    assert_well_drawn(browser)
