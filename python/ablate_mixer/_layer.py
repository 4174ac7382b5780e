"""One layer's mixer, as the engine uses it."""

import copy
from typing import Any

import torch

from ._building import build, seed_everything, stored_tensors, unstored_tensors
from ._config import Config
from ._errors import Refusal
from ._running import running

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


def _found(value: object) -> str:
    if isinstance(value, torch.Tensor):
        return f"{list(value.shape)} of {value.dtype} on {value.device}"
    return f"a {type(value).__name__}"


def _differing(ours: dict[str, torch.Tensor], theirs: dict[str, torch.Tensor]) -> list[str]:
    return [
        name
        for name, tensor in ours.items()
        if name in theirs and not torch.equal(tensor.cpu().nan_to_num(), theirs[name].nan_to_num())
    ]


def _move(module: torch.nn.Module, device: str) -> None:
    """PyTorch itself leaves behind the tensors that are plain attributes."""
    module.to(device)
    for part in module.modules():
        for name, value in vars(part).items():
            if isinstance(value, torch.Tensor):
                vars(part)[name] = value.to(device)


class Layer:
    def __init__(
        self, source: str, config: dict[str, Any], device: str, bf16: bool, tuned: bool
    ) -> None:
        self._source = source
        self._settings = config
        self._device = device
        self._bf16 = bf16
        self._tuned = tuned
        self._config = self._new_config()
        # What the module does not store must be the same in every process, whatever the run's seed.
        self._module, self._origins = build(source, self._config, seed=self._config.layer)
        _move(self._module, device)
        self._tensors = stored_tensors(self._module)

    def _new_config(self) -> Config:
        running.rope_theta = self._settings["rope_theta"]
        return Config(**copy.deepcopy(self._settings))

    def describe(self) -> tuple[dict[str, Any], list[torch.Tensor]]:
        """The engine moves the parameters' memory into its own, and loads into the constants."""
        entries, tensors = [], []
        for name, tensor in self._tensors.items():
            origin = self._origins[name]
            decays = tensor.dim() >= 2 and not getattr(tensor, "_no_weight_decay", False)
            entries.append({"name": name, "origin": origin, "decays": decays})
            tensors.append(_storable_view(name, tensor) if origin == "constant" else tensor)
        return {"tensors": entries, "has_map": hasattr(self._module, "attention_map")}, tensors

    def initialize(self, seed: int) -> None:
        """Gives the tensors that are not the engine's to set the values of this seed."""
        names = [name for name, origin in self._origins.items() if origin != "engine"]
        if not names:
            return
        module = build(self._source, self._new_config(), seed)[0]
        seeded = stored_tensors(module)
        self._refuse_derived_tensors(module)
        for name in names:
            if name not in seeded or seeded[name].shape != self._tensors[name].shape:
                raise Refusal(f"the shape of {name} must not depend on random numbers")
            self._tensors[name].detach().copy_(seeded[name].detach())

    def _refuse_derived_tensors(self, seeded: torch.nn.Module) -> None:
        """One that is made from a random buffer would no longer fit the buffer's new values."""
        constants = {n: t for n, t in self._tensors.items() if self._origins[n] == "constant"}
        if not _differing(constants, stored_tensors(seeded)):
            return
        if names := _differing(unstored_tensors(self._module), unstored_tensors(seeded)):
            raise Refusal(
                f"{names[0]} is not stored, and may be made from a random buffer that is; "
                "register it as a persistent buffer too"
            )

    def _call(self, function: Any, x: torch.Tensor, training: bool, seed: int) -> object:
        if self._module.training != training:
            self._module.train(training)
        seed_everything(seed, self._device)
        running.rope_theta = self._settings["rope_theta"]
        running.tuned = self._tuned
        running.in_call = True
        try:
            with torch.autocast(x.device.type, torch.bfloat16, enabled=self._bf16):
                # A copy, since the engine has more use for x and a mixer may change it in place.
                return function(x.clone())
        finally:
            running.in_call = False

    def forward(self, x: torch.Tensor, training: bool, seed: int) -> torch.Tensor:
        out = self._call(self._module, x, training, seed)
        if not (
            isinstance(out, torch.Tensor)
            and out.is_floating_point()
            and (out.shape, out.device) == (x.shape, x.device)
        ):
            raise Refusal(f"forward must return a tensor like x, {_found(x)}, not {_found(out)}")
        return out.to(x.dtype)

    def attention_map(self, x: torch.Tensor, seed: int) -> torch.Tensor:
        weights = self._call(self._module.attention_map, x, False, seed)
        batch, length, _ = x.shape
        shape = (batch, self._settings["heads"], length, length)
        one_head = (batch, 1, length, length)
        if not isinstance(weights, torch.Tensor) or weights.shape not in (shape, one_head):
            raise Refusal(
                f"attention_map must return weights [B, heads or 1, L, L], here {list(shape)}, "
                f"not {_found(weights)}"
            )
        if (weights.tril() < 0).any():
            raise Refusal("attention_map must return weights, and none below 0, not scores")
        return weights.float().expand(shape)

    def audit(self) -> dict[str, Any]:
        now = stored_tensors(self._module)
        return {
            "unread_options": sorted(self._config._unread),
            "replaced_tensors": [
                name for name in now | self._tensors if now.get(name) is not self._tensors.get(name)
            ],
            "exact_gradients": bool(getattr(self._module, "exact_gradients", True)),
        }
