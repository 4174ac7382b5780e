"""The speed of large matrix products in PyTorch's two libraries."""

import time
from collections.abc import Callable

import torch


def best_seconds(product: Callable[[], object], repeats: int) -> float:
    def timed() -> float:
        start = time.perf_counter()
        product()
        return time.perf_counter() - start

    return min(timed() for _ in range(repeats))


def speeds_at(size: int, repeats: int) -> dict[str, float]:
    a, b, out = torch.randn(3, size, size)
    blocked_a, blocked_b = a.to_mkldnn(), b.to_mkldnn()
    products = {
        "MKL": lambda: torch.mm(a, b, out=out),
        "oneDNN": lambda: torch.ops.aten.mkldnn_linear(blocked_a, blocked_b),
    }
    return {name: 2 * size**3 / best_seconds(each, repeats) for name, each in products.items()}


def product_speeds(sizes: list[int], repeats: int) -> dict[str, float]:
    """Each library's best FLOP/s."""
    trials = [speeds_at(size, repeats) for size in sizes]
    return {name: max(trial[name] for trial in trials) for name in trials[0]}
