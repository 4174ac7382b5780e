"""What the library's functions know about the mixer that the engine ran last."""

import random
import sys
from collections.abc import Callable
from dataclasses import dataclass, field

import torch


@dataclass
class FlopCount:
    counted: Callable[[], int]  # By PyTorch, so far.
    correction: int = 0  # For operations that the built-in variants count in another way.

    def total(self) -> int:
        return self.counted() + self.correction


@dataclass
class Running:
    in_engine: bool = False
    rope_theta: float = 1e6
    rotates: bool = True
    tuned: bool = False  # The engine has tuned kernels for this device and precision.
    in_call: bool = False
    # Those of the engine's input that the mixer has been given.
    positions: slice = field(default_factory=lambda: slice(None))
    flop_count: FlopCount | None = None


running = Running()


def seed_everything(seed: int, device: str = "cpu") -> None:
    torch.default_generator.manual_seed(seed)
    if device != "cpu":
        torch.cuda.manual_seed(seed)
    random.seed(seed)
    if numpy := sys.modules.get("numpy"):
        numpy.random.seed(seed % 2**32)


def next_draws(device: str) -> list[float]:
    """A number from each of the generators that seed_everything seeds."""
    draws = [torch.rand((), device=each).item() for each in ("cpu", device)]
    numpy = sys.modules.get("numpy")
    return [*draws, random.random(), numpy.random.random() if numpy else 0]
