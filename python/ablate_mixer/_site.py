"""A variant in one model on one device: how its mixers are built and called."""

import copy
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import torch

from ._building import Built
from ._config import Config
from ._program import Program
from ._running import running, seed_everything
from ._sources import Sources


@dataclass
class Site:
    source: str
    sources: Sources
    settings: dict[str, Any]  # The arguments of a Config, but for the layer.
    device: str
    bf16: bool
    tuned: bool

    def program(self) -> Program:
        return Program(self.source, self.sources)

    def _announce_positions(self) -> None:
        running.rope_theta = self.settings["rope_theta"]
        running.rotates = self.settings["model_positions"] == "rotary"

    def config(self, layer: int, kind: type[Config] = Config) -> Config:
        self._announce_positions()
        return kind(**copy.deepcopy(self.settings), layer=layer)

    def build(
        self, layer: int, seed: int, given: Mapping[int, torch.Tensor] | None = None
    ) -> Built:
        """With a program of its own, so that no layer can pass anything to another."""
        return Built(self.program(), self.config(layer), seed, given)

    def call(
        self, built: Built, method: str, x: torch.Tensor, training: bool, seed: int, *more: object
    ) -> object:
        built.program.activate()
        if built.module.training != training:
            built.module.train(training)
        seed_everything(seed, self.device)
        self._announce_positions()
        running.in_engine = True
        running.tuned = self.tuned
        running.in_call = True
        try:
            with torch.autocast(torch.device(self.device).type, torch.bfloat16, enabled=self.bf16):
                # A copy, since the engine has more use for x and a mixer may change it in place.
                return getattr(built.module, method)(x.clone(), *more)
        finally:
            running.in_call = False
