"""The package `ablate`: installed with pip, and then used as a script or a notebook would."""

import importlib
import json
import math
import os
import re
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from support.lab import ONE_RUN, SWEEP, Process, until

ROOT = Path(__file__).parents[2]


def pip_install(source, target):
    options = ["--no-index", "--no-deps", "--no-build-isolation", "--quiet", "--target", target]
    subprocess.run([sys.executable, "-m", "pip", "install", *options, source], check=True)


@pytest.fixture(scope="module")
def repository(tmp_path_factory):
    """A copy of python/, since pip builds in the folder that it is given."""
    folder = tmp_path_factory.mktemp("repository")
    leftovers = shutil.ignore_patterns(".build", "*.egg-info", "__pycache__")
    shutil.copytree(ROOT / "python", folder / "python", ignore=leftovers)
    git = ["git", "-C", folder, "-c", "user.name=test", "-c", "user.email=test@example.invalid"]
    for words in (["init", "-q"], ["add", "."], ["commit", "-qm", "All", "--no-gpg-sign"]):
        subprocess.run([*git, *words], check=True)
    return folder


@pytest.fixture(scope="module")
def site(repository, tmp_path_factory):
    folder = tmp_path_factory.mktemp("site")
    pip_install(f"git+{repository.as_uri()}#subdirectory=python", folder)
    return folder


@pytest.fixture
def package(site, lab, bin_dir, ablate_environment, monkeypatch):
    """The installed package, in a process that works in the lab's folder."""
    monkeypatch.syspath_prepend(site)
    monkeypatch.chdir(lab.path)
    monkeypatch.delenv("ABLATE_CONNECT", raising=False)
    monkeypatch.setenv("ABLATE_BIN", str(bin_dir))
    monkeypatch.setenv("ABLATE_CACHE", ablate_environment["ABLATE_CACHE"])
    module = importlib.import_module("ablate")
    assert Path(module.__file__).is_relative_to(site)
    return module


def test_the_folder_installs_both_typed_packages_and_needs_no_pytorch(repository, tmp_path, ablate):
    pip_install(repository / "python", tmp_path)
    for name in ("ablate", "ablate_mixer"):
        files = {file.name for file in (tmp_path / name).iterdir()}
        assert {"py.typed", *(file.name for file in ROOT.glob(f"python/{name}/*.py"))} <= files
    (metadata,) = tmp_path.glob("ablate-*.dist-info/METADATA")
    assert f"Version: {ablate('--version').stdout.split()[1]}\n" in metadata.read_text()
    assert re.findall("Requires-Dist: torch.*", metadata.read_text()) == [
        'Requires-Dist: torch; extra == "mixer"'
    ]
    # With no other package at all, as in the engine's Python.
    subprocess.run([sys.executable, "-S", "-c", "import ablate"], cwd=tmp_path, check=True)
    importable = [each.name for each in (repository / "python").iterdir() if "." not in each.name]
    assert sorted(importable) == ["ablate", "ablate_mixer"]


def test_a_dict_is_trained_and_read_as_the_commands_and_views_have_it(
    package, lab, capsys, monkeypatch
):
    name = "-it's <b>"
    arms = {"NaN": {"train.lr": np.float32(1e30), "train.clip": 0}}
    data = SWEEP["data"] | {"text": Path("corpus")}
    design = SWEEP | {"name": name, "seeds": range(2), "arms": arms, "data": data}
    sweep = package.run(design, set={"train.steps": 10})
    assert sweep.name == name and "100%" in capsys.readouterr().err
    assert sorted(package.plan(design, set={"train.steps": 10}).run) == sorted(sweep.runs().run)
    monkeypatch.chdir("/")

    printed = lab.ablate("results", "--against=mlp/even", "--format=json", "--", name).stdout
    expected = json.loads(printed)
    results = sweep.results(against="mlp/even")
    assert list(results.columns) == list(expected[0])
    assert list(results.arm) == ["mlp/even", "baseline", "NaN"]
    assert list(results.verdict) == [row["verdict"] for row in expected]
    assert list(results["mean"][:2]) == [row["mean"] for row in expected[:2]]

    assert len(results.merge(sweep.runs(), on=["arm", "grid", "tuned"])) == 6

    monkeypatch.setattr(package._sweep, "_VALUES_IN_PAGE", 70)
    monkeypatch.setattr(package._sweep, "_RUNS_IN_PAGE", 3)
    for frame, query in (
        (sweep.curves(), "SELECT * FROM curves ORDER BY run, step, metric"),
        (
            sweep.metrics()[["run", "value"]],
            "SELECT run, value FROM results ORDER BY position, metric",
        ),
        (sweep.runs()[["run", "state"]], "SELECT run, state FROM runs ORDER BY position"),
    ):
        assert list(frame.itertuples(index=False, name=None)) == lab.sql(query)
    assert sweep.metrics().value.dtype == float and math.inf in set(sweep.metrics().value)
    assert list(sweep.curves("none").columns) == ["run", "step", "metric", "value", "is_nan"]
    monkeypatch.setenv("HOME", str(lab.path))
    sweep.report("~/page.html")
    assert (lab.path / "page.html").exists()
    page = package.open(name, dir=f"~/{lab.dir.name}")._repr_html_()
    assert "mlp" in page and "unresolved" in page and "<b>" not in page


