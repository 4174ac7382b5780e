"""The layouts and formats of `ablate results`."""

import csv
import io
import json
import re
import shutil
import subprocess

import pytest

from support.made_up import HOSTILE

LAYOUTS = ["list", "grid", "paper"]


@pytest.fixture
def printed(ablate, studies):
    def text(sweep, layout="list", form="table", *options):
        words = ("--dir", studies, "--layout", layout, "--format", form, *options)
        return ablate("results", sweep, *words).stdout

    return text


@pytest.mark.parametrize("metric", ["val_loss", "wikitext.word_perplexity_skip", "cache_bytes"])
def test_sixty_cells_of_a_deep_model_fit_a_terminal(printed, metric):
    text = printed("sixty", "list", "table", "--metric", metric)
    assert max(map(len, text.splitlines())) <= 100
    assert re.search(r"^static_emb_qk +bilateral +1 +1 +1 .*unresolved: diverged$", text, re.M)
    assert "S......................S  bilateral" in text


def test_the_grid_has_a_row_for_each_variant(printed):
    cells = json.loads(printed("hybrids", "list", "json"))
    rows = {row["variant"]: row for row in json.loads(printed("hybrids", "grid", "json"))}
    assert list(rows) == ["standard", "mlp", "approx", "nonapprox"]
    for cell in cells:
        row, name = rows[cell["variant"]], cell["placement"]
        assert row[name] == cell["mean"]
        assert all(row[f"{name}_{part}"] == cell[part] for part in ("n", "diverged", "verdict"))
    uniform, even = (f"{rows['nonapprox'][name]:.4f}" for name in ("uniform", "even"))
    assert re.search(rf"^nonapprox +{uniform} w +{even} !\*$", printed("hybrids", "grid"), re.M)


def test_the_papers_table_has_its_blocks_and_reference_rows(printed):
    rows = {(r["block"], r["variant"]): r for r in json.loads(printed("hybrids", "paper", "json"))}
    blocks = ("uniform", "hybrid even", "skip even")
    assert list(rows) == [
        *((None, name) for name in ("chance", "majority", "standard")),
        *((block, name) for block in blocks for name in ("mlp", "approx", "nonapprox")),
    ]
    assert rows[None, "chance"]["average.acc"] == pytest.approx(2.75 / 7)
    assert rows[None, "majority"]["sciq.acc"] == pytest.approx(0.27)
    for block, metric in (("hybrid even", "piqa.acc"), ("skip even", "piqa.acc_skip")):
        cell = json.loads(printed("hybrids", "list", "json", "--metric", metric))[2]
        assert rows[block, "mlp"]["piqa.acc"] == cell["mean"]
        assert rows[block, "mlp"]["piqa.acc_verdict"] == cell["verdict"]
    assert rows["skip even", "nonapprox"]["piqa.acc_diverged"] == 1
    assert re.search(r"chance +25\.0 +50\.0 .* 39\.3\n", printed("hybrids", "paper"))


def test_a_variants_options_share_the_baseline_and_show_their_parameters(printed):
    rows = json.loads(printed("own", "list", "json"))
    assert [row["verdict"] for row in rows] == ["baseline", "worse", "worse", "worse"]
    assert [row["parameters"] - row["baseline_parameters"] for row in rows] == [0, 8192, 0, -256]
    text = printed("own")
    assert max(map(len, text.splitlines())) <= 100
    assert re.search(r"^sliding \(window=null\) +even", text, re.M)
    for layout in LAYOUTS:
        text = printed("own", layout, "markdown")
        assert re.findall(r"[+-][\d.]+%", text) == ["+3.1%"], "mlp's is a rounding remainder"
        assert re.search(r"sliding \(window=16\).*\+3.1%|\+3.1% for sliding \(window=16\)", text)


