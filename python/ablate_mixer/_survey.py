"""The checks that need all of a variant's layers at once, or its random generators."""

import contextlib
import dataclasses
from collections.abc import Iterator
from typing import Any

import torch

from ._building import DEVIATION, Built
from ._config import Config
from ._decay import exempt_parameters
from ._errors import is_out_of_memory
from ._program import Program
from ._running import next_draws, seed_everything
from ._site import Site
from ._state import differing, global_state, is_same, scalars

_SEED = 0x5EED_1357_9BDF  # None that a file would set itself.
# Enough to see a branch that one call in twenty drops.
_SEEDS_IN_EVALUATION = 200
_LATER_CALLS = (10**2, 10**4, 10**7)


def _normal(like: torch.Tensor, seed: int) -> torch.Tensor:
    values = torch.randn(like.shape, generator=torch.Generator().manual_seed(seed))
    return values.to(like.device, like.dtype)


def is_corrected(site: Site, layer: int) -> bool:
    """Whether version 1 of Python variants started or decayed this layer in another way."""
    plain = site.build(layer, _SEED)
    given = {
        number: DEVIATION * _normal(plain.tensors[name], number) * (plain.tensors[name] != 0)
        for name, number in plain.numbers.items()
    }
    expected = plain.tensors | {name: given[number] for name, number in plain.numbers.items()}
    exempt = exempt_parameters(plain.module)
    return bool(differing({**expected}, {**site.build(layer, _SEED, given).tensors})) or any(
        each.dim() >= 2 and (id(each) in exempt) != bool(getattr(each, "_no_weight_decay", False))
        for each in plain.module.parameters()
        if each.requires_grad
    )


def _common_config() -> type[Config]:
    """Each of its objects also has what was set on another, as if all layers had one config."""
    configs: list[Config] = []

    class CommonConfig(Config):
        def __init__(self, **settings: Any) -> None:
            super().__init__(**settings)
            configs.append(self)

        def __getattr__(self, name: str) -> Any:
            found = [vars(each)[name] for each in configs if name in vars(each)]
            return found[0] if found and name not in self._options else super().__getattr__(name)

    return CommonConfig


def _stack(site: Site, layers: list[int], shared: Program | None) -> list[Built]:
    """As in plain PyTorch if `shared` is given. No parameter is 0, where a gate would hide all."""
    kind = _common_config() if shared else Config
    stack = [
        Built(shared or site.program(), site.config(layer, kind), _SEED + layer, {}, _SEED)
        for layer in layers
    ]
    for layer, built in zip(layers, stack, strict=True):
        for index, (name, tensor) in enumerate(built.tensors.items()):
            if built.origins[name] != "constant":
                noise = DEVIATION * _normal(tensor, 1000 * layer + index)
                values = 0.98 * tensor.detach().nan_to_num()
                tensor.data = values + (noise.abs() if tensor.dim() < 2 else noise) * (values == 0)
        built.move(site.device)
    return stack


def _outputs(site: Site, stack: list[Built], x: torch.Tensor, backwards: bool) -> list[object]:
    """Of a second pass, so that what a layer reads too early has other values."""
    outputs: dict[tuple[bool, int], object] = {}
    for training in (True, False):
        for turn in range(2):
            order = list(enumerate(stack))
            for index, built in reversed(order) if backwards and turn == 1 else order:
                with torch.set_grad_enabled(training):
                    own_x = _normal(x, 2 * index + turn)
                    out = site.call(built, "__call__", own_x, training, index)
                outputs[training, index] = out.detach().clone() if torch.is_tensor(out) else None
    return list(outputs.values())


def _agree(first: list[object] | None, second: list[object] | None) -> bool:
    if first is None or second is None:
        return first is second
    return all(map(is_same, first, second))


@contextlib.contextmanager
def _leaving_errors_to_other_checks() -> Iterator[None]:
    try:
        yield
    except BaseException as error:
        if is_out_of_memory(error):
            raise


def _try_layers(
    site: Site, layers: list[int], x: torch.Tensor, shared: Program | None
) -> list[object] | None:
    with _leaving_errors_to_other_checks():
        return _outputs(site, _stack(site, layers, shared), x, backwards=shared is None)
    return None


def _changed_global(site: Site, used: Program) -> str | None:
    fresh = site.program()
    seed_everything(_SEED)
    fresh.mixer_class()
    before, after = global_state(fresh), global_state(used)
    changed = [path for path in after if path not in before] + differing(before, after)
    return min((path for path in changed if ".keys()" not in path), key=len, default=None)


