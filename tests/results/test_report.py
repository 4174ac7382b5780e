"""The report's file, and the page in a real browser."""

import itertools
import json
import math
import random
import re
import xml.etree.ElementTree as ElementTree

import pytest
from selenium.webdriver.support.select import Select

from support.lab import until
from support.made_up import HOSTILE, KEEPS_STANDARD, layer_indicators, made_up
from support.page import CROWDED_LABELS, click, content_of, select, texts
from support.scripted import QUICK, use_engine

FIGURES = ["forest", "heat-map", "loss", "cost", "context", "size", "indicators", "radar", "scores"]
SVG = "{http://www.w3.org/2000/svg}"


def test_sixty_cells_stay_readable_and_agree_with_results(ablate, show, browser, studies):
    show("sixty", "--margin", 0.03)
    for metric, margin in (("val_loss", 0.03), ("wikitext.word_perplexity", 0)):
        Select(select(browser, "#page-metric")[0]).select_by_visible_text(metric)
        options = ("--metric", metric, "--margin", margin, "--format", "json")
        rows = json.loads(ablate("results", "sixty", "--dir", studies, *options).stdout)
        verdicts = [text.split(":")[0] for text in texts(browser, "#verdicts .verdict")]
        assert verdicts == [row["verdict"] for row in rows]
        means = [float(text) for text in texts(browser, "#verdicts td:nth-child(5)")]
        assert means == pytest.approx([row["mean"] for row in rows], rel=1e-4)
        for figure in ("forest", "heat-map"):
            assert len(select(browser, f"#{figure} [data-cell]")) == 60
        assert browser.execute_script(CROWDED_LABELS) == []
    assert texts(browser, "#verdicts .lost") == ["1 diverged, 1 missing"]
    assert "static_emb_qk bilateral: a diverged seed" in texts(browser, "#loss title")
    assert not re.search(
        "NaN|undefined|Infinity", select(browser, "main")[0].get_attribute("innerHTML")
    )


def test_a_number_leads_to_its_runs(ablate, show, browser, studies):
    show("hybrids", "--metric", "piqa.acc_skip")
    click(browser, "#heat-map [data-cell]")
    (text,) = texts(browser, "dialog")
    sql = """SELECT run, value, evaluation FROM results WHERE sweep = 'hybrids' AND (
        (variant, metric) IN (VALUES ('mlp', 'piqa.acc_skip'), ('standard', 'piqa.acc')))"""
    rows = json.loads(ablate("query", sql, "--dir", studies, "--format", "json").stdout)
    assert len(rows) == 6
    for row in rows:
        assert all(part in text for part in (row["run"], row["evaluation"], f"{row['value']:.7g}"))
    assert all(part in text for part in ("Made-up CPU on node-1", "ablate 0.0.7, LibTorch 2.9.8"))


def test_adaptive_seeds_and_a_python_variant_show_for_what_they_are(show, browser, tmp_path):
    show("own")
    assert texts(browser, "#verdicts .verdict") == ["baseline", "worse", "worse", "worse"]
    assert texts(browser, "#verdicts .excess") == ["+3.1% parameters"]
    assert "group-sequential paired t test" in texts(browser, "#verdicts")[0]
    page = (tmp_path / "report.html").read_text()
    assert content_of(page)["metrics"][0]["margin"] == 0.02


def test_hostile_names_stay_text_in_the_page_and_in_saved_figures(show, browser, tmp_path):
    show(HOSTILE)
    saved = tmp_path / "saved"
    behaviour = {"behavior": "allow", "downloadPath": str(saved)}
    browser.execute_cdp_cmd("Browser.setDownloadBehavior", behaviour)
    Select(select(browser, "#page-point")[0]).select_by_index(1)
    Select(select(browser, "#radar-layer")[0]).select_by_visible_text("3")
    for figure in FIGURES:
        click(browser, f"#{figure} .save")
        (file,) = until(lambda: list(saved.glob("*.svg")))
        root = ElementTree.parse(file).getroot()
        file.unlink()
        assert root.tag == f"{SVG}svg"
        assert {"viewBox", "width", "height", "font-family"} <= root.attrib.keys()
        assert all(node.tag.startswith(SVG) and "class" not in node.attrib for node in root.iter())
        assert any("<img src=x" in node.text for node in root.iter(f"{SVG}title"))
    click(browser, "#forest [data-cell]")
    shown = HOSTILE.replace("\x1b", r"\x1b").replace("\u202e", r"\u202e").replace("\uffff", "?")
    assert texts(browser, "h1") == [shown]
    assert f"on {shown}" in texts(browser, "dialog")[0]
    assert select(browser, "img, body script") == []


