"""What a variant written in Python may import. See docs/own-variant.md.

All but `embeddings` also works outside the engine, for trying a mixer in plain PyTorch.
"""

import functools

import torch

from . import _tuned
from ._cache import Cache
from ._config import Config
from ._recurrent import recurrence, short_convolution
from ._running import running

__all__ = ["Cache", "Config", "embeddings", "recurrence", "rotary", "short_convolution"]


def rotary(x: torch.Tensor, theta: float | None = None, *, start: int = 0) -> torch.Tensor:
    """Rotary positions on x [..., L, dh], such as [B, H, L, dh], as the built-in mixers have them.

    Channel i turns with channel i + dh/2. `theta` is the model's `rope_theta` unless it is given.
    The first position is `start`. Under `model.positions: none` nothing turns.
    """
    if x.dim() < 2 or x.shape[-1] % 2:
        raise ValueError(f"rotary needs [..., L, dh] with an even dh, not {list(x.shape)}")
    if not running.rotates:
        return x.clone()
    theta = running.rope_theta if theta is None else theta
    cos, sin = _rotary_table(start, x.shape[-2], x.shape[-1], theta, x.device)
    if _tuned.takes(x):
        return _tuned.rotate(x, cos, sin)
    cos, sin = cos.to(x.dtype), sin.to(x.dtype)
    first, second = x.chunk(2, -1)
    return torch.cat([first * cos - second * sin, second * cos + first * sin], -1)


def embeddings() -> torch.Tensor:
    """The embeddings [B, L, D] of the tokens that x stands for, through the layer's input norm."""
    if not running.in_call:
        raise RuntimeError("embeddings() is only there while ablate runs a method of the Mixer")
    result: torch.Tensor = torch.ops.ablate_engine.embeddings()
    return result[:, running.positions].contiguous()


@functools.lru_cache(maxsize=8)
def _rotary_table(
    start: int, length: int, channels: int, theta: float, device: torch.device
) -> tuple[torch.Tensor, torch.Tensor]:
    exponents = torch.arange(0, channels, 2, dtype=torch.float64, device=device) / -channels
    positions = torch.arange(start, start + length, dtype=torch.float64, device=device)
    angles = positions.outer(theta**exponents)
    return angles.cos().float(), angles.sin().float()
