"""The variants' tests again, with the CUDA kernels in emulation and its threads in either order."""

import zlib

import pytest

from support.gpu import bin_dir, device, only_emulated, visible_gpu  # noqa: F401
from test_variants import (  # noqa: F401
    test_a_vocabulary_past_16_bits_in_several_blocks,
    test_bf16_stays_close,
    test_random_shapes,
    test_reference_vectors,
    test_scores_in_the_thousands_over_a_long_context,
)

pytestmark = only_emulated


@pytest.fixture
def kernels(request, monkeypatch):
    """Half of the cases run backwards. tests/engine/cuda has every kernel in both orders."""
    if zlib.crc32(request.node.name.encode()) % 2:
        monkeypatch.setenv("ABLATE_EMULATION", "backwards")
    return "tuned"


@pytest.fixture
def bf16_kernels(kernels):
    return kernels