@pytest.mark.parametrize("values", [[None], [float("nan")], [3.0]])
def test_a_figure_without_data_says_how_to_get_it(show, browser, tmp_path, values):
    with made_up(tmp_path / "runs") as database:
        database.cell("s", "mlp", "even", values)
    show("s", folder=tmp_path / "runs")
    assert len(select(browser, "#verdicts .verdict")) == 1
    remedies = {"forest": "baseline", "context": "contexts", "size": "grid", "radar": "eval"}
    for figure, word in remedies.items():
        assert word in texts(browser, f"#{figure} .absent")[0]


RATES = (0.001, 0.003, 0.01, 0.03)
ARMS = {  # The variant, the placement, the best rate, and the loss there.
    "baseline": ("standard", "uniform", 0.003, 3.0),
    "mlp/even": ("mlp", "even", 0.01, 3.2),
    "nope": ("standard", "uniform", 0.003, 3.1),
    HOSTILE: ("approx", "top", 0.03, 2.9),
}


@pytest.fixture(scope="module")
def arms(tmp_path_factory):
    """In the sweep `tuned`, `nope` diverges at the highest rate. `sizes` has a grid."""
    folder = tmp_path_factory.mktemp("arms")
    with made_up(folder) as database:

        def add(sweep, arm, seed, loss, **options):
            variant, placement, *_ = ARMS[arm]
            metrics = {"val_loss": loss, "tokens_per_second": 9000 * loss, "cache_bytes": 4096}
            curve = [loss + 9 / step for step in range(1, 101)]
            layers = layer_indicators(variant, KEEPS_STANDARD[placement], 4, random.Random(seed))
            options |= {"steps": 100, "losses": curve, "indicators": list(layers), "arm": arm}
            options["validation"] = {step: curve[step - 1] + 0.1 for step in (25, 50, 100)}
            if math.isnan(loss):
                options |= {"state": "diverged", "losses": [], "validation": {}, "indicators": []}
            database.run(sweep, variant, placement, seed, metrics, **options)

        tuning = {"key": "train.lr", "values": RATES, "first": 0, "last": 3, "metric": "val_loss"}
        database.design("tuned", tuning=tuning)
        for arm, (*_, best, least) in ARMS.items():
            for rate, seed in itertools.product(RATES, (100, 101)):
                loss = least + math.log(rate / best) ** 2 / 20 + (seed - 100) / 50
                loss = math.nan if (arm, rate) == ("nope", 0.03) else loss
                add("tuned", arm, seed, loss, stage="tune", tuned={"train.lr": rate})
            for seed in range(3):
                loss = least + seed * least / 100
                add("tuned", arm, seed, loss, tuned={"train.lr": best})
                for hidden in (64, 128):
                    add("sizes", arm, seed, loss * 4 / hidden**0.3, grid={"model.hidden": hidden})
    return folder


def test_each_arms_tuning_shows_its_choice_and_its_trials(show, browser, arms):
    show("tuned", folder=arms)
    assert texts(browser, "#verdicts td:nth-child(4)") == ["0.003", "0.01", "0.003", "0.03"]
    marks = texts(browser, "#tuning title")
    assert "mlp even, train.lr=0.01: 3.2100, chosen" in marks
    assert "nope, train.lr=0.03: diverged" in marks
    # The baseline is in both panels.
    assert sum(mark.endswith("chosen") for mark in marks) == len(ARMS) + 1
    assert len(select(browser, "#tuning circle")) == len(ARMS) + 1
    plain_start = HOSTILE.partition("\x1b")[0]
    assert f"may lie beyond it: {plain_start}" in texts(browser, "#tuning figcaption")[0]
    assert browser.execute_script(CROWDED_LABELS) == []
    click(browser, "#verdicts [data-cell]")
    assert texts(browser, "dialog")[0].count("(trial)") == 2 * len(RATES)


def test_validation_curves_are_those_of_the_runs_for_verdicts(show, browser, arms, tmp_path):
    show("tuned", folder=arms)
    baseline = content_of((tmp_path / "report.html").read_text())["cells"][0]
    expected = [[at, *(3.1 + 9 / at + d for d in (0.03, 0, 0.06))] for at in (25, 50, 100)]
    assert baseline["validation"] == [pytest.approx(point) for point in expected]
    assert {"standard", "mlp even", "nope"} < set(texts(browser, "#validation title"))
    show("sixty")
    assert "eval_every" in texts(browser, "#validation .absent")[0]
    assert "tune:" in texts(browser, "#tuning .absent")[0]


