"""The recurrence and the short convolution of the built-in recurrent mixers.

Inside the engine they are its own operations. Elsewhere they are plain PyTorch.
"""

import contextlib
from collections.abc import Iterator

import torch
import torch.nn.functional as F

from . import _tuned
from ._cache import Cache
from ._running import running

_CHUNK = 32


def recurrence(
    q: torch.Tensor,
    k: torch.Tensor,
    v: torch.Tensor,
    log_decay: torch.Tensor | None = None,
    strength: torch.Tensor | None = None,
    *,
    delta_rule: bool = False,
    cache: Cache | None = None,
    name: str = "recurrence",
) -> torch.Tensor:
    """Each head has a float32 state S [K, V] that starts at 0. At each position:

        S = exp(log_decay) S
        S = S + k (strength u)ᵀ    where u is v, or by the delta rule v - Sᵀ k
        out = Sᵀ q

    q and k are [B, L, H or 1, K], and v and the result [B, L, H, V]. `log_decay` is at most 0, and
    is [B, L, H], or [B, L, H, K] for each row of S. `strength` is [B, L, H].

    With a cache, S is carried on in `cache[name]`.
    """
    _check_recurrence(q, k, v, log_decay, strength)
    batch, length, heads, values = v.shape
    wide = torch.promote_types(v.dtype, torch.float32)
    log_decay = v.new_zeros(v.shape[:3]) if log_decay is None else log_decay
    log_decay = (log_decay if log_decay.dim() == 4 else log_decay[..., None]).to(wide)
    if strength is None and delta_rule:
        strength = v.new_ones(v.shape[:3])
    strength = None if strength is None else strength.to(wide)
    zeros = (batch, heads, k.shape[3], values)
    state = None if cache is None else _kept(cache, name, zeros, log_decay)

    products = (3 if delta_rule else 2) * length * batch * heads * k.shape[3] * values
    with _as_one_operation(2 * products, v):
        if v.is_meta or v.numel() == 0:
            out = torch.empty_like(v)
        elif _engine_takes(cache, q, k, v, log_decay, strength):
            # The engine writes into the state.
            state = None if state is None else state.clone(memory_format=torch.contiguous_format)
            tuned = all(map(_tuned.takes, (q, k, v)))
            out = torch.ops.ablate_engine.recurrence(
                q, k, v, log_decay, strength, delta_rule, state, tuned
            )
            out = _tuned.unchanged(out, q, k, v, log_decay, strength)
        else:
            start = log_decay.new_zeros(zeros) if state is None else state
            out, state = _plain_recurrence(q, k, v, log_decay, strength, delta_rule, start)
    if cache is not None and state is not None:
        cache[name] = state
    return out


def short_convolution(
    x: torch.Tensor,
    weight: torch.Tensor,
    bias: torch.Tensor | None = None,
    *,
    cache: Cache | None = None,
    name: str = "convolution",
) -> torch.Tensor:
    """SiLU of a causal convolution of each channel of x [B, L, C].

    `weight` [C, 1, taps] and `bias` [C] are as those of `nn.Conv1d(C, C, taps, groups=C)`.

    With a cache, the last taps - 1 positions are kept in `cache[name]`, as float32.
    """
    if x.dim() != 3 or weight.dim() != 3 or weight.shape[:2] != (x.shape[2], 1):
        raise _bad_shapes(
            "short_convolution", "x [B, L, C], weight [C, 1, taps]", x=x, weight=weight
        )
    if bias is not None and bias.shape != x.shape[2:]:
        raise _bad_shapes("short_convolution", "x [B, L, C], bias [C]", x=x, bias=bias)
    _require_one_device(x, weight, bias)
    batch, length, channels = x.shape
    wide = torch.promote_types(x.dtype, torch.float32)
    weight = weight.to(wide)
    bias = None if bias is None else bias.to(wide).contiguous()
    earlier = weight.shape[2] - 1
    if cache is not None:
        x = torch.cat([_kept(cache, name, (batch, earlier, channels), weight).to(x.dtype), x], 1)
        cache[name] = x[:, length:].to(wide, copy=True)

    with _as_one_operation(2 * batch * length * weight.numel(), x):
        if _engine_takes(None, x, weight, bias):
            out = torch.ops.ablate_engine.short_convolution(x, weight, bias, _tuned.takes(x[None]))
            out = _tuned.unchanged(out, x, weight, bias)
        else:
            sums = F.conv1d(F.pad(x.mT.to(wide), (earlier, 0)), weight, bias, groups=channels)
            out = F.silu(sums).mT.to(x.dtype).contiguous()
    return out if cache is None else out[:, earlier:].contiguous()


