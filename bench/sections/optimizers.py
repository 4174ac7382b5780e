"""Muon's time a step against AdamW's, at `70m` with a batch of 16.

Such a step takes about a minute, and the two differ only in the update, whose time does not depend
on the batch. So they race on a few tokens, and the difference is set against one whole step.
"""

import contextlib
from collections.abc import Iterator
from dataclasses import replace

from arena import Arena
from contenders import Engine
from engine import Json
from findings import Target, findings
from shapes import Turn

MUON = Target("Muon's time a step at `70m` with a batch of 16, over AdamW's", "at most", 1.15)
TARGETS = [MUON]


def measure(arena: Arena) -> Iterator[Json]:
    program = arena.programs / "ablate-engine"
    whole = replace(arena.shape("70m"), batch=16)
    short = replace(whole, batch=1, context=8)
    engines = {
        name: Engine(program, arena.machine, short, recipe={"optimizer": name})
        for name in ("adamw", "muon")
    }
    results = arena.race("updates", engines)
    seconds = {name: short.tokens / result.speed for name, result in results.items()}
    engine = Engine(program, arena.machine, whole, execution={"micro_batch": 0})
    with contextlib.closing(engine):
        (step,) = engine.train(Turn(1, 0))
    rows = [
        {"optimizer": name, "tokens": short.tokens, "seconds": each}
        for name, each in seconds.items()
    ]
    yield findings(
        [MUON.judge((step + seconds["muon"] - seconds["adamw"]) / step)],
        {
            "A step at `70m`": [
                *rows,
                {"optimizer": "adamw", "tokens": whole.tokens, "seconds": step},
            ]
        },
    )
