"""What the library's functions know about the mixer that the engine ran last."""

import random
import sys
from dataclasses import dataclass

import torch


@dataclass
class Running:
    rope_theta: float = 1e6
    rotates: bool = True
    tuned: bool = False  # The engine has tuned kernels for this device and precision.
    in_call: bool = False
    # While FLOPs are counted: those of the halves of attention that `is_causal` leaves out.
    masked_flops: int | None = None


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
