"""`ablate-engine multiply`."""

import json
import subprocess

import pytest


@pytest.fixture
def multiply(bin_dir, device):
    def run(*arguments):
        command = [bin_dir / "ablate-engine", "multiply", *arguments, "--device", device]
        return subprocess.run(command, capture_output=True, text=True, timeout=300)

    return run


def test_it_prints_a_speed(multiply, kernels):
    result = multiply("67", "--kernels", kernels, "--threads", "1")
    assert json.loads(result.stdout)["flops_per_second"] > 0


@pytest.mark.parametrize("arguments", [["8x"], ["99999999999"], ["8", "--repeats", "0"]])
def test_a_bad_number_is_refused(multiply, arguments):
    result = multiply(*arguments)
    assert result.returncode == 2
    assert "must be a whole number from 1 to" in result.stderr
