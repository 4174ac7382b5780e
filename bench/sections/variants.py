"""Each other variant against its PyTorch version in peers/decoder.py."""

import itertools
from collections.abc import Iterator

from arena import Arena, planning_error, speeds_row
from engine import Json
from findings import Target, findings
from shapes import VARIANTS, layer_mixers

CASES = list(itertools.product(VARIANTS, ("uniform", "even")))
SPEED = {
    name: Target(f"Each other variant at `{name}`, over its PyTorch version", "at least", 1.5)
    for name in ("tiny", "long")
}
PLAN = Target("The error of `plan`'s memory for the other variants", "at most", 0.25, "share")
TARGETS = [*SPEED.values(), PLAN]


def compile_peers(arena: Arena) -> None:
    for name, case in itertools.product(SPEED, CASES):
        shape = arena.shape(name)
        arena.peer("compiled", shape, layer_mixers(*case, shape.layers)).compile()


def measure(arena: Arena) -> Iterator[Json]:
    targets: list[Json] = []
    rows, errors = [], {}
    for name, target in SPEED.items():
        shape = arena.shape(name)
        ratios = {}
        for variant, placement in CASES:
            case = f"{placement} {variant}"
            layers = layer_mixers(variant, placement, shape.layers)
            results = arena.race_peers(f"{name}: {case}", shape, layers)
            row: Json = {"shape": name, "variant": variant, "placement": placement}
            row |= speeds_row(results) | arena.memory(results["ablate"], shape, variant, placement)
            rows.append(row)
            ratios[case], errors[f"{case} at {name}"] = row["ratio"], planning_error(row)
            yield findings(list(targets), {"The other variants": list(rows)})
        targets.append(target.judge_worst(ratios))
        yield findings([*targets, PLAN.judge_worst(errors)], {"The other variants": list(rows)})