def _shared_state(site: Site, layers: list[int], x: torch.Tensor) -> str | None:
    """Compares the layers in one program, as PyTorch would run them, with the layers apart."""
    program = site.program()
    with _leaving_errors_to_other_checks():
        owners: dict[int, Built] = {}
        for built in _stack(site, layers, site.program()):
            for name, parameter in built.module.named_parameters():
                if parameter.requires_grad and owners.setdefault(id(parameter), built) is not built:
                    return (
                        f"its layers share the parameter {name}, but ablate gives each layer its "
                        "own, and would train another model than PyTorch does; create it in "
                        "__init__"
                    )
    together, apart = (_try_layers(site, layers, x, shared) for shared in (program, None))
    # What does not even repeat is for the check of determinism to name.
    if _agree(together, apart) or not _agree(apart, _try_layers(site, layers, x, None)):
        return None
    where = _changed_global(site, program) or "config, a cache or another module"
    return (
        f"its layers share state, through {where}, but ablate runs each layer apart, with globals "
        "and class attributes of its own, and would train another model than PyTorch does; a "
        "layer can use x, embeddings() and config.layer"
    )


def _biased_linears(site: Site, layer: int) -> set[str]:
    parts = site.build(layer, _SEED).module.named_modules()
    return {
        name for name, part in parts if isinstance(part, torch.nn.Linear) and part.bias is not None
    }


def _ignored_key(site: Site, layers: list[int], x: torch.Tensor) -> str | None:
    """A key of the model that the mixer passes over, because it goes by another in its place."""
    settings = site.settings

    def with_settings(**changes: object) -> Site:
        return dataclasses.replace(site, settings=settings | changes)

    if settings["model_positions"] == "none":
        other = with_settings(rope_theta=settings["rope_theta"] * 16)
        first, again, turned = (_try_layers(each, layers, x, None) for each in (site, site, other))
        if _agree(first, again) and not _agree(first, turned):
            return (
                "model.positions is none, but it makes rotary positions of its own from "
                "config.rope_theta; use ablate_mixer.rotary, or go by config.model_positions"
            )
    if settings["model_qkv_bias"] == settings["qk_norm"]:
        other = with_settings(qk_norm=not settings["qk_norm"])
        with _leaving_errors_to_other_checks():
            if any(_biased_linears(site, each) != _biased_linears(other, each) for each in layers):
                return (
                    "model.qkv_bias is set, but its biases follow config.qk_norm; write "
                    "bias=config.model_qkv_bias"
                )
    return None


def _is_random_in_evaluation(site: Site, built: Built, x: torch.Tensor) -> bool:
    def output(seed: int) -> object:
        out = site.call(built, "__call__", x, False, seed)
        return out.clone() if isinstance(out, torch.Tensor) else None

    with torch.no_grad():
        first = output(0)
        after = next_draws(site.device)
        seed_everything(0, site.device)
        if after == next_draws(site.device) or not is_same(first, output(0)):
            return False
        return any(not is_same(first, output(seed)) for seed in range(1, _SEEDS_IN_EVALUATION))


def _counter_that_matters(site: Site, built: Built, x: torch.Tensor) -> str | None:
    """A number that moves with each call, and changes the output once it has moved far enough."""

    def outputs() -> list[object]:
        with torch.no_grad():
            both = [site.call(built, "__call__", x, training, 0) for training in (True, False)]
        return [out.clone() if isinstance(out, torch.Tensor) else None for out in both]

    expected = outputs()
    before = scalars(built.module, built.program)
    if not _agree(expected, outputs()):
        return None  # That is for the check of determinism to name.
    for (holder, name), value in scalars(built.module, built.program).items():
        earlier = before.get((holder, name), value)
        for calls in _LATER_CALLS if not is_same(value, earlier) else ():
            with _leaving_errors_to_other_checks():
                setattr(holder, name, value + calls * (value - earlier))
                if not _agree(expected, outputs()):
                    return name
    return None


def survey(site: Site, layers: list[int], x: torch.Tensor) -> dict[str, object]:
    """`ran` is false if the mixer raises an error here, as it may in a model of another width."""
    answer: dict[str, object] = {"ran": False}
    if len(layers) > 1 and (fault := _shared_state(site, layers, x)):
        return {"ran": True, "refusal": fault}
    if fault := _ignored_key(site, layers, x):
        return {"ran": True, "refusal": fault}
    with _leaving_errors_to_other_checks():
        for layer in layers:
            built = _stack(site, [layer], None)[0]
            if _is_random_in_evaluation(site, built, x):
                answer["nondeterminism"] = (
                    f"with config.layer = {layer}, its output is random in evaluation mode, so "
                    "every score would be measured with that noise; turn dropout off there, as in "
                    "`dropout_p=p if self.training else 0.0` or `F.dropout(x, p, self.training)`, "
                    "and draw fixed random values in __init__, into a buffer"
                )
                break
            if counter := _counter_that_matters(site, built, x):
                answer["nondeterminism"] = (
                    f"it keeps state between calls: {counter} counts them and later changes the "
                    "output, but would start again in a resumed run and in the stored model; a "
                    "variant cannot follow a schedule"
                )
                break
        answer["ran"] = True
    return answer
