"""The standard model against transformers' Qwen2: speed, share of the best product, and memory."""

import json
from collections.abc import Iterator

from arena import Arena, output_of, over_better_peer, planning_error
from contenders import Contender, Peer, PeerProcess
from engine import Json
from findings import Target, findings
from shapes import Shape

SPEED = {
    name: Target(f"`standard` at `{name}`, over transformers", "at least", goal)
    for name, goal in {"tiny": 1.6, "wide-vocab": 2.5, "70m": 1.4}.items()
}
SHARE = Target("`70m`'s FLOP/s, of the best large matrix product", "at least", 0.75, "share")
MEMORY = {
    name: Target(f"Peak memory at `{name}`, of the eager peer's", "at most", 0.5, "share")
    for name in ("wide-vocab", "70m")
}
PORTABLE = Target("The portable kernels, over the eager peer", "at least", 1)
PLAN = Target("The error of `plan`'s memory for `standard`", "at most", 0.25, "share")
TARGETS = [*SPEED.values(), SHARE, *MEMORY.values(), PORTABLE, PLAN]

PRODUCT_SIZES = (1024, 1536, 2048, 3072)
PRODUCT_REPEATS = 3


def compile_peers(arena: Arena) -> None:
    for name in SPEED:
        arena.peer("compiled", arena.shape(name)).compile()
    own_model(arena, arena.shape("tiny")).compile()


def own_model(arena: Arena, shape: Shape) -> Peer:
    """Shows how the variants' peer, compiled by blocks, compares with transformers."""
    return arena.peer("compiled", shape, ["standard"] * shape.layers)


def product_speeds(arena: Arena) -> dict[str, float]:
    sizes = (64,) if arena.toy else PRODUCT_SIZES
    command = [arena.programs / "ablate-engine", "multiply"]
    options = ["--threads", arena.machine.threads, "--repeats", PRODUCT_REPEATS]
    own = [json.loads(output_of([*command, size, *options]))["flops_per_second"] for size in sizes]
    speeds = arena.process("eager").call("products", sizes=sizes, repeats=PRODUCT_REPEATS)
    return {**speeds, "ablate": max(own)}


def race_rows(arena: Arena, name: str) -> dict[str, Json]:
    shape = arena.shape(name)
    # A fresh process, so that its peak memory is this shape's alone.
    with PeerProcess(arena.machine) as process:
        contenders: dict[str, Contender] = {
            "eager": Peer(process, shape, compiled=False),
            "compiled": arena.peer("compiled", shape),
            "ablate": arena.engine(shape),
            "ablate, portable": arena.engine(shape, kernels="portable"),
        }
        if name == "tiny":
            contenders["the variants' peer, compiled"] = own_model(arena, shape)
        results = arena.race(name, contenders)
    rows = {
        contender: {
            "shape": name,
            "contender": contender,
            "tokens_per_second": result.speed,
            **over_better_peer(results, contender),
            "gflops": result.speed * shape.flops_per_token / 1e9,
        }
        for contender, result in results.items()
    }
    for contender in ("eager", "ablate, portable"):
        rows[contender]["peak_gb"] = results[contender].peak_memory / 1e9
    rows["ablate"] |= arena.memory(results["ablate"], shape)
    return rows


def measure(arena: Arena) -> Iterator[Json]:
    before = product_speeds(arena)
    shapes = {name: race_rows(arena, name) for name in SPEED}
    after = product_speeds(arena)
    products = {library: max(before[library], after[library]) / 1e9 for library in before}
    best = max(products, key=products.__getitem__)

    def of_eager(name: str, contender: str, key: str) -> float:
        return float(shapes[name][contender][key] / shapes[name]["eager"][key])

    yield findings(
        [
            *(target.judge(shapes[name]["ablate"]["ratio"]) for name, target in SPEED.items()),
            SHARE.judge(
                shapes["70m"]["ablate"]["gflops"] / products[best],
                f"the best is {best}'s, {products[best]:.0f} GFLOP/s",
            ),
            *(target.judge(of_eager(name, "ablate", "peak_gb")) for name, target in MEMORY.items()),
            PORTABLE.judge_worst(
                {name: of_eager(name, "ablate, portable", "tokens_per_second") for name in shapes}
            ),
            PLAN.judge_worst({name: planning_error(shapes[name]["ablate"]) for name in shapes}),
        ],
        {
            "The standard model": [row for rows in shapes.values() for row in rows.values()],
            "Large matrix products": [
                {"library": library, "gflops": speed} for library, speed in products.items()
            ],
        },
    )
