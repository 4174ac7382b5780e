"""What determinism costs in PyTorch's softmax attention, which the engine uses too."""

import torch

from peers.mixers import softmax_attention
from peers.products import best_seconds
from shapes import Shape


def attention_seconds(shape: Shape, device: str) -> dict[str, float]:
    """Of a forward and a backward pass."""
    sizes = (4, shape.batch, shape.heads, shape.context, shape.hidden // shape.heads)
    *inputs, d_out = torch.randn(sizes, device=device, dtype=torch.bfloat16)
    q, k, v = (each.requires_grad_() for each in inputs)

    def both_passes() -> float:
        d_q, _, _ = torch.autograd.grad(softmax_attention(q, k, v), (q, k, v), d_out)
        return d_q[0, 0, 0, 0].item()  # Waits for the device.

    seconds = {}
    for name in ("any", "deterministic"):
        torch.use_deterministic_algorithms(name == "deterministic")
        torch.utils.deterministic.fill_uninitialized_memory = False  # type: ignore[attr-defined]
        seconds[name] = best_seconds(both_passes, repeats=10)
    return seconds
