"""Tests that do not use `client` also run on a GPU host that has `ablate-engine` alone.

ABLATE_TEST_DEVICE=cuda runs them on the GPU.
"""

import json
import os
import subprocess

import pytest
import torch
from safetensors.torch import load_file

from training_runs import run_maker

torch.set_num_threads(1)

DEVICE = os.environ.get("ABLATE_TEST_DEVICE", "cpu")


@pytest.fixture(scope="session")
def device():
    return DEVICE


@pytest.fixture(params=["tuned", "portable"])
def kernels(request):
    return request.param


@pytest.fixture(params=["portable"] if DEVICE == "cpu" else ["tuned", "portable"])
def bf16_kernels(request):
    return request.param


@pytest.fixture
def new_run(bin_dir, device, tmp_path):
    return run_maker(bin_dir, device, tmp_path)


@pytest.fixture
def client(ablate, bin_dir, device):
    """Runs one of the commands on a model."""
    if not (bin_dir / "ablate").exists():
        pytest.skip("this build has the engine alone")
    return lambda *arguments, **options: ablate(*arguments, "--device", device, **options)


@pytest.fixture
def run_score(bin_dir, device):
    def run(model, tokens, *options):
        command = [bin_dir / "ablate-engine", "score", model, "--tokens", tokens, *options]
        return subprocess.run(
            [*command, "--device", device], capture_output=True, text=True, timeout=300
        )

    return run


@pytest.fixture
def score(run_score, tmp_path):
    """Returns the log-probabilities of each sequence, and the gradients by name."""

    def run(model, sequences, *options):
        tokens = tmp_path / "tokens.jsonl"
        tokens.write_text("".join(json.dumps(ids) + "\n" for ids in sequences))
        gradients = tmp_path / "gradients.safetensors"
        result = run_score(model, tokens, "--gradients", gradients, *options)
        assert result.returncode == 0, result.stderr
        rows = [
            torch.tensor(json.loads(line), dtype=torch.float64)
            for line in result.stdout.splitlines()
        ]
        return rows, {name: value.double() for name, value in load_file(gradients).items()}

    return run
