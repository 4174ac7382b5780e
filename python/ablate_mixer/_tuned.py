"""Sends rotary positions and plain causal attention to the engine's tuned kernels.

Matrix products get there below autograd; see worker/engine/python/operators.cc.
"""

from collections.abc import Callable
from typing import Any

import torch
import torch.nn.functional as F

from ._running import running

_pytorch_attention = F.scaled_dot_product_attention


def is_real(x: torch.Tensor) -> bool:
    """Whether the engine can work on this tensor, which a compiler or torch.func only pretends."""
    return (
        running.in_engine
        and not torch.compiler.is_compiling()
        and not torch._C._are_functorch_transforms_active()
        and type(x) in (torch.Tensor, torch.nn.Parameter)
        and not x.is_meta
        and x.numel() > 0
    )


def takes(x: torch.Tensor) -> bool:
    """Whether the tuned kernels can work on these heads."""
    return (
        running.tuned
        and is_real(x)
        and type(x) is torch.Tensor
        and x.dim() == 4
        and x.dtype == torch.float32
        and x.is_cpu
        and not torch.is_autocast_enabled("cpu")
    )


class _Rotate(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: torch.Tensor, cos: torch.Tensor, sin: torch.Tensor) -> Any:
        ctx.table = cos, sin
        return torch.ops.ablate_engine.rotate(x, cos, sin)

    @staticmethod
    def backward(ctx: Any, gradient: torch.Tensor) -> Any:
        cos, sin = ctx.table
        return _rotate(gradient, cos, -sin), None, None


_rotate: Callable[..., torch.Tensor] = _Rotate.apply


def rotate(x: torch.Tensor, cos: torch.Tensor, sin: torch.Tensor) -> torch.Tensor:
    return _rotate(x.transpose(1, 2), cos, sin).transpose(1, 2)


class _Unchanged(torch.autograd.Function):
    """Has autograd object, as for its own kernels, if one of `kept` is later changed in place."""

    @staticmethod
    def forward(ctx: Any, result: torch.Tensor, *kept: torch.Tensor | None) -> torch.Tensor:
        ctx.save_for_backward(*kept)
        return result.detach()

    @staticmethod
    def backward(ctx: Any, gradient: torch.Tensor) -> Any:
        return gradient, *(None for _ in ctx.saved_tensors)


unchanged: Callable[..., torch.Tensor] = _Unchanged.apply


def _attention(
    query: torch.Tensor,
    key: torch.Tensor,
    value: torch.Tensor,
    attn_mask: torch.Tensor | None = None,
    dropout_p: float = 0.0,
    is_causal: bool = False,
    scale: float | None = None,
    enable_gqa: bool = False,
) -> torch.Tensor:
    if is_causal and running.flop_count:  # The half of the map that it leaves out.
        scores = query.shape[:-1].numel() * key.shape[-2]
        running.flop_count.correction -= scores * (query.shape[-1] + value.shape[-1])
    plain = is_causal and attn_mask is None and dropout_p == 0 and scale is None
    if plain and all(map(takes, (query, key, value))):
        batch, heads, length, channels = query.shape
        kv_heads = key.shape[1]
        if key.shape == value.shape == (batch, kv_heads, length, channels) and (
            kv_heads == heads or (enable_gqa and heads % kv_heads == 0)
        ):
            inputs = [x.transpose(1, 2) for x in (query, key, value)]
            out = torch.ops.ablate_engine.attention(*inputs)
            return unchanged(out, out, *inputs).transpose(1, 2)
    return _pytorch_attention(
        query, key, value, attn_mask, dropout_p, is_causal, scale=scale, enable_gqa=enable_gqa
    )


def route_attention() -> None:
    F.scaled_dot_product_attention = _attention
