"""`ablate-engine multiply`."""

import json
import subprocess
import time

import pytest


@pytest.fixture
def multiply(bin_dir, device):
    def run(*arguments):
        command = [bin_dir / "ablate-engine", "multiply", *arguments, "--device", device]
        return subprocess.run(command, capture_output=True, text=True, timeout=300)

    return run


def test_its_products_at_the_printed_speed_fit_in_the_time_that_it_ran(multiply, kernels):
    start = time.monotonic()
    result = multiply("256", "--repeats", "500", "--kernels", kernels, "--threads", "1")
    seconds = time.monotonic() - start
    assert 0 < 500 * 2 * 256**3 / json.loads(result.stdout)["flops_per_second"] < seconds


@pytest.mark.parametrize("arguments", [["8x"], ["99999999999"], ["8", "--repeats", "0"]])
def test_a_bad_number_is_refused(multiply, arguments):
    result = multiply(*arguments)
    assert result.returncode == 2
    assert "must be a whole number from 1 to" in result.stderr
