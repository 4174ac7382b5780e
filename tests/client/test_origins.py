"""Who may replace a sweep, with a script in place of the engine."""

import contextlib
import getpass
import json
import shutil
import sqlite3

import pytest
import yaml

from support.lab import ONE_RUN
from support.scripted import QUICK, use_engine


@pytest.fixture
def submit(lab):
    """Submits the sweep `tiny` from the file of this name."""
    use_engine(lab, QUICK)
    lab.server()

    def from_file(name, *flags, code=0, **changes):
        (lab.path / lab.sweep(**ONE_RUN | changes)).rename(lab.path / name)
        return lab.remote("submit", name, *flags, code=code)

    return from_file


def seeds(lab):
    return lab.column("SELECT seed FROM runs WHERE state = 'queued' ORDER BY seed")


def edit(lab, statement):
    with contextlib.closing(sqlite3.connect(lab.dir / "results.db")) as database, database:
        database.execute(statement)


def origins(lab):
    return lab.column("SELECT path FROM origins ORDER BY path")


def test_another_file_drops_no_run_unless_it_replaces_the_sweep(lab, submit):
    submit("mine.yaml", seeds=[0, 1, 2])
    submit("mine.yaml", seeds=[0, 1])
    said = submit("theirs.yaml", seeds=[1, 5], code=2).stderr
    assert f"{getpass.getuser()} has submitted a sweep named tiny from {lab.path}/mine.yaml" in said
    assert "would drop 1 of its runs" in said
    assert seeds(lab) == [0, 1]

    submit("theirs.yaml", "--replace", seeds=[5])
    assert (seeds(lab), origins(lab)) == ([5], [f"{lab.path}/theirs.yaml"])
    submit("mine.yaml", seeds=[0], code=2)
    lab.remote("remove", "tiny")
    submit("mine.yaml", seeds=[0])


def test_adding_runs_gives_neither_side_the_right_to_drop_the_others(lab, submit):
    submit("mine.yaml", seeds=[0])
    submit("theirs.yaml", seeds=[0, 1])
    submit("theirs.yaml", seeds=[1], code=2)
    submit("mine.yaml", seeds=[0], code=2)
    assert seeds(lab) == [0, 1]


def test_runs_in_reserve_count_and_so_does_putting_them_there(lab, submit):
    adaptive = {"baseline": True, "seeds": {"min": 2, "max": 4}}
    submit("mine.yaml", baseline=True, seeds=4)
    assert "drop 4 of" in submit("theirs.yaml", code=2, **adaptive).stderr
    submit("mine.yaml", **adaptive)
    assert "drop 4 of" in submit("theirs.yaml", baseline=True, seeds=2, code=2).stderr
    submit("theirs.yaml", **adaptive)


def test_a_sweep_without_an_origin_takes_the_next_submitters(lab, submit):
    submit("mine.yaml", seeds=[0])
    edit(lab, "DELETE FROM _origin")
    submit("theirs.yaml", seeds=[1])
    assert origins(lab) == [f"{lab.path}/theirs.yaml"]
    edit(lab, "UPDATE _origin SET user = 'colleague'")
    assert "colleague has submitted" in submit("theirs.yaml", seeds=[2], code=2).stderr


def test_a_link_is_its_file_and_a_pipe_its_working_directory(lab, submit, ablate):
    submit("mine.yaml", seeds=[0])
    (lab.path / "link.yaml").symlink_to("mine.yaml")
    lab.remote("submit", "link.yaml", "--set", "seeds=[1]")
    text = (lab.path / "mine.yaml").read_text().replace('"corpus"', f'"{lab.path}/corpus"')
    piped = ("submit", "/dev/stdin", "--connect", lab.connect_file, "--replace")
    ablate(*piped, input=text, cwd=lab.path)
    assert origins(lab) == [str(lab.path)]


def test_run_needs_the_flag_too_and_the_file_for_programs_has_the_origin(lab):
    use_engine(lab, QUICK)
    lab.ablate("run", lab.sweep(**ONE_RUN))
    other = shutil.copy(lab.path / lab.sweep(**ONE_RUN, seeds=[1]), lab.path / "other.yaml")
    assert "--replace" in lab.ablate("run", other, code=2).stderr
    assert lab.sql("SELECT seed, state FROM runs") == [(0, "succeeded")]
    lab.ablate("run", other, "--replace")
    lab.ablate("submit", other, "--to-file", "out.json")
    (part,) = json.loads((lab.path / "out.json").read_text())["parts"]
    assert part["origin"] == {"user": getpass.getuser(), "path": str(other)}


def test_a_file_for_programs_runs_no_python_without_the_flag(lab):
    (lab.path / "own.py").write_text(f"open('{lab.path}/ran', 'w')\n")
    command = ("submit", lab.sweep(variants=["./own.py"]), "--to-file", "out.json")
    assert "--allow-code" in lab.ablate(*command, code=2).stderr
    assert not (lab.path / "ran").exists()
    assert not (lab.path / "out.json").exists()


@pytest.mark.parametrize(("file", "name"), [((), "my: study"), (("hybrids.yaml",), "hybrids")])
def test_init_names_the_sweep(ablate, tmp_path, file, name):
    folder = tmp_path / "my: study"
    folder.mkdir()
    ablate("init", *file, cwd=folder)
    assert yaml.safe_load(next(folder.iterdir()).read_text())["name"] == name
