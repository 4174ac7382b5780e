"""Sweeps through the whole service on a GPU, or else on the emulated one."""

import os
import re
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from support.gpu import IS_EMULATED, bin_dir, only_emulated  # noqa: F401
from support.lab import ONE_RUN, until
from support.scraping import page
from support.tasks import write_tasks

ROOT = Path(__file__).parents[2]
VARIANTS = ["mlp", "approx", "nonapprox", "rnd_emb_qk", "fixed_seq_qk", "static_emb_qk"]
ON_GPU = {"resources": {"device": "cuda"}}
LOSSES = "SELECT variant, value FROM results WHERE metric = 'val_loss'"
RAN = "SELECT DISTINCT kernels, replay, fallback FROM attempts WHERE kind = 'training'"


@pytest.fixture(scope="module")
def ablate_environment(ablate_environment, bin_dir):  # noqa: F811
    environment = ablate_environment | ({"CUDA_VISIBLE_DEVICES": "0"} if IS_EMULATED else {})
    if not ((bin_dir / "ablate").resolve().parents[1] / "python").exists():
        environment.setdefault("ABLATE_PYTHON", sys.prefix)
    return environment


def test_every_variant_learns_real_text_as_on_the_cpu(lab):
    shutil.copy(ROOT / "examples/cmake-manual/manual/cmake-language.7.rst", lab.path / "real.txt")
    settings = {"variants": VARIANTS, "placements": ["uniform"], "data": {"text": "real.txt"}}
    settings["train"] = {"steps": 12, "lr": 0.01}

    def losses(folder, *flags, **resources):
        lab.dir = lab.path / folder
        lab.ablate("run", lab.sweep(**settings, resources=resources), "--dir", lab.dir, *flags)
        return dict(lab.sql(LOSSES))

    on_cpu = losses("cpu", device="cpu")
    on_gpu = losses("gpu", "--slots", 2, device="auto")
    assert lab.sql(RAN) == [("tuned", 1, None)]
    assert len(on_gpu) == 7
    assert max(on_gpu.values()) < 5.4  # Chance is ln 300, which is 5.7.
    assert on_gpu == pytest.approx(on_cpu, abs=1e-4)


@only_emulated
def test_a_fault_on_the_device_is_told_and_recorded(lab):
    ran = lab.ablate("run", lab.sweep(**ONE_RUN, **ON_GPU), env={"ABLATE_EMULATION": "wrong-exp"})
    ((kernels, _, fallback),) = lab.sql(RAN)
    assert kernels == "portable"
    assert "is off by" in fallback
    assert "failed their check" in ran.stderr


def stand_in_nvml(lab):
    source = ROOT / "tests/monitoring/stand_in_nvml.c"
    library = lab.path / "libnvidia-ml.so.1"
    subprocess.run(["g++", "-xc", "-shared", "-fPIC", "-o", library, source], check=True)
    return {"LD_LIBRARY_PATH": str(lab.path)}


def test_a_killed_engine_an_evaluation_a_python_variant_and_the_metrics(lab):
    write_tasks(lab.path / "tasks")
    mixer = Path(shutil.copy(ROOT / "examples/mixers/sliding_window.py", lab.path))
    train = {"steps": 150 if IS_EMULATED else 5000, "batch": 1, "checkpoint_every": 10}
    evaluation = {"tasks": ["piqa"], "task_dir": "tasks"}
    sweep = lab.sweep(**ONE_RUN, **ON_GPU, train=train, eval=evaluation)
    lab.server("--metrics", "127.0.0.1:0")
    worker = lab.worker("worker", "--allow-code", env=stand_in_nvml(lab) if IS_EMULATED else {})
    lab.remote("submit", sweep)
    until(lab.checkpoints)
    os.kill(worker.member("train"), signal.SIGKILL)
    lab.remote("wait", "tiny")
    assert lab.column("SELECT outcome FROM attempts WHERE kind = 'training' ORDER BY attempt") == [
        "crashed",
        "succeeded",
    ]
    resumed = lab.fingerprint()
    assert any(metric == "piqa.acc" for _, metric, _ in resumed["results"])

    lab.remote("submit", lab.sweep(**ONE_RUN, **ON_GPU, name="own", variants=[mixer.name]))
    lab.remote("wait", "own")
    assert set(lab.sql(RAN)) == {("tuned", 1, None), ("tuned", 0, None)}
    until(lambda: re.search(r"^ablate_gpu_memory_used_bytes\{.*\} [1-9]", page(lab), re.M), pause=1)

    lab.dir = lab.path / "undisturbed"
    lab.ablate("run", sweep, "--dir", lab.dir)
    assert lab.fingerprint() == resumed