@pytest.mark.parametrize("layout", LAYOUTS)
def test_every_table_names_its_method(printed, layout):
    for sweep, method in (("own", "group_sequential_t_holm"), ("hybrids", "paired_t_holm")):
        assert {row["method"] for row in json.loads(printed(sweep, layout, "json"))} == {method}
        for form in ("table", "markdown", "latex"):
            text = " ".join(printed(sweep, layout, form).split())
            assert "paired t test" in text
            assert ("group-sequential" in text) == ("seeds: 3 to 12" in text) == (sweep == "own")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--metric", "piqa.ac"], "did you mean 'piqa.acc'?"),
        (["--metric", "mmlu.acc"], "eval.tasks"),
        (["--layout", "gird"], "did you mean 'grid'?"),
        (["--layout", "paper", "--margin", "1"], "leave out --metric and --margin"),
        (["--arm", "mpl/even"], "did you mean 'mlp/even'?"),
        (["--name", "mpl/even=MLP"], "did you mean 'mlp/even'?"),
        (["--name", "mlp"], "takes ARM=TEXT"),
        (["--name", "mlp= "], "has no text"),
        (["--name", "mlp=approx"], "would have the same name"),
        (["--name", "mlp/even=A", "--name", "approx/uniform=A"], "would have the same name"),
        (["--name", "mlp=MLP", "--format", "csv"], "JSON and CSV keep"),
        (["--layout", "paper", "--name", "cache_bytes=Cache"], "unknown column"),
        (["--label", "tab:a"], "needs --format latex"),
        (["--label", "a}\\input{b", "--format", "latex"], "a label takes letters"),
        (["--skip"], "needs --layout paper"),
        (["--margin=-1"], "--margin takes a number"),
        (["--margin", "nan"], "--margin takes a number"),
    ],
)
def test_a_mistake_is_explained(ablate, studies, options, message):
    result = ablate("results", "hybrids", "--dir", studies, *options, check=False)
    assert (result.returncode, result.stdout) == (2, "")
    assert message in result.stderr


@pytest.mark.parametrize("layout", LAYOUTS)
def test_hostile_names_stay_text(printed, layout):
    for form in ("table", "json", "csv", "markdown", "latex"):
        assert not re.search("[\x1b\u202e]", printed(HOSTILE, layout, form))
    assert HOSTILE in [row["variant"] for row in json.loads(printed(HOSTILE, layout, "json"))]
    fields = [
        field for row in csv.reader(io.StringIO(printed(HOSTILE, layout, "csv"))) for field in row
    ]
    assert any(field.startswith("'=1+1") for field in fields)
    assert not any(field.startswith("=") for field in fields)

    # Without its escapes and layer maps, the Markdown has no markup but its own.
    markdown = re.sub(r"\\.|`[S.]+`|\*\*|(?<=\w)_(?=\w)", "", printed(HOSTILE, layout, "markdown"))
    assert not re.search(r"[<>\[\]*_`&$~]", markdown)
    assert len({line.count("|") for line in markdown.splitlines() if line.startswith("|")}) == 1


def compile_latex(folder, source):
    if not shutil.which("pdflatex"):
        pytest.skip("pdflatex is not installed")
    (folder / "main.tex").write_text(source)
    command = ["pdflatex", "-interaction=nonstopmode", "-halt-on-error", "-no-shell-escape", "main"]
    result = subprocess.run(command, cwd=folder, capture_output=True, text=True, errors="replace")
    assert result.returncode == 0, result.stdout
    assert "Output written on main.pdf" in result.stdout
    log = (folder / "main.log").read_text(errors="replace")
    assert "Missing character" not in log
    assert "Float too large" not in log
    return log


def test_skip_rows_are_shown_on_request(printed):
    for form in ("table", "markdown", "latex"):
        assert not re.search(r"\bskip\b", printed("hybrids", "paper", form))
        text = printed("hybrids", "paper", form, "--skip")
        assert "skip even" in text
        assert "skip: the hybrid" in text


