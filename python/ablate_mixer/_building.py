"""From a variant's program to a module, and who sets each of its tensors at the start."""

import contextlib
from collections.abc import Iterator, Mapping
from typing import Any, Literal

import torch
from torch import nn

from ._config import Config
from ._errors import Refusal
from ._program import Program
from ._running import seed_everything
from ._state import State, unstored_state

# "engine": by the engine's rule, from the seed, the name and the shape. "own": as __init__ left it.
# "constant": the same, and never trained.
Origin = Literal["engine", "own", "constant"]

DEVIATION = 0.02


class _Defaults:
    """Starts each Linear and Embedding on the engine's scale, and numbers their tensors."""

    def __init__(self, given: Mapping[int, torch.Tensor], plain: bool) -> None:
        self._given = given
        self._plain = plain
        self._originals: dict[Any, Any] = {
            kind: kind.reset_parameters for kind in (nn.Linear, nn.Embedding)
        }
        self._layers: dict[int, nn.Module] = {}
        self._numbers: dict[object, int] = {}
        # By a tensor's id: itself, its number, and a copy of its default values.
        self._started: dict[int, tuple[torch.Tensor, int, torch.Tensor]] = {}

    def _start(self, tensor: torch.Tensor, is_bias: bool) -> None:
        nn.init.zeros_(tensor) if is_bias else nn.init.normal_(tensor, std=DEVIATION)
        # Two weights that were drawn alike, by seeding twice, stay alike.
        is_drawn = not (is_bias or tensor.is_meta)
        draw = (tensor.shape, *tensor.flatten()[:4].tolist()) if is_drawn else object()
        is_first = draw not in self._numbers
        number = self._numbers.setdefault(draw, len(self._numbers))
        if number in self._given and self._given[number].shape == tensor.shape:
            tensor.detach().copy_(self._given[number])
        if is_first:
            self._started[id(tensor)] = (tensor, number, tensor.detach().clone())

    def _reset(self, layer: nn.Module, kind: type) -> None:
        is_again = id(layer) in self._layers  # So not by its constructor: the mixer asks for it.
        self._layers[id(layer)] = layer
        for name, tensor in layer.named_parameters(recurse=False):
            if not is_again:
                self._start(tensor, name == "bias")
                continue
            self._started.pop(id(tensor), None)
            if self._plain and name != "bias":
                nn.init.normal_(tensor, std=DEVIATION)
        if is_again and not self._plain:
            self._originals[kind](layer)
        if isinstance(layer, nn.Embedding):
            layer._fill_padding_idx_with_zero()

    @contextlib.contextmanager
    def applied(self) -> Iterator[None]:
        try:
            for kind in self._originals:
                kind.reset_parameters = lambda layer, kind=kind: self._reset(layer, kind)
            yield
        finally:
            for kind, original in self._originals.items():
                kind.reset_parameters = original

    def number_if_untouched(self, tensor: torch.Tensor) -> int | None:
        if id(tensor) not in self._started:
            return None
        _, number, default = self._started[id(tensor)]
        return number if torch.equal(tensor, default) else None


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


def _origin(name: str, tensor: torch.Tensor, is_untouched: bool) -> Origin:
    if not (isinstance(tensor, nn.Parameter) and tensor.requires_grad):
        return "constant"
    if tensor.dtype != torch.float32:
        raise Refusal(
            f"the parameter {name} is {tensor.dtype}, but parameters must be float32; convert it "
            "in forward, a complex one with torch.view_as_complex"
        )
    unset = tensor.isnan()
    if unset.all() or is_untouched:
        return "engine"
    if unset.any():
        raise Refusal(f"a part of the parameter {name} is NaN or was never set")
    return "own"


class Built:
    """A mixer as its `__init__` leaves it: on the CPU, so that every device has the same values."""

    def __init__(
        self,
        program: Program,
        config: Config,
        seed: int,
        given: Mapping[int, torch.Tensor] | None = None,
        file_seed: int | None = None,
    ) -> None:
        """`given` has the values of untouched tensors, by their numbers in another build.

        Without it the build is plain, as in version 1 of Python variants: the file's own seeding
        holds in `__init__`, and `reset_parameters` never has PyTorch's meaning. That decides what
        a model does not store, so it must stay as it is.
        """
        defaults = _Defaults(given or {}, plain=given is None)
        seed_everything(seed if file_seed is None else file_seed)
        with defaults.applied(), _empty_as_nan(), torch.enable_grad():
            mixer_class = program.mixer_class()
            if given is not None:
                seed_everything(seed)
            self.module = mixer_class(config)
        _refuse_hidden_parameters(self.module)
        self.program = program
        self.config = config
        self.tensors = stored_tensors(self.module)
        numbers = {name: defaults.number_if_untouched(each) for name, each in self.tensors.items()}
        self.origins = {
            name: _origin(name, tensor, numbers[name] is not None)
            for name, tensor in self.tensors.items()
        }
        # Of the Linears' and Embeddings' tensors that the engine sets.
        self.numbers = {
            name: number
            for name, number in numbers.items()
            if number is not None and self.origins[name] == "engine"
        }

    def unstored(self) -> State:
        return unstored_state(self.module, self.program, self.tensors.values())

    def move(self, device: str) -> None:
        """PyTorch itself leaves behind the tensors that are plain attributes."""
        self.module.to(device)
        for part in self.module.modules():
            for name, value in vars(part).items():
                if isinstance(value, torch.Tensor):
                    vars(part)[name] = value.to(device)
        self.tensors = stored_tensors(self.module)
