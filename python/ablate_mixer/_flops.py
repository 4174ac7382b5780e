"""A mixer's FLOPs by the built-in variants' rule: the matrix products of its forward pass."""

import dataclasses
import math

import torch
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.utils.flop_counter import FlopCounterMode

from ._building import DEVIATION, Built
from ._errors import Refusal
from ._running import running
from ._site import Site


def _counted(site: Site, built: Built, x: torch.Tensor) -> float:
    built.move(str(x.device))
    for name, tensor in built.tensors.items():
        if built.origins[name] == "engine":
            tensor.detach().nan_to_num_(DEVIATION)  # Those that `__init__` has left empty.
    # The counter knows neither the engine's kernels nor PyTorch's fused attention on a CPU.
    plain = dataclasses.replace(site, tuned=False, bf16=False)
    counter = FlopCounterMode(display=False)
    running.masked_flops = 0
    try:
        with torch.enable_grad(), sdpa_kernel(SDPBackend.MATH), torch.device(x.device), counter:
            plain.call(built, "__call__", x, True, 0)
        return counter.get_total_flops() - running.masked_flops
    finally:
        running.masked_flops = None


def flops(site: Site, layer: int, x: torch.Tensor) -> float:
    """For the one sequence of x, which may be a shape without values."""
    built = site.build(layer, seed=layer)
    own = getattr(built.module, "flops", None)
    found = float(own(x.shape[1])) if callable(own) else _counted(site, built, x)
    if not 0 <= found < math.inf:
        raise Refusal(f"flops(length) must return a finite number from 0, not {found}")
    return found
