"""Standard attention and Gated DeltaNet written as Python mixers, against the built-in ones."""

import os
import sys
from collections.abc import Iterator
from pathlib import Path

from arena import Arena
from contenders import BenchError
from engine import Json
from findings import Target, findings

SPEED = Target("`standard` as a Python mixer, of the built-in's speed", "at least", 0.8, "share")
TARGETS = [SPEED]
MIXERS = Path(__file__).absolute().parents[2] / "examples" / "mixers"


def race(arena: Arena, variant: str, example: str) -> dict[str, float]:
    file = MIXERS / example
    if not file.exists():
        raise BenchError(f"{file} is missing")
    shape = arena.shape("tiny")
    python = {"source": file.read_text(encoding="utf-8"), "parameters": 0}
    engines = {
        "built in": arena.engine(shape, [variant] * shape.layers),
        "in Python": arena.engine(shape, ["python"] * shape.layers, python=python),
    }
    return {name: each.speed for name, each in arena.race(variant, engines).items()}


def rows(speeds: dict[str, float]) -> list[Json]:
    return [{"mixer": name, "tokens_per_second": speed} for name, speed in speeds.items()]


def measure(arena: Arena) -> Iterator[Json]:
    os.environ.setdefault("ABLATE_PYTHON", sys.prefix)
    attention = race(arena, "standard", "standard_attention.py")
    deltanet = race(arena, "gated_deltanet", "deltanet_variation.py")
    yield findings(
        [SPEED.judge(attention["in Python"] / attention["built in"])],
        {
            "Standard attention at `tiny`": rows(attention),
            "Gated DeltaNet at `tiny`": rows(deltanet),
        },
    )
