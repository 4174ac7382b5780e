"""One layer's mixer, as the engine uses it."""

from typing import Any

import torch

from ._building import Built, stored_tensors
from ._cache import Cache
from ._decay import exempt_parameters, refuse_other_marks
from ._decoding import decode, has_step
from ._errors import Refusal, described, require_like
from ._site import Site
from ._sources import refuse_strays
from ._state import State, differing, overlap

_STORABLE = {
    torch.float64,
    torch.float32,
    torch.bfloat16,
    torch.float16,
    torch.int64,
    torch.int32,
    torch.uint8,
}


def _storable_view(name: str, constant: torch.Tensor) -> torch.Tensor:
    # An expanded tensor could not be loaded into.
    constant.data = constant.detach().resolve_conj().contiguous()
    view = constant.detach()
    if view.is_complex():
        view = torch.view_as_real(view)
    elif view.dtype == torch.bool:
        view = view.view(torch.uint8)
    if view.dtype not in _STORABLE:
        raise Refusal(
            f"the buffer {name} is {view.dtype}, which cannot be stored; use a wider type"
        )
    return view


def _refuse_shared_memory(built: Built, unstored: State) -> None:
    """The engine moves each parameter into memory of its own, where no view of it follows."""
    others = built.tensors | {k: v for k, v in unstored.items() if isinstance(v, torch.Tensor)}
    for name, tensor in built.tensors.items():
        for other_name, other in others.items() if built.origins[name] != "constant" else ():
            if other is not tensor and overlap(tensor, other):
                raise Refusal(
                    f"{other_name} shares memory with the parameter {name}, and would not follow "
                    "it in training; use the one Parameter in both places, take the view in "
                    "forward, or clone() it"
                )


def _refuse_accumulation_hooks(module: torch.nn.Module) -> None:
    """The engine has its own in that place."""
    for name, parameter in module.named_parameters():
        if parameter._post_accumulate_grad_hooks:
            raise Refusal(
                f"{name} has a hook from register_post_accumulate_grad_hook, which ablate would "
                "never call; change the gradient with register_hook"
            )


class Layer:
    """It refuses little until it is initialized, so that every trained model loads."""

    def __init__(self, site: Site, layer: int) -> None:
        self._site = site
        self._layer = layer
        # What the module does not store must be the same in every process, whatever the run's seed.
        self._built = site.build(layer, seed=layer)
        self._unstored = self._built.unstored()
        self._built.move(site.device)
        self._module = self._built.module
        self._tensors = self._built.tensors

    def describe(self) -> tuple[dict[str, Any], list[torch.Tensor]]:
        """The engine moves the parameters' memory into its own, and loads into the constants."""
        entries, tensors = [], []
        exempt = exempt_parameters(self._module)
        for name, tensor in self._tensors.items():
            origin = self._built.origins[name]
            decays = tensor.dim() >= 2 and id(tensor) not in exempt
            entries.append({"name": name, "origin": origin, "decays": decays})
            tensors.append(_storable_view(name, tensor) if origin == "constant" else tensor)
        has = {"has_map": hasattr(self._module, "attention_map"), "has_step": has_step(self._built)}
        return {"tensors": entries, **has}, tensors

    def initialize(self, seed: int) -> None:
        """Runs `__init__` with this seed, and with the values that the engine has just set."""
        numbers = self._built.numbers
        given = {number: self._tensors[name].detach() for name, number in numbers.items()}
        seeded = self._site.build(self._layer, seed, given)
        unstored = seeded.unstored()
        refuse_strays()
        refuse_other_marks(seeded.module)
        _refuse_accumulation_hooks(seeded.module)
        _refuse_shared_memory(seeded, unstored)
        self._refuse_unstored_chance(unstored)
        for name, tensor in self._tensors.items():
            if name not in seeded.tensors or seeded.tensors[name].shape != tensor.shape:
                raise Refusal(f"the shape of {name} must not depend on random numbers")
            if self._built.origins[name] != "engine" or name in numbers:
                tensor.detach().copy_(seeded.tensors[name].detach())

    def _refuse_unstored_chance(self, seeded: State) -> None:
        """It would be the same for every seed, and not fit the tensors that it was made from."""
        if not (paths := differing(self._unstored, seeded)):
            return
        # Such as the time, which differs without another seed.
        unsteady = differing(self._unstored, self._site.build(self._layer, self._layer).unstored())
        if paths := [path for path in paths if path not in unsteady]:
            raise Refusal(
                f"{paths[0]} is not stored with the model, but is random or made from a tensor "
                "that is; make it in __init__ and register it as a persistent buffer, or draw it "
                "from a torch.Generator with a seed of its own"
            )

    def forward(self, x: torch.Tensor, training: bool, seed: int) -> torch.Tensor:
        out = self._site.call(self._built, "__call__", x, training, seed)
        if training:
            refuse_strays()
        return require_like(x, out, "forward").to(x.dtype)

    def decode(
        self, x: torch.Tensor, kept: list[torch.Tensor], names: list[str], length: int, seed: int
    ) -> tuple[dict[str, Any], list[torch.Tensor]]:
        """Returns the cache's new names, and the output followed by their tensors."""
        cache = Cache()
        cache.update(zip(names, kept, strict=True))
        cache.length = length
        out = decode(self._site, self._built, x, cache, seed, 1 if length else x.shape[1])
        return {"names": list(cache)}, [out, *(each.detach() for each in cache.values())]

    def attention_map(self, x: torch.Tensor, seed: int) -> torch.Tensor:
        weights = self._site.call(self._built, "attention_map", x, False, seed)
        batch, length, _ = x.shape
        shape = (batch, self._site.settings["heads"], length, length)
        one_head = (batch, 1, length, length)
        if not isinstance(weights, torch.Tensor) or weights.shape not in (shape, one_head):
            raise Refusal(
                f"attention_map must return weights [B, heads or 1, L, L], here {list(shape)}, "
                f"not {described(weights)}"
            )
        if (weights.tril() < 0).any():
            raise Refusal("attention_map must return weights, and none below 0, not scores")
        return weights.float().expand(shape)

    def audit(self) -> dict[str, Any]:
        now = stored_tensors(self._module)
        return {
            "unread_options": sorted(self._built.config._unread),
            "replaced_tensors": [
                name for name in now | self._tensors if now.get(name) is not self._tensors.get(name)
            ],
            "exact_gradients": bool(getattr(self._module, "exact_gradients", True)),
        }