def test_a_papers_table_has_the_intervals_of_the_list(printed):
    accuracy = json.loads(printed("hybrids", "list", "json", "--metric", "piqa.acc"))[1]
    mean, spread = 100 * accuracy["mean"], 100 * (accuracy["ci_high"] - accuracy["mean"])
    assert rf"{mean:.1f}\,$\pm$\,{spread:.1f}" in printed("hybrids", "paper", "latex")
    assert f"{mean:.1f} ±{spread:.1f}" in printed("hybrids", "paper", "markdown")
    loss = json.loads(printed("hybrids", "list", "json"))[1]
    spread = loss["ci_high"] - loss["mean"]
    assert rf"{loss['mean']:.4f}\,$\pm$\,{spread:.4f}" in printed("hybrids", "grid", "latex")


@pytest.mark.parametrize("layout", LAYOUTS)
def test_latex_has_the_facts_and_no_advice(printed, layout):
    assert re.search(r"unresolved: ~\d+ seeds", printed("sixty"))
    for sweep in ("sixty", "own"):
        text = printed(sweep, layout, "latex")
        assert not re.search(r"textasciitilde|-\{\}-|ablate [a-z]|eval\.tasks|settle|layout", text)
        assert "held equal" in text
    assert "not finished" in printed("sixty", layout, "latex")


def test_a_choice_of_arms_changes_no_verdict(printed):
    rows = json.loads(printed("sixty", "list", "json"))
    choice = ("--arm", "approx/top", "--arm", "mlp")
    wanted = [r for r in rows if r["arm"] in ("baseline", "approx/top") or r["variant"] == "mlp"]
    assert json.loads(printed("sixty", "list", "json", *choice)) == wanted
    assert len(wanted) == 12
    for layout in LAYOUTS:
        text = printed("sixty", layout, "latex", *choice)
        assert "nonapprox" not in text
        assert "also covers 48 cells that are not shown" in text
    assert "Holm-adjusted over 59 cells" in printed("sixty", "list", "latex", *choice)


@pytest.mark.parametrize("layout", LAYOUTS)
def test_display_names_stand_for_the_arms_everywhere(printed, layout):
    names = ("--name", "baseline=Transformer", "--name", "mlp=Gated & 100% = x")
    names += ("--name", "approx/even=Ours")
    text = printed("hybrids", layout, "latex", *names, "--against", "approx/even")
    assert r"Gated \& 100\% = x" in text
    assert "Transformer" in text
    assert "against Ours" in text
    assert not re.search(r"mlp|approx/even|standard &", text)


def test_a_papers_table_takes_a_label_and_headings(printed, tmp_path):
    options = ("--label", "tab:main_2", "--name", "val_loss=Loss", "--name", f"mlp={HOSTILE}")
    text = printed("sixty", "paper", "latex", *options)
    assert "& Loss \\\\" in text
    assert text.count(r"\begin{table}") > text.count(r"\label{") == 1
    compile_latex(tmp_path, text)
    assert r"\newlabel{tab:main_2}{{1}" in (tmp_path / "main.aux").read_text()


@pytest.mark.parametrize("layout", LAYOUTS)
def test_latex_compiles_as_it_is_and_fits_its_page(printed, tmp_path, layout):
    assert "Overfull" not in compile_latex(tmp_path, printed("sixty", layout, "latex"))


def test_latex_with_hostile_names_compiles_within_a_paper(printed, tmp_path):
    for layout in LAYOUTS:
        text = printed(HOSTILE, layout, "latex")
        assert text.isascii()
        assert r"na\"{i}ve \L{}\'{o}d\'{z}" in text
        assert "U+65E5" in text
        (tmp_path / f"{layout}.tex").write_text(text)
    inputs = "".join(rf"\input{{{layout}}}" for layout in LAYOUTS)
    start = r"\documentclass{article}\usepackage{booktabs}\begin{document}"
    source = start + inputs + r"\typeout{THE PAPER GOES ON}\end{document}"
    assert "THE PAPER GOES ON" in compile_latex(tmp_path, source)
