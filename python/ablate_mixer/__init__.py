"""What a variant written in Python may import. See docs/own-variant.md.

`Config` and `rotary` also work outside the engine, for trying a mixer in plain PyTorch.
"""

import functools

import torch

from . import _tuned
from ._config import Config
from ._running import running

__all__ = ["Config", "embeddings", "rotary"]


def rotary(x: torch.Tensor, theta: float | None = None) -> torch.Tensor:
    """Rotary positions on x [..., L, dh], such as [B, H, L, dh], as the built-in mixers have them.

    Channel i turns with channel i + dh/2. `theta` is the model's `rope_theta` unless it is given.
    Under `model.positions: none` nothing turns.
    """
    if x.dim() < 2 or x.shape[-1] % 2:
        raise ValueError(f"rotary needs [..., L, dh] with an even dh, not {list(x.shape)}")
    if not running.rotates:
        return x.clone()
    theta = running.rope_theta if theta is None else theta
    cos, sin = _rotary_table(x.shape[-2], x.shape[-1], theta, x.device)
    if _tuned.takes(x):
        return _tuned.rotate(x, cos, sin)
    cos, sin = cos.to(x.dtype), sin.to(x.dtype)
    first, second = x.chunk(2, -1)
    return torch.cat([first * cos - second * sin, second * cos + first * sin], -1)


def embeddings() -> torch.Tensor:
    """The embeddings [B, L, D] of the tokens that x stands for, through the layer's input norm."""
    if not running.in_call:
        raise RuntimeError("embeddings() is only there while ablate runs forward or attention_map")
    result: torch.Tensor = torch.ops.ablate_engine.embeddings()
    return result


@functools.lru_cache(maxsize=8)
def _rotary_table(
    length: int, channels: int, theta: float, device: torch.device
) -> tuple[torch.Tensor, torch.Tensor]:
    exponents = torch.arange(0, channels, 2, dtype=torch.float64, device=device) / -channels
    angles = torch.arange(length, dtype=torch.float64, device=device).outer(theta**exponents)
    return angles.cos().float(), angles.sin().float()
