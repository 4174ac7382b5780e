"""A mixer's costs, from running it on one sequence x, which may be a shape without values."""

import contextlib
import dataclasses
import math
from collections.abc import Callable, Iterator
from typing import Any

import torch
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.utils.flop_counter import FlopCounterMode

from ._building import DEVIATION, Built
from ._cache import Cache
from ._decoding import decode, has_step
from ._errors import Refusal
from ._running import FlopCount, running
from ._site import Site


def _with_cpu_for_meta(function: Callable[..., Any]) -> Callable[..., Any]:
    def real(value: object) -> object:
        return "cpu" if isinstance(value, str) and value == "meta" else value

    return lambda *listed, **named: function(
        *map(real, listed), **{name: real(value) for name, value in named.items()}
    )


@contextlib.contextmanager
def _autocast_without_values() -> Iterator[None]:
    """Autocast refuses "meta", which is `x.device.type` for a shape without values."""
    places = [
        (torch.autocast, "__init__"),
        (torch, "is_autocast_enabled"),
        (torch, "get_autocast_dtype"),
    ]
    originals = [(holder, name, getattr(holder, name)) for holder, name in places]
    try:
        for holder, name, original in originals:
            setattr(holder, name, _with_cpu_for_meta(original))
        yield
    finally:
        for holder, name, original in originals:
            setattr(holder, name, original)


@contextlib.contextmanager
def _ready_for(built: Built, x: torch.Tensor) -> Iterator[None]:
    built.move(str(x.device))
    for name, tensor in built.tensors.items():
        if built.origins[name] == "engine":
            tensor.detach().nan_to_num_(DEVIATION)  # Those that `__init__` has left empty.
    with torch.device(x.device), _autocast_without_values():
        yield


def _counted(site: Site, built: Built, x: torch.Tensor) -> float:
    # The counter knows neither the engine's kernels nor PyTorch's fused attention on a CPU.
    plain = dataclasses.replace(site, tuned=False, bf16=False)
    counter = FlopCounterMode(display=False)
    running.flop_count = count = FlopCount(counter.get_total_flops)
    try:
        with _ready_for(built, x), torch.enable_grad(), sdpa_kernel(SDPBackend.MATH), counter:
            plain.call(built, "__call__", x, True, 0)
        return count.total()
    finally:
        running.flop_count = None


def flops(site: Site, layer: int, x: torch.Tensor) -> float:
    """By the built-in variants' rule: the matrix products of its forward pass."""
    built = site.build(layer, seed=layer)
    own = getattr(built.module, "flops", None)
    found = float(own(x.shape[1])) if callable(own) else _counted(site, built, x)
    if not 0 <= found < math.inf:
        raise Refusal(f"flops(length) must return a finite number from 0, not {found}")
    return found


def cache_sizes(site: Site, layer: int, x: torch.Tensor) -> dict[str, dict[str, int]]:
    """Each tensor's numbers and the bytes of one, after decoding x in its precision."""
    built = site.build(layer, seed=layer)
    if not has_step(built):
        raise Refusal(f"with config.layer = {layer}, it has no decode_step")
    site = dataclasses.replace(site, bf16=x.dtype == torch.bfloat16)
    cache = Cache()
    with _ready_for(built, x), torch.no_grad():
        decode(site, built, x, cache, seed=0, prompt=max(x.shape[1] - 1, 1))
    return {
        "counts": {name: kept.numel() for name, kept in cache.items()},
        "widths": {name: kept.element_size() for name, kept in cache.items()},
    }
