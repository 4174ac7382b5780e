"""`ablate curves --tensorboard`, read back by TensorBoard itself."""

import json
import math
import os
import signal
import subprocess
from pathlib import Path

import numpy as np
import pytest

from support.lab import ONE_RUN, suspend, until


@pytest.fixture
def read():
    """Gives each folder's settings and scalars, by the folder's name."""
    prefix = os.environ.get("ABLATE_API_TOOLS")
    if not prefix:
        pytest.skip("ABLATE_API_TOOLS does not name an environment from environments/api.yml")
    command = [Path(prefix, "bin/python"), Path(__file__).with_name("read_events.py")]
    return lambda folder: json.loads(subprocess.check_output([*command, folder]))


def assert_has_all_values(lab, run, scalars):
    """Each point once, and each final metric without a curve at the last step."""
    expected = {}
    number = "CASE WHEN is_nan THEN NULL ELSE value END"
    for metric, step, value in lab.sql(
        f"SELECT metric, step, {number} FROM curves WHERE run = ? ORDER BY step", run
    ):
        expected.setdefault(metric, []).append([step, value])
    (last,) = lab.column("SELECT step FROM runs WHERE run = ?", run)
    for metric, value in lab.sql(f"SELECT metric, {number} FROM results WHERE run = ?", run):
        expected.setdefault(metric, [[last, value]])
    assert {"train_loss", "val_loss"} <= set(scalars) == set(expected)
    for metric, points in expected.items():
        np.testing.assert_array_equal(scalars[metric], np.array(points, dtype=np.float32), metric)


def test_each_run_has_one_folder_with_its_settings_and_metrics(lab, read):
    arms = {"..": {"train.lr": 1e30, "train.clip": 0}, "é & $x": {"model.qk_norm": True}}
    lab.ablate("run", lab.sweep(arms=arms, grid={"train.batch": [2]}, train={"eval_every": 10}))
    boards = lab.path / "deep/boards"
    lab.ablate("curves", "tiny", "--tensorboard", boards)
    (notes := next(boards.iterdir()) / "notes.txt").write_text("mine")
    lab.ablate("curves", "tiny", "--tensorboard", boards)

    found = read(boards)
    runs = dict(lab.sql("SELECT run, arm FROM runs"))
    assert sorted(found) == sorted(os.listdir(boards)) and len(found) == len(runs) == 4
    assert len(list(boards.glob("*/events.*"))) == 4 and notes.read_text() == "mine"
    for folder, each in found.items():
        run, settings = folder[-16:], each["settings"]
        assert (settings["run"], settings["arm"], settings["seed"]) == (run, runs[run], 0)
        assert (settings["train.batch"], settings["train.optimizer"]) == (2, "adamw")
        assert settings["model.qk_norm"] is (runs[run] == "é & $x")
        assert settings["train.lr"] == (1e30 if runs[run] == ".." else 0.003)
        assert math.isnan(each["scalars"]["val_loss"][-1][1]) == (runs[run] == "..")
        assert_has_all_values(lab, run, each["scalars"])
    assert "cannot create" in lab.ablate("curves", "tiny", "--tensorboard", notes, code=2).stderr


def test_follow_writes_while_a_run_trains_and_keeps_one_point_a_step_over_a_crash(lab, read):
    lab.server()
    train = {"steps": 1500, "checkpoint_every": 400}
    design = {
        "variants": ["sliding_window"],
        "options": {"sliding_window": {"window": 4}},
        "data": {"text": None, "tokenizer": None, "probe": "mqar", "pairs": 2, "vocabulary": 16},
    }
    lab.remote("submit", lab.sweep(train=train, **design, **ONE_RUN))
    boards = lab.path / "boards"
    follower = lab.start(
        "curves", "tiny", "--tensorboard", boards, "--follow", "--connect", lab.connect_file
    )
    worker = lab.worker()
    engine = worker.member("train")
    until(lambda: lab.column("SELECT count(*) FROM curves")[0], pause=0.02)
    suspend(engine)
    until(lambda: any(b"train_loss" in file.read_bytes() for file in boards.glob("*/events.*")))
    assert lab.column("SELECT state FROM runs") == ["running"]
    os.kill(engine, signal.SIGKILL)

    assert follower.wait() == 0
    assert lab.column("SELECT attempts FROM runs") == [2]
    ((folder, found),) = read(boards).items()
    expected = {"data.probe": "mqar", "data.pairs": 2, "options.sliding_window.window": 4}
    assert found["settings"].items() >= expected.items() and "mqar.acc" in found["scalars"]
    assert len(found["scalars"]["train_loss"]) == train["steps"]
    assert_has_all_values(lab, folder[-16:], found["scalars"])