def test_refusals_and_failed_runs_are_exceptions_with_the_programs_message(
    package, lab, monkeypatch
):
    with pytest.raises(package.BadInput, match="^the sweep: unknown key 'train.bacth'; did you"):
        package.run(SWEEP | {"train": {"bacth": 4}})
    with pytest.raises(package.BadInput, match="needs a name"):
        package.run({key: value for key, value in SWEEP.items() if key != "name"})
    lab.server()
    sweep = package.submit(lab.sweep(), connect=lab.connect_file)
    assert list(sweep.runs().state) == ["queued"] * 2 and sweep.curves().empty
    with pytest.raises(package.BadInput, match="tiny"):
        package.open("tinny")
    suspect = package.submit(SWEEP | {"name": "hf_" + "a1" * 17}, connect=lab.connect_file)
    with pytest.raises(package.BadInput, match="no-secret-check"):
        suspect.bundle("bundle")
    suspect.bundle("bundle", no_secret_check=True)
    assert (lab.path / "bundle/sweep.yaml").exists()
    lab.remote("remove", suspect.name)
    lab.remote("cancel", "tiny")
    with pytest.raises(package.Error, match="^Sweep tiny has ended: 2 cancelled"):
        sweep.wait()

    lab.worker()
    remote = package.run(lab.sweep(), connect=lab.connect_file, progress=False)
    assert list(remote.results().n) == [1, 1]
    monkeypatch.setenv("ABLATE_BIN", str(lab.path))
    with pytest.raises(package.Error, match="no program `ablate` in .*ABLATE_BIN"):
        remote.runs()


@pytest.mark.parametrize("send", [os.kill, os.killpg])
def test_ctrl_c_saves_whether_or_not_it_reaches_the_program_too(package, site, lab, send):
    design = SWEEP | ONE_RUN | {"train": SWEEP["train"] | {"steps": 1_000_000}}
    command = [sys.executable, "-c", f"import ablate; ablate.run({design!r})"]
    script = Process(command, lab.path, os.environ | {"PYTHONPATH": str(site)}, lab.path / "script")
    try:
        script.member("train")
        until(lambda: lab.column("SELECT count(*) FROM curves")[0], pause=0.02)
        send(script.pid, signal.SIGINT)
        assert script.wait() == -signal.SIGINT, script.stderr
        assert not script.family()
    finally:
        for pid in script.family():
            os.kill(pid, signal.SIGKILL)
    assert "Stopped. Run the same command" in script.stderr
    assert max(lab.checkpoints()) == lab.column("SELECT max(step) FROM curves")[0]


def test_the_example_notebook_runs(package, lab):
    """On a small corpus and for a few steps."""
    shutil.move(lab.path / "corpus", lab.path / "cmake-manual")
    cells = json.loads((ROOT / "examples/notebook.ipynb").read_text())["cells"]
    names = {}
    for cell in (cell for cell in cells if cell["cell_type"] == "code"):
        exec("".join(cell["source"]), names)
        if names.get("STEPS"):
            names |= {"STEPS": 8, "VOCABULARY": 300}
    assert set(names["sweep"].runs().state) == {"succeeded"}
    assert "verdict" in names["sweep"]._repr_html_()
    assert names["losses"].shape == (8, 3)
    assert (lab.path / "notebook-report.html").stat().st_size > 0
