"""The standard model at shapes drawn from a seed, which no kernel can have been tuned for."""

from collections.abc import Iterator
from dataclasses import replace

from arena import Arena, planning_error, speeds_row
from engine import Json
from findings import Target, findings
from shapes import TOY, Shape, drawn_shapes

SPEED = Target("`standard` at drawn shapes, over transformers", "at least", 1.4)
PLAN = Target("The error of `plan`'s memory at drawn shapes", "at most", 0.25, "share")
TARGETS = [SPEED, PLAN]
COUNT = 3


def shapes(arena: Arena) -> list[Shape]:
    return [replace(TOY, kv_heads=1)] if arena.toy else drawn_shapes(arena.seed, COUNT)


def compile_peers(arena: Arena) -> None:
    for shape in shapes(arena):
        arena.peer("compiled", shape).compile()


def measure(arena: Arena) -> Iterator[Json]:
    rows = {}
    for shape in shapes(arena):
        results = arena.race_peers(str(shape), shape)
        rows[f"hidden {shape.hidden}, context {shape.context}"] = {
            "shape": str(shape),
            **speeds_row(results),
            **arena.memory(results["ablate"], shape),
        }
    yield findings(
        [
            SPEED.judge_worst({name: row["ratio"] for name, row in rows.items()}),
            PLAN.judge_worst({name: planning_error(row) for name, row in rows.items()}),
        ],
        {f"Shapes drawn from seed {arena.seed}": list(rows.values())},
    )
