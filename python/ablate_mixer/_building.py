"""From a file's text to a module, and who sets each of its tensors at the start."""

import contextlib
import linecache
import random
import sys
import types
from collections.abc import Iterator
from typing import Any, Literal

import torch
from torch import nn

from ._config import Config
from ._errors import SOURCE_NAME, Refusal

# "engine": by the engine's rule, from the seed, the name and the shape. "own": as __init__ left it.
# "constant": the same, and never trained.
Origin = Literal["engine", "own", "constant"]

_DEVIATION = 0.02


def seed_everything(seed: int, device: str = "cpu") -> None:
    torch.default_generator.manual_seed(seed)
    if device != "cpu":
        torch.cuda.manual_seed(seed)
    random.seed(seed)
    if numpy := sys.modules.get("numpy"):
        numpy.random.seed(seed % 2**32)


def _mixer_class(source: str) -> type[nn.Module]:
    """Runs the file anew, so that no layer can pass anything to another through its globals."""
    source = source.removeprefix("\ufeff").replace("\r\n", "\n")
    lines = [line + "\n" for line in source.split("\n")]
    linecache.cache[SOURCE_NAME] = (len(source), None, lines, SOURCE_NAME)
    file = sys.modules["mixer"] = types.ModuleType("mixer")
    exec(compile(source, SOURCE_NAME, "exec", dont_inherit=True), vars(file))
    found = getattr(file, "Mixer", None)
    if not (isinstance(found, type) and issubclass(found, nn.Module)):
        raise Refusal("the file must define `class Mixer(torch.nn.Module)`")
    return found


@contextlib.contextmanager
def _engine_defaults() -> Iterator[list[tuple[torch.Tensor, torch.Tensor]]]:
    """Linear and Embedding start on the engine's scale. Yields their tensors, each with a copy."""
    defaults: list[tuple[torch.Tensor, torch.Tensor]] = []

    def reset(layer: nn.Module) -> None:
        for name, tensor in layer.named_parameters(recurse=False):
            if name == "bias":
                nn.init.zeros_(tensor)
            else:
                nn.init.normal_(tensor, std=_DEVIATION)
            defaults.append((tensor, tensor.detach().clone()))
        if isinstance(layer, nn.Embedding):
            layer._fill_padding_idx_with_zero()

    originals: dict[Any, Any] = {kind: kind.reset_parameters for kind in (nn.Linear, nn.Embedding)}
    try:
        for kind in originals:
            kind.reset_parameters = reset
        yield defaults
    finally:
        for kind, original in originals.items():
            kind.reset_parameters = original


@contextlib.contextmanager
def _empty_as_nan() -> Iterator[None]:
    """The engine has turned deterministic algorithms on, without which this does nothing."""
    torch._C._set_deterministic_fill_uninitialized_memory(True)
    try:
        yield
    finally:
        torch._C._set_deterministic_fill_uninitialized_memory(False)


def stored_tensors(module: nn.Module) -> dict[str, torch.Tensor]:
    """The parameters and persistent buffers. One that has two names comes under the first."""
    unique: dict[int, tuple[str, torch.Tensor]] = {}
    for name, tensor in module.state_dict(keep_vars=True).items():
        if not isinstance(tensor, torch.Tensor) or nn.parameter.is_lazy(tensor):
            raise Refusal(f"{name} must be a tensor that has its shape when __init__ ends")
        unique.setdefault(id(tensor), (name, tensor))
    return dict(unique.values())


def unstored_tensors(module: nn.Module) -> dict[str, torch.Tensor]:
    """The buffers that are not persistent, and tensors that are plain attributes."""
    stored = {id(tensor) for tensor in stored_tensors(module).values()}
    return {
        f"{path}.{name}".removeprefix("."): value
        for path, part in module.named_modules()
        for name, value in (vars(part) | part._buffers).items()
        if isinstance(value, torch.Tensor) and id(value) not in stored
    }


def _parameters_in(value: object) -> Iterator[nn.Parameter]:
    if isinstance(value, nn.Parameter):
        yield value
    elif isinstance(value, nn.Module):
        yield from value.parameters()
    elif isinstance(value, list | tuple | dict):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _parameters_in(item)


def _refuse_hidden_parameters(module: nn.Module) -> None:
    """PyTorch does not see layers in a plain list, and would silently leave them untrained."""
    known = {id(parameter) for parameter in module.parameters()}
    for part in module.modules():
        for name, value in vars(part).items():
            if any(each.requires_grad and id(each) not in known for each in _parameters_in(value)):
                raise Refusal(
                    f"{name} holds parameters that would never be trained; use nn.ModuleList, "
                    "nn.ModuleDict or nn.ParameterList"
                )


def _origin(name: str, tensor: torch.Tensor, default: torch.Tensor | None) -> Origin:
    if not (isinstance(tensor, nn.Parameter) and tensor.requires_grad):
        return "constant"
    if tensor.dtype != torch.float32:
        raise Refusal(
            f"the parameter {name} is {tensor.dtype}, but parameters must be float32; convert it "
            "in forward, a complex one with torch.view_as_complex"
        )
    unset = tensor.isnan()
    if unset.all() or (default is not None and torch.equal(tensor, default)):
        return "engine"
    if unset.any():
        raise Refusal(f"a part of the parameter {name} is NaN or was never set")
    return "own"


def build(source: str, config: Config, seed: int) -> tuple[nn.Module, dict[str, Origin]]:
    """On the CPU, so that the values are the same for every device."""
    seed_everything(seed)
    with _engine_defaults() as defaults, _empty_as_nan(), torch.enable_grad():
        module = _mixer_class(source)(config)
    _refuse_hidden_parameters(module)
    copies = {id(tensor): copy for tensor, copy in defaults}
    return module, {
        name: _origin(name, tensor, copies.get(id(tensor)))
        for name, tensor in stored_tensors(module).items()
    }
