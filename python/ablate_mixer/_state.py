"""All that a mixer holds outside its `state_dict`, in its attributes and in its files' globals."""

import collections
import functools
import sys
import types
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import torch
from torch import nn

from ._program import Program

# Numbers, text and tensors, by the expression that gives each.
State = dict[str, object]

_PLAIN = bool | int | float | complex | str | bytes | None
_OF_EVERY_MODULE = frozenset(vars(nn.Module()))


def _attributes(module: nn.Module) -> dict[str, object]:
    """Without a weight that a hook makes anew before each call, as `weight_norm`'s does."""
    own = {
        name: value
        for name, value in vars(module).items()
        if name not in _OF_EVERY_MODULE
        and not (module._forward_pre_hooks and getattr(value, "grad_fn", None))
    }
    return own | module._parameters | module._buffers | module._modules


def _parts(value: object, program: Program) -> Iterator[tuple[str, object]]:
    """Each with what follows the value's own expression."""
    is_variants = getattr(value, "__module__", None) in program.modules
    if isinstance(value, dict):
        yield ".keys()", [key for key in value if isinstance(key, _PLAIN)]
        yield from ((f"[{key!r}]", item) for key, item in value.items())
    elif isinstance(value, list | tuple | collections.deque):
        yield from ((f"[{index}]", item) for index, item in enumerate(value))
        yield "", len(value)
    elif isinstance(value, set | frozenset):
        yield "", repr(sorted(repr(item) for item in value if isinstance(item, _PLAIN)))
    elif isinstance(value, nn.Module):
        yield "", type(value).__qualname__
        yield from ((f".{name}", item) for name, item in _attributes(value).items())
    elif isinstance(value, functools.partial):
        yield from ((".args", value.args), (".keywords", value.keywords))
    elif isinstance(value, types.FunctionType | types.BuiltinFunctionType):
        yield "", value.__qualname__
        if is_variants and isinstance(value, types.FunctionType):
            yield from ((".__defaults__", value.__defaults__), (".__dict__", vars(value)))
            yield ".__closure__", value.__closure__
    elif isinstance(value, types.CellType):
        if value != types.CellType():
            yield "", value.cell_contents
    elif is_variants or isinstance(value, types.SimpleNamespace):
        members = getattr(value, "__dict__", {}).items()
        yield from ((f".{name}", item) for name, item in members if not name.startswith("__"))


def _walk(roots: Iterable[tuple[str, object]], program: Program, skip: Iterable[object]) -> State:
    numpy = sys.modules.get("numpy")
    state: State = {}
    seen = {id(value): value for value in skip}  # It keeps them alive, so that no id comes again.
    waiting = collections.deque(roots)
    while waiting:
        path, value = waiting.popleft()
        if isinstance(value, _PLAIN):
            state[path] = value
        elif id(value) not in seen:
            seen[id(value)] = value
            if isinstance(value, torch.Tensor):
                state[path] = value
            elif numpy and isinstance(value, numpy.ndarray | numpy.generic):
                state[path] = value.tobytes()
            else:
                waiting.extend((path + suffix, part) for suffix, part in _parts(value, program))
    return state


def _globals(program: Program) -> list[tuple[str, object]]:
    return [
        (name, value)
        for module in program.modules.values()
        for name, value in vars(module).items()
        if not name.startswith("__")
    ]


def global_state(program: Program) -> State:
    return _walk(_globals(program), program, ())


def unstored_state(module: nn.Module, program: Program, stored: Iterable[torch.Tensor]) -> State:
    attributes = ((f"self.{name}", value) for name, value in _attributes(module).items())
    return _walk([*attributes, *_globals(program)], program, [module, *stored])


def scalars(module: nn.Module, program: Program) -> dict[tuple[object, str], Any]:
    """Copies of the single numbers that its modules, classes and files hold, by holder and name."""
    classes = [value for _, value in _globals(program) if isinstance(value, type)]
    holders: dict[object, Mapping[str, object]] = {
        **{part: vars(part) | part._buffers for part in module.modules()},
        **{each: vars(each) for each in classes if each.__module__ in program.modules},
        **{each: vars(each) for each in program.modules.values()},
    }
    return {
        (holder, name): value.detach().clone() if isinstance(value, torch.Tensor) else value
        for holder, members in holders.items()
        for name, value in members.items()
        if type(value) in (int, float)
        or (isinstance(value, torch.Tensor) and value.numel() == 1 and value.dtype != torch.bool)
    }


def is_same(first: object, second: object) -> bool:
    """NaN equals itself here."""
    if not (isinstance(first, torch.Tensor) and isinstance(second, torch.Tensor)):
        return repr(first) == repr(second)
    if first.is_meta or (first.shape, first.dtype) != (second.shape, second.dtype):
        return first.is_meta and second.is_meta
    ours, theirs = first.detach().to_dense().cpu(), second.detach().to_dense().cpu()
    return bool(((ours == theirs) | (ours.isnan() & theirs.isnan())).all())


def differing(first: State, second: State) -> list[str]:
    return [path for path in first if path in second and not is_same(first[path], second[path])]


def _bytes_used(tensor: torch.Tensor) -> torch.Tensor:
    used = torch.zeros(tensor.untyped_storage().nbytes(), dtype=torch.bool)
    size = tensor.element_size()
    strides = [size * stride for stride in tensor.stride()]
    start = size * int(tensor.storage_offset())
    used.as_strided([*tensor.shape, size], [*strides, 1], start).fill_(True)
    return used


def overlap(first: torch.Tensor, second: torch.Tensor) -> bool:
    """Whether a change to one would change the other."""
    if not all(x.layout == torch.strided and x.numel() > 0 for x in (first, second)):
        return False
    if first.untyped_storage().data_ptr() != second.untyped_storage().data_ptr():
        return False
    return bool((_bytes_used(first) & _bytes_used(second)).any())