def _bad_shapes(function: str, needed: str, **given: torch.Tensor) -> ValueError:
    found = ", ".join(f"{name} {list(x.shape)}" for name, x in given.items())
    return ValueError(f"{function} needs {needed}; it was given {found}")


def _require_one_device(*tensors: torch.Tensor | None) -> None:
    devices = {x.device for x in tensors if x is not None}
    if len(devices) > 1:
        raise ValueError(f"its tensors must be on one device, not on {sorted(map(str, devices))}")


def _check_recurrence(
    q: torch.Tensor,
    k: torch.Tensor,
    v: torch.Tensor,
    log_decay: torch.Tensor | None,
    strength: torch.Tensor | None,
) -> None:
    """The engine's loops trust these shapes."""
    heads = v.shape[:3]
    if not (
        v.dim() == k.dim() == 4 and q.shape == k.shape and k.shape[:3] in (heads, (*heads[:2], 1))
    ):
        raise _bad_shapes("recurrence", "q and k [B, L, H or 1, K], v [B, L, H, V]", q=q, k=k, v=v)
    decays = (heads, (*heads, 1), (*heads, k.shape[3]))
    if log_decay is not None and log_decay.shape not in decays:
        needed = "log_decay [B, L, H] or [B, L, H, K]"
        raise _bad_shapes("recurrence", needed, log_decay=log_decay, k=k, v=v)
    if strength is not None and strength.shape != heads:
        raise _bad_shapes("recurrence", "strength [B, L, H]", strength=strength, v=v)
    _require_one_device(q, k, v, log_decay, strength)


def _kept(cache: Cache, name: str, shape: tuple[int, ...], like: torch.Tensor) -> torch.Tensor:
    """Zeros at first. It has the type and the device of `like`."""
    if name not in cache:
        return like.new_zeros(shape)
    if cache[name].shape != shape:
        raise ValueError(
            f"cache[{name!r}] is {list(cache[name].shape)}, where this call keeps {list(shape)}; "
            "give each call a name of its own"
        )
    return cache[name].to(like)


def _engine_takes(cache: Cache | None, *tensors: torch.Tensor | None) -> bool:
    # Its recurrence has no gradient once it carries a state.
    return (cache is None or not torch.is_grad_enabled()) and all(
        _tuned.is_real(x) and x.dtype in (torch.float32, torch.bfloat16)
        for x in tensors
        if x is not None
    )


@contextlib.contextmanager
def _as_one_operation(flops: int, x: torch.Tensor) -> Iterator[None]:
    """It chooses its own precision, and costs the FLOPs of its definition, as in the built-ins."""
    count = running.flop_count
    before = count.total() if count else 0
    with torch.autocast("cuda" if x.is_cuda else "cpu", enabled=False):
        yield
    if count:
        count.correction += before + flops - count.total()


def _plain_recurrence(
    q: torch.Tensor,
    k: torch.Tensor,
    v: torch.Tensor,
    log_decay: torch.Tensor,
    strength: torch.Tensor | None,
    delta_rule: bool,
    state: torch.Tensor,
) -> tuple[torch.Tensor, torch.Tensor]:
    """The outputs and the last state, a chunk of positions at a time."""
    strength = torch.ones_like(v[..., 0]) if strength is None else strength
    parts = (q, k, v, log_decay, strength[..., None])
    outputs = []
    for queries, keys, values, logs, strengths in zip(
        *(x.to(state.dtype).transpose(1, 2).split(_CHUNK, 2) for x in parts), strict=True
    ):
        # Entry i, j is the decay after position j up to i. The difference of two running sums would
        # lose its digits after one huge decay.
        at = torch.arange(keys.shape[2], device=keys.device)
        distance = (at[:, None] - at)[..., None]
        between = logs[:, :, :, None].where(distance > 0, 0).cumsum(2).exp() * (distance >= 0)
        decayed_keys = between * keys[:, :, None]
        from_start = logs.cumsum(2).exp()
        written = strengths * values
        if delta_rule:
            written = torch.linalg.solve_triangular(
                strengths * (decayed_keys @ keys[..., None])[..., 0],
                written - strengths * ((from_start * keys) @ state),
                upper=False,
                unitriangular=True,
            )
        scores = (decayed_keys @ queries[..., None])[..., 0]
        outputs.append((from_start * queries) @ state + scores @ written)
        state = from_start[:, :, -1, :, None] * state + decayed_keys[:, :, -1].mT @ written
    return torch.cat(outputs, 2).transpose(1, 2).to(v.dtype).contiguous(), state
