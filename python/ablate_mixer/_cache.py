"""What a mixer keeps between the steps of decoding."""

import torch


class Cache(dict[str, torch.Tensor]):
    """One layer's tensors for one batch, each with the sequences as its first dimension.

    `length` counts the positions before this step. Outside the engine, the caller advances it.
    """

    __slots__ = ("length",)  # Any other attribute would be lost after the step.

    def __init__(self) -> None:
        super().__init__()
        self.length = 0

    def __bool__(self) -> bool:
        """True even while it is empty, so that `if cache` tells decoding from the full pass."""
        return True

    def append(self, name: str, x: torch.Tensor, dim: int = 1) -> torch.Tensor:
        """Adds the step's positions, which are along `dim`, and returns all that it has so far."""
        self[name] = torch.cat([self[name], x], dim) if name in self else x
        return self[name]
