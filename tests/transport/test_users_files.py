"""A coordinator and a worker in a folder that has files of the user's own."""

import json
import shutil

import pytest

from support.deployed import ROOT, SYSTEM_PATH, call
from support.lab import ONE_RUN
from support.scripted import QUICK, use_engine

DIGITS = "0123456789abcdef"
MINE = [
    "metrics.json",
    "datasets/download.partial",
    "datasets/old.partial/a.txt",
    f"datasets/{4 * DIGITS}/tokenizer.json",
    "runs/monday.partial/events",
    f"runs/{DIGITS}/events.out",
    f"runs/{DIGITS}/checkpoints/best.ckpt",
    f"scratch/{4 * DIGITS}",
    f"scratch/{DIGITS}.notes.partial",
]


def plant(folder, names):
    for name in names:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text("mine")


def files(folder):
    return {str(path.relative_to(folder)) for path in folder.rglob("*") if path.is_file()}


def test_neither_a_start_nor_gc_removes_them(lab):
    use_engine(lab, "begin(); save(1); conclude()")
    plant(lab.dir, MINE)
    lab.ablate("run", lab.sweep(**ONE_RUN))
    (run,) = (f"runs/{each}" for each in lab.column("SELECT run FROM runs"))
    (dataset,) = (f"datasets/{each}" for each in lab.column("SELECT dataset FROM runs"))
    within = [f"{run}/{name}" for name in ("plot.png", "a.partial", "model-1/scores.json")]
    within += [f"{run}/checkpoints/attempt-1-step-1.ckpt.bak", f"{dataset}/counts.txt"]
    plant(lab.dir, within)
    lab.server()
    lab.remote("gc")
    lab.remote("remove", "tiny")
    lab.remote("gc", "--results")
    assert {(lab.dir / name).read_text() for name in MINE + within} == {"mine"}
    assert {name for name in files(lab.dir) if name.startswith((run, dataset))} == set(within)


@pytest.mark.parametrize(
    ("name", "command"),
    [
        ("metrics.json", ("server", "--metrics", "127.0.0.1:0")),
        ("connect.json", ("server",)),
        ("connect-worker.json", ("server",)),
        ("slot-0.json", ("worker", "--connect", "ablate-runs/connect.json")),
        ("worker-copies/ranks/a", ("worker", "--connect", "ablate-runs/connect.json")),
    ],
)
def test_a_name_that_ablate_needs_is_refused_and_left_alone(lab, name, command):
    use_engine(lab, QUICK)
    lab.server()
    plant(lab.path / "project", [name])
    assert "ablate did not write this" in lab.ablate(*command, "--dir", "project", code=2).stderr
    assert files(lab.path / "project") == {name}
    assert (lab.path / "project" / name).read_text() == "mine"


def test_the_connect_file_of_another_coordinator_is_left_alone(lab):
    use_engine(lab, QUICK)
    lab.server()
    command = ("run", lab.sweep(**ONE_RUN), "--dir", "project")
    lab.ablate(*command)
    copy = shutil.copy(lab.dir / "connect-user.json", lab.path / "project")
    assert "connect-user.json: ablate did not write" in lab.ablate(*command, code=2).stderr
    lab.ablate("workers", "--connect", copy)


def test_the_engine_prunes_no_copy_of_a_checkpoint(lab):
    sweep = lab.sweep(**ONE_RUN, train={"checkpoint_every": 5})
    (row,) = json.loads(lab.ablate("plan", sweep, "--format", "json").stdout)
    folder = lab.dir / "runs" / row["run"] / "checkpoints"
    copies = {"attempt-1-step-5.ckpt.bak", "attempt-1-step-5-best.ckpt"}
    plant(folder, copies)
    lab.ablate("run", sweep)
    assert files(folder) == copies


def test_the_monitor_takes_no_folder_of_the_users(tmp_path):
    (tmp_path / "prometheus").symlink_to("/bin/false")
    plant(tmp_path / "data", ["config/prometheus.yml"])
    environment = {"PATH": f"{tmp_path}:{SYSTEM_PATH}", "HOME": tmp_path}
    call(ROOT / "scripts/monitor", "--data", tmp_path / "data", env=environment, code=2)
    assert (tmp_path / "data/config/prometheus.yml").read_text() == "mine"
