"""The mixers of later papers in every layer: against their PyTorch versions, and over contexts."""

import itertools
from collections.abc import Iterator

from arena import Arena, planning_error, speeds_row
from engine import Json
from findings import Target, findings
from sections.context import CONTEXTS, flatness_target, measure_flatness

RECURRENT = ("gla", "mamba2", "gated_deltanet")
GOALS = dict.fromkeys(RECURRENT, 1.3) | {"sliding_window": 1.15, "gated_attention": 1.15}
SPEED = {
    (variant, name): Target(f"`{variant}` at `{name}`, over its PyTorch version", "at least", goal)
    for (variant, goal), name in itertools.product(GOALS.items(), ("tiny", "long"))
}
PLAN = Target("The error of `plan`'s memory for these five", "at most", 0.25, "share")
FLAT_OVER = dict.fromkeys(RECURRENT, CONTEXTS) | {"sliding_window": CONTEXTS[2:]}
TARGETS = [*SPEED.values(), PLAN, *itertools.starmap(flatness_target, FLAT_OVER.items())]


def compile_peers(arena: Arena) -> None:
    for variant, name in SPEED:
        shape = arena.shape(name)
        arena.peer("compiled", shape, [variant] * shape.layers).compile()


def measure(arena: Arena) -> Iterator[Json]:
    targets: list[Json] = []
    speeds: list[Json] = []
    times: list[Json] = []
    tables = {"The mixers of later papers": speeds, "Those mixers over contexts": times}
    errors = {}
    for (variant, name), target in SPEED.items():
        shape, case = arena.shape(name), f"{variant} at {name}"
        results = arena.race_peers(case, shape, [variant] * shape.layers)
        row: Json = {"shape": name, "variant": variant}
        row |= speeds_row(results) | arena.memory(results["ablate"], shape, variant)
        speeds.append(row)
        errors[case] = planning_error(row)
        targets.append(target.judge(row["ratio"]))
        yield findings(targets, {title: rows for title, rows in tables.items() if rows})
    targets.append(PLAN.judge_worst(errors))
    for variant, contexts in FLAT_OVER.items():
        judged, measured = measure_flatness(arena, variant, contexts)
        targets.append(judged)
        times += measured
        yield findings(targets, tables)
