"""Times an engine beside transformers' Qwen2, on a CPU or a GPU. It needs no other program."""

import argparse
import contextlib
import json
import os
import sys
from pathlib import Path

from arena import PEERS, over_better_peer
from contenders import BenchError, Contender, Engine, Machine, Peer, PeerProcess, Rules, race
from engine import Json
from findings import detail_table
from shapes import SHAPES

KERNELS = ("tuned", "portable")


def measure(options: argparse.Namespace, machine: Machine, name: str) -> list[Json]:
    print(f"timing {name}", file=sys.stderr)
    shape = SHAPES[machine.device][name]
    with contextlib.ExitStack() as stack:
        contenders: dict[str, Contender] = {
            mode: Peer(stack.enter_context(PeerProcess(machine)), shape, mode == "compiled")
            for mode in options.peers
        }
        for variant in ("standard", *options.variants):
            for kernels in options.kernels:
                contenders[f"{kernels}/{variant}".removesuffix("/standard")] = Engine(
                    options.engine, machine, shape, [variant] * shape.layers, kernels
                )
        results = race(contenders, Rules.on(machine.device, options.rounds))
    return [
        {
            "shape": name,
            "contender": contender,
            "tokens_per_second": result.speed,
            **over_better_peer(results, contender),
            "gflops": None if "/" in contender else result.speed * shape.flops_per_token / 1e9,
            "peak_gb": result.peak_memory / 1e9,
        }
        for contender, result in results.items()
    ]


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--engine", type=Path, required=True, help="the program ablate-engine")
    parser.add_argument("--device", choices=SHAPES, default="cpu")
    parser.add_argument("--shapes", nargs="+", help="default: all of the device's")
    parser.add_argument("--peers", nargs="*", choices=PEERS, default=PEERS)
    parser.add_argument("--kernels", nargs="+", choices=KERNELS, default=KERNELS)
    parser.add_argument("--variants", nargs="+", default=(), help="also time these, in every layer")
    parser.add_argument("--threads", type=int, default=len(os.sched_getaffinity(0)))
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--json", type=Path, help="also write the rows to this file")
    options = parser.parse_args()
    known = SHAPES[options.device]
    options.shapes = options.shapes or list(known)
    if not set(options.shapes) <= set(known):
        parser.error(f"the shapes for {options.device} are {', '.join(known)}")
    return options


def main() -> None:
    options = parse_options()
    machine = Machine(options.device, options.threads)
    report: Json = {"machine": machine.describe(), "rows": []}
    print(report["machine"])
    for name in options.shapes:
        try:
            rows = measure(options, machine, name)
        except BenchError as error:
            sys.exit(str(error))
        print(f"\n{detail_table(rows)}", flush=True)
        report["rows"] += rows
        if options.json:
            options.json.write_text(json.dumps(report, indent=2) + "\n")


if __name__ == "__main__":
    main()
