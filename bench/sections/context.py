"""The variants of linear cost over a range of contexts, with equal tokens in a step."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from arena import Arena
from engine import Json
from findings import Target, findings

CONTEXTS = (512, 1024, 2048, 4096, 8192)
LINEAR = ("nonapprox", "mlp")


def flatness_target(variant: str, contexts: Sequence[int]) -> Target:
    work = f"`{variant}`'s time a token at contexts {contexts[0]} to {contexts[-1]}"
    return Target(f"{work}, the most above the least", "at most", 0.15, "share")


TARGETS = [flatness_target(variant, CONTEXTS) for variant in LINEAR]


def measure_flatness(
    arena: Arena, variant: str, contexts: Sequence[int]
) -> tuple[Json, list[Json]]:
    """The judged target, and a row for each context."""
    base = arena.shape("long")
    lengths = [context // 64 for context in contexts] if arena.toy else contexts
    shapes = [replace(base, context=each, batch=max(lengths) // each) for each in lengths]
    engines = {str(shape): arena.engine(shape, [variant] * base.layers) for shape in shapes}
    times = [1e6 / result.speed for result in arena.race(variant, engines).values()]
    return flatness_target(variant, contexts).judge(max(times) / min(times) - 1), [
        {"variant": variant, "batch": shape.batch, "context": shape.context, "microseconds": us}
        for shape, us in zip(shapes, times, strict=True)
    ]


def measure(arena: Arena) -> Iterator[Json]:
    targets, rows = zip(*(measure_flatness(arena, each, CONTEXTS) for each in LINEAR), strict=True)
    yield findings(targets, {"Context, with the other sizes of `long`": sum(rows, [])})
