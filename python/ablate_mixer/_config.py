"""What a mixer's `__init__` is given."""

from dataclasses import dataclass, fields
from typing import Any


@dataclass
class _Sizes:
    hidden: int
    heads: int
    kv_heads: int
    head_dim: int
    context: int
    layer: int = 0  # Counts from 0, as the tensors' names do.
    layers: int = 1
    qk_norm: bool = False
    rope_theta: float = 1e6
    norm_epsilon: float = 1e-6
    # Variants commonly have options called `positions` and `qkv_bias`, with defaults of their own.
    model_positions: str = "rotary"
    model_qkv_bias: bool = True


_SIZE_NAMES = frozenset(field.name for field in fields(_Sizes))


class Config(_Sizes):
    """The model's sizes and the variant's options, all as attributes."""

    def __init__(self, options: dict[str, Any] | None = None, **sizes: Any) -> None:
        sizes.setdefault("model_qkv_bias", not sizes.get("qk_norm"))
        super().__init__(**sizes)
        self._options = dict(options or {})
        self._unread = set(self._options)
        for name in self._options:
            if name in _SIZE_NAMES or name == "options" or name.startswith("_"):
                raise ValueError(f"an option cannot be named '{name}'; config has that for itself")

    @property
    def options(self) -> dict[str, Any]:
        self._unread.clear()
        return self._options

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_") or name not in self._options:
            raise AttributeError(
                f"config has no '{name}'; give the variant that option, or read it with a "
                f"default: getattr(config, '{name}', DEFAULT)"
            )
        self._unread.discard(name)
        return self._options[name]