@pytest.mark.parametrize(
    ("against", "name", "drawn"),
    [
        ("nope", "nope", "nope (reference)"),
        ("mlp", "mlp/even", "mlp even (reference)"),
        ("model.hidden=64", "the same arm at model.hidden=64", "mlp even (reference)"),
    ],
)
def test_every_figure_has_the_chosen_reference(ablate, show, browser, arms, against, name, drawn):
    show("sizes", "--against", against, folder=arms)
    options = ("--dir", arms, "--against", against, "--format", "json")
    rows = json.loads(ablate("results", "sizes", *options).stdout)
    verdicts = [text.split(":")[0] for text in texts(browser, "#verdicts .verdict")]
    assert verdicts == [row["verdict"] for row in rows]
    assert texts(browser, "#forest h2") == [f"Differences from {name}"]
    judged = sum(row["verdict"] != "baseline" for row in rows)
    assert len(select(browser, "#forest [data-cell]")) == judged
    for figure in ("loss", "validation", "cost", "size", "indicators", "scores"):
        assert any(text.startswith(drawn) for text in texts(browser, f"#{figure} title")), figure
    for figure in ("heat-map", "loss", "validation", "cost", "size", "radar", "scores"):
        assert name in texts(browser, f"#{figure} figcaption")[0], figure
    assert browser.execute_script(CROWDED_LABELS) == []
    click(browser, "#forest [data-cell]")
    assert "(reference)" in texts(browser, "dialog h3")[1]
    assert select(browser, "img, body script") == []


def test_a_long_curve_is_thinned_to_the_means_of_its_stretches(ablate, tmp_path):
    steps = 300_000  # More than one query reads.
    with made_up(tmp_path) as database:
        for seed, done in enumerate((steps, 5000)):
            losses = (step / 1000 + seed for step in range(1, done + 1))
            database.run("s", "mlp", "even", seed, {}, state="running", steps=steps, losses=losses)
    (cell,) = content_of(ablate("report", "s", "--dir", tmp_path, "-o", "-").stdout)["cells"]
    assert len(cell["loss"]) == 150
    for index, (step, *band) in enumerate(cell["loss"]):
        spread = 1 if index < 2 else 0  # Seed 1 is half way through the third stretch.
        assert step == 2000 * index + 1000.5
        assert band == pytest.approx([step / 1000 + part * spread for part in (0.5, 0, 1)], 1e-4)


def test_a_coordinator_gives_the_same_report_as_its_folder(lab):
    use_engine(lab, QUICK)
    lab.ablate("run", lab.sweep(seeds=2))
    lab.server()
    local = content_of(lab.ablate("report", "tiny", "-o", "-").stdout)
    remote = content_of(lab.remote("report", "tiny", "-o", "-").stdout)
    assert local | {"written": ""} == remote | {"written": ""}
    assert [len(cell["loss"]) for cell in local["cells"]] == [20, 20]


@pytest.mark.parametrize(
    ("file", "message"),
    [("sweep.yaml", "only a .html file"), ("no/a.html", "does not exist"), (".", "not a file")],
)
def test_a_slip_in_the_files_name_loses_nothing(ablate, studies, tmp_path, file, message):
    (tmp_path / "sweep.yaml").write_text("mine")
    result = ablate("report", "hybrids", "--dir", studies, "-o", file, cwd=tmp_path, check=False)
    assert result.returncode == 2
    assert message in result.stderr
    assert [each.read_text() for each in tmp_path.iterdir()] == ["mine"]


@pytest.mark.parametrize("file", ["fig.pdf", "fig.PNG", "table.tex", "r.json", "r.html.gz"])
def test_a_name_that_promises_another_format_is_refused(ablate, studies, tmp_path, file):
    result = ablate("report", "hybrids", "--dir", studies, "-o", tmp_path / file, check=False)
    assert result.returncode == 2
    assert "only a .html file" in result.stderr
    assert not list(tmp_path.iterdir())


def test_only_an_earlier_report_or_an_empty_file_is_replaced(ablate, studies, tmp_path):
    def report(sweep, file):
        return ablate("report", sweep, "--dir", studies, "-o", tmp_path / file, check=False)

    page = "<!doctype html>\n<title>My home page</title>\n"
    (tmp_path / "index.html").write_text(page)
    assert "not a report that ablate wrote" in report("hybrids", "index.html").stderr
    assert (tmp_path / "index.html").read_text() == page

    (tmp_path / "tmp.x7Qa").touch()
    (tmp_path / "latest.html").symlink_to("tmp.x7Qa")
    assert report("hybrids", "tmp.x7Qa").returncode == 0
    first = (tmp_path / "tmp.x7Qa").read_text()
    assert report("own", "latest.html").returncode == 0
    assert (tmp_path / "latest.html").is_symlink()
    assert content_of((tmp_path / "tmp.x7Qa").read_text()) != content_of(first)
