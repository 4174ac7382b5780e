"""The files and commands of docs/tutorial.md, taken from the page and run at a small size."""

import json
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
PAGE = (ROOT / "docs/tutorial.md").read_text()
FILES = dict(re.findall(r"Save\sthis\sas\s`(\S+)`:\n\n```\w+\n(.*?)```", PAGE, re.DOTALL))
COMMANDS = [
    line
    for block in re.findall(r"```sh\n(.*?)```", PAGE, re.DOTALL)
    for line in block.replace("\\\n", "").splitlines()
]
ARMS = {"baseline", "smeared/uniform", "gated_deltanet/uniform"}
PYTHON = {"ABLATE_PYTHON": sys.prefix}

# Each run of the variant imports PyTorch, so there are few. Only the middle rate learns, which
# keeps tuning from going outward, and the probe has one rate.
SHORT = ["train.steps=6", "train.warmup=1", "train.batch=4", "seeds=2"]
SMALL = {
    "scripts/ablate run text.yaml": [*SHORT, "tune={train.lr: [1e-9, 6e-3, 1], seeds: 1}"],
    "scripts/ablate run recall.yaml": [*SHORT, "train.lr=2e-3"],
}


@pytest.fixture(scope="module")
def clone(tmp_path_factory, bin_dir):
    """A built clone with the page's files. A few pages stand in for the example text."""
    folder = tmp_path_factory.mktemp("clone")
    (folder / "scripts").mkdir()
    (folder / "scripts/ablate").symlink_to(bin_dir / "ablate")
    (folder / "examples/cmake-manual").mkdir(parents=True)
    for page in ("sweep-file", "results", "own-variant"):
        shutil.copy(ROOT / f"docs/{page}.md", folder / f"examples/cmake-manual/{page}.rst")
    for name, text in FILES.items():
        (folder / name).write_text(text)
    return folder


@pytest.fixture(scope="module")
def printed(clone, ablate_environment):
    """Runs the page's commands in order, and gives what each printed, under its arguments."""
    assert SMALL.keys() <= {*COMMANDS}
    outputs = {}
    for command in COMMANDS:
        overrides = "".join(f" --set {shlex.quote(each)}" for each in SMALL.get(command, []))
        process = subprocess.run(
            ["bash", "-c", command + overrides],
            cwd=clone,
            env=ablate_environment | PYTHON,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            encoding="utf-8",
            timeout=600,
        )
        assert process.returncode == 0, f"{command}\n{process.stdout}"
        outputs[command.removeprefix("scripts/ablate ")] = process.stdout
    return outputs


@pytest.fixture
def rows(ablate, clone):
    return lambda *arguments: json.loads(ablate(*arguments, "--format", "json", cwd=clone).stdout)


def test_the_check_passes_the_idea_and_fails_its_leaking_form(printed, ablate, tmp_path):
    assert "gated_deltanet" in printed["variants"]
    assert printed["check smeared.py"].endswith("smeared passes.\n")
    assert "warning" not in printed["check smeared.py"]

    ((wrong, right),) = re.findall(r"write\s`(.+?)`\sin\splace\sof\s`(.+?)`", PAGE)
    (tmp_path / "smeared.py").write_text(FILES["smeared.py"].replace(right, wrong))
    process = ablate("check", tmp_path / "smeared.py", "--format", "json", check=False, env=PYTHON)
    assert process.returncode == 1
    statuses = {row["check"]: row["status"] for row in json.loads(process.stdout)}
    assert statuses["causality"] == "failed"


@pytest.mark.usefixtures("printed")
def test_each_arm_tries_three_rates_on_two_seeds(rows):
    for sweep in ("text.yaml", "recall.yaml"):
        first = [run for run in rows("plan", sweep) if not run["in_reserve"]]
        assert {run["stage"] for run in first} == {"tune"}
        assert sorted(run["arm"] for run in first) == sorted(3 * 2 * [*ARMS])


def test_the_text_gives_tuned_verdicts_against_either_reference(printed, rows):
    table = printed["results text"]
    assert table in printed["run text.yaml"]
    assert "held equal" in table
    (header,) = (line for line in table.splitlines() if line.startswith("variant"))
    columns = re.findall(r"^\| `(.+?)` \|", PAGE, re.MULTILINE)
    assert columns
    assert [column for column in columns if column not in header] == []

    cells = {row["arm"]: row for row in rows("results", "text")}
    assert cells.keys() == ARMS
    assert [row["tuned"] for row in cells.values()] == 3 * [{"train.lr": 6e-3}]
    smeared, reference = cells["smeared/uniform"], cells["gated_deltanet/uniform"]
    assert reference["verdict"] == "baseline"
    assert smeared["diff"] == pytest.approx(smeared["mean"] - reference["mean"])
    assert smeared["p_adjusted"] is not None
    assert smeared["shared_initial_values"] == 1

    assert re.search(r"^standard .* baseline$", printed["results text --against baseline"], re.M)


def test_the_probe_has_just_enough_seeds_and_gives_accuracies(printed, rows, ablate, clone):
    (least,) = re.findall(r"needs\sat\sleast\s(\d+)", PAGE)
    assert f"needs at least {least} seeds" in printed["plan recall.yaml --set seeds=3"]
    planned = ablate("plan", "recall.yaml", cwd=clone)
    assert "too few seeds" not in planned.stdout + planned.stderr

    assert "mqar.acc" in printed["run recall.yaml"]
    cells = rows("results", "recall")
    assert {(row["arm"], row["metric"], row["n"]) for row in cells} == {
        (arm, "mqar.acc", 2) for arm in ARMS
    }


@pytest.mark.usefixtures("printed")
def test_the_table_and_the_report_are_written(clone):
    table = (clone / "table.tex").read_text()
    for part in (r"\label{tab:smeared}", "Smeared keys", "Gated DeltaNet", "Attention"):
        assert part in table
    assert "mqar.acc" in (clone / "recall.html").read_text()
