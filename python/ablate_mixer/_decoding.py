"""Runs a mixer's `decode_step` as docs/own-variant.md promises it will be run."""

import torch

from ._building import Built
from ._cache import Cache
from ._errors import Refusal, described, require_like
from ._running import running
from ._site import Site


def has_step(built: Built) -> bool:
    return hasattr(built.module, "decode_step")


def _refuse_other_contents(cache: Cache, x: torch.Tensor) -> None:
    """The engine counts the tensors' bytes, and copies their sequences into other batches."""
    for name, kept in cache.items():
        if not (isinstance(name, str) and isinstance(kept, torch.Tensor)):
            raise Refusal(
                f"cache[{name!r}] is {described(kept)}, but the cache holds only tensors, each "
                "under a string; cache.length is the number of positions so far"
            )
        if (kept.shape[:1], kept.device) != (x.shape[:1], x.device):
            raise Refusal(
                f"cache[{name!r}] is {described(kept)}, but must be on {x.device} and have the "
                f"sequences, here {len(x)}, as its first dimension"
            )


def decode(
    site: Site, built: Built, x: torch.Tensor, cache: Cache, seed: int, prompt: int
) -> torch.Tensor:
    """Takes x's first `prompt` positions in one step, and the others one at a time."""
    out = torch.empty_like(x)
    start, begin = cache.length, 0
    try:
        for end in range(prompt, x.shape[1] + 1):
            running.positions = slice(begin, end)
            part = x[:, begin:end]
            found = site.call(built, "decode_step", part, False, seed, cache)
            out[:, begin:end] = require_like(part, found, "decode_step")
            _refuse_other_contents(cache, x)
            cache.length, begin = start + end, end
    finally:
        running.positions = slice(None)
    return out
