"""Stored shards and models that have changed are not trained on, scored, exported or backed up."""

import contextlib
import json
import shutil
import time
from pathlib import Path

import pytest

from support.hosts import NAMES
from support.lab import ONE_RUN, Lab, proc_file, until
from support.scripted import QUICK, starts, use_engine
from support.tasks import write_tasks


def flip_a_bit(file):
    content = bytearray(file.read_bytes())
    content[-2] ^= 1
    file.write_bytes(content)


@pytest.fixture(scope="module")
def trained(tmp_path_factory, bin_dir, ablate_environment):
    folder = tmp_path_factory.mktemp("trained")
    with contextlib.closing(Lab(folder, bin_dir / "ablate", ablate_environment)) as lab:
        lab.ablate("run", lab.sweep(**ONE_RUN))
        return lab.dir


@pytest.fixture
def model(lab, trained):
    """The folder of the lab's one trained model."""
    shutil.copytree(trained, lab.dir)
    return next(lab.dir.glob("runs/*/model-1"))


@pytest.mark.parametrize("name", ["train.tokens", "validation.tokens", "tokenizer.json"])
def test_a_damaged_dataset_is_not_trained_on_and_the_next_submit_mends_it(lab, name):
    use_engine(lab, QUICK)
    lab.server()
    lab.remote("submit", lab.sweep(**ONE_RUN))
    (file,) = lab.dir.glob(f"datasets/*/{name}")
    intact = file.read_bytes()
    flip_a_bit(file)
    (file.parent / "notes.txt").write_text("mine")
    lab.worker()
    assert "is damaged" in lab.remote("wait", "tiny", code=1).stderr
    assert starts(lab) == []
    lab.remote("submit", lab.sweep(**ONE_RUN))
    lab.remote("wait", "tiny")
    assert file.read_bytes() == intact
    assert (file.parent / "notes.txt").exists()


def test_a_workers_own_copy_is_fetched_again_once_it_is_damaged(cluster, lab):
    use_engine(lab, "begin(); conclude()")
    cluster.server()
    cluster.worker(NAMES[1])

    def train(seed):
        cluster.remote("submit", lab.sweep(**ONE_RUN, seeds=[seed]))
        cluster.remote("wait", "tiny")

    train(0)
    shard = Path(starts(lab)[0]["spec"]["dataset_dir"], "train.tokens")
    intact = shard.read_bytes()
    flip_a_bit(shard)
    train(1)
    assert shard.read_bytes() == intact


def test_an_unchanged_dataset_is_not_read_again_for_each_run(lab):
    def bytes_read(process):
        return int(proc_file(process.pid, "io").split()[1])

    use_engine(lab, QUICK)
    server = lab.server()
    (lab.path / "corpus/large.txt").write_text(" ".join(map(str, range(500_000))))
    lab.remote("submit", lab.sweep(**ONE_RUN))
    size = next(lab.dir.glob("datasets/*/train.tokens")).stat().st_size
    time.sleep(3)  # A newer file could change again without a change of its times.
    before = bytes_read(server)
    lab.remote("submit", lab.sweep(**ONE_RUN))
    assert bytes_read(server) - before > size

    server.kill()
    server = lab.server()
    before = bytes_read(server)
    lab.remote("submit", lab.sweep(**ONE_RUN))
    assert bytes_read(server) - before < size


@pytest.mark.parametrize("name", ["model.safetensors", "config.json", "tokenizer.json"])
def test_a_damaged_model_is_neither_exported_nor_scored(lab, model, name):
    flip_a_bit(model / name)
    run = model.parent.name
    (lab.path / "ids.jsonl").write_text("[1, 2, 3]")
    for command in (("export", run, "out"), ("score", model, "--tokens", "ids.jsonl")):
        assert f"its {name} is gone or has changed" in lab.ablate(*command, code=2).stderr
    lab.server()
    assert "is damaged" in lab.remote("export", run, "out", code=2).stderr
    assert not (lab.path / "out").exists()


def test_a_model_that_lacks_a_file_is_not_exported_and_an_added_one_does_no_harm(lab, model):
    (model / "notes.txt").write_text("mine")
    lab.ablate("export", model.parent.name, "whole")
    (model / "tokenizer.json").unlink()
    assert "is damaged" in lab.ablate("export", model.parent.name, "out", code=2).stderr


def test_a_sweep_does_not_evaluate_a_damaged_model(lab, model):
    write_tasks(lab.path / "tasks")
    flip_a_bit(model / "model.safetensors")
    sweep = lab.sweep(**ONE_RUN, eval={"tasks": ["piqa"], "task_dir": "tasks"})
    assert "is damaged" in lab.ablate("run", sweep, "--replace", code=1).stderr
    assert lab.sql("SELECT metric FROM results WHERE evaluation NOT NULL") == []


def test_a_backup_saves_the_rest_and_fails(lab, model):
    (shard,) = lab.dir.glob("datasets/*/train.tokens")
    lab.ablate("backup", "whole")
    for file in (shard, model / "model.safetensors"):
        flip_a_bit(file)
    said = lab.ablate("backup", "copy", code=1).stderr
    for folder in (shard.parent, model):
        relative = folder.relative_to(lab.dir)
        assert str(relative) in said
        assert (lab.path / "whole" / relative).exists()
        assert not (lab.path / "copy" / relative).exists()
    (row,) = json.loads(lab.ablate("results", "tiny", "--dir", "copy", "--format", "json").stdout)
    assert row["n"] == 1


@pytest.mark.parametrize("ending", ["gives up", "is killed"])
def test_a_result_outlives_the_worker_that_could_not_report_it(cluster, lab, trained, ending):
    away = NAMES[1]
    server = cluster.server()
    cluster.remote("submit", lab.sweep(**ONE_RUN))
    worker = cluster.worker(away, *(("--give-up", 1) if ending == "gives up" else ()))
    worker.member("train")
    server.kill()
    until(lambda: "succeeded at step" in worker.stderr)
    if ending == "gives up":
        assert worker.wait() == 1
    else:
        worker.kill()

    cluster.server()
    cluster.worker(away)
    cluster.remote("wait", "tiny")
    ((run, model_dir),) = lab.sql("SELECT run, model_dir FROM runs")
    assert lab.column("SELECT first_step FROM attempts WHERE attempt = 2") == [20]
    assert lab.column("SELECT count(*) FROM curves WHERE metric = 'train_loss'") == [20]
    weights = Path(model_dir, "model.safetensors").read_bytes()
    assert weights == (trained / "runs" / run / "model-1/model.safetensors").read_bytes()
    assert list((cluster.folders[away] / "worker/unreported").iterdir()) == []
