"""The variants of linear cost over a range of contexts, with equal tokens in a step."""

from collections.abc import Iterator
from dataclasses import replace

from arena import Arena
from engine import Json
from findings import Target, findings

CONTEXTS = (512, 1024, 2048, 4096, 8192)
FLATNESS = {
    variant: Target(
        f"`{variant}`'s time a token at contexts 512 to 8192, the most above the least",
        "at most",
        0.15,
        "share",
    )
    for variant in ("nonapprox", "mlp")
}
TARGETS = list(FLATNESS.values())


def measure(arena: Arena) -> Iterator[Json]:
    base = arena.shape("long")
    contexts = [context // 64 for context in CONTEXTS] if arena.toy else CONTEXTS
    shapes = [replace(base, context=each, batch=max(contexts) // each) for each in contexts]
    targets, rows = [], []
    for variant, target in FLATNESS.items():
        engines = {str(shape): arena.engine(shape, [variant] * base.layers) for shape in shapes}
        times = [1e6 / result.speed for result in arena.race(variant, engines).values()]
        targets.append(target.judge(max(times) / min(times) - 1))
        rows += [
            {"variant": variant, "batch": shape.batch, "context": shape.context, "microseconds": us}
            for shape, us in zip(shapes, times, strict=True)
        ]
    yield findings(targets, {"Context, with the other sizes of `long`": rows})
