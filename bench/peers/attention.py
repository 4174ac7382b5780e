"""What determinism costs in PyTorch's softmax attention, which the engine uses too."""

import itertools
from typing import Any

import torch

from peers.mixers import softmax_attention
from peers.products import best_seconds
from shapes import Shape


def pass_seconds(shape: Shape, batch: int, dtype: torch.dtype, device: str) -> float:
    """Forward and backward."""
    sizes = (4, batch, shape.heads, shape.context, shape.hidden // shape.heads)
    *inputs, d_out = torch.randn(sizes, device=device, dtype=dtype)
    q, k, v = (each.requires_grad_() for each in inputs)

    def both_passes() -> float:
        d_q, _, _ = torch.autograd.grad(softmax_attention(q, k, v), (q, k, v), d_out)
        return d_q[0, 0, 0, 0].item()  # Waits for the device.

    return best_seconds(both_passes, repeats=5)


def attention_times(shape: Shape, device: str) -> list[dict[str, Any]]:
    """Also for a single sequence, with which a deterministic kernel has the fewest blocks."""
    torch.utils.deterministic.fill_uninitialized_memory = False  # type: ignore[attr-defined]
    rows = []
    for dtype, batch, algorithms in itertools.product(
        (torch.bfloat16, torch.float32), (shape.batch, 1), ("any", "deterministic")
    ):
        torch.use_deterministic_algorithms(algorithms == "deterministic")
        row = {"precision": str(dtype), "sequences": batch, "algorithms": algorithms}
        rows.append(row | {"milliseconds": pass_seconds(shape, batch, dtype, device) * 1e3})
    return rows
