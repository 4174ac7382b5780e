"""Fixtures for tests of the GPU's path. A module imports them in place of the usual ones.

With ABLATE_TEST_DEVICE=cuda they are the programs under test, and else the build's emulated ones.
"""

import os

import pytest

IS_GIVEN = os.environ.get("ABLATE_TEST_DEVICE") == "cuda"
IS_EMULATED = not IS_GIVEN or "ABLATE_TEST_EMULATED" in os.environ
only_emulated = pytest.mark.skipif(IS_GIVEN, reason="it needs the emulation")


@pytest.fixture(scope="module")
def bin_dir(bin_dir):
    return bin_dir if IS_GIVEN else bin_dir.parent / "emulated" / "bin"


@pytest.fixture(scope="module")
def device():
    return "cuda"


@pytest.fixture(scope="module", autouse=True)
def visible_gpu():
    """scripts/test hides the machine's GPUs."""
    with pytest.MonkeyPatch.context() as patch:
        if not IS_GIVEN:
            patch.setenv("CUDA_VISIBLE_DEVICES", "0")
        yield
