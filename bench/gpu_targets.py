"""The GPU's targets: the engine beside compiled PyTorch, its memory, and the time of its kernels.

scripts/check-cuda runs each command. When its time runs out, it prints what it has.
"""

import argparse
import contextlib
import dataclasses
import itertools
import json
import os
import re
import signal
import statistics
import sys
import tempfile
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from arena import output_of, planning_error
from contenders import BenchError, Machine, Peer, PeerProcess
from engine import Json, Rank, attempt_spec
from findings import Target, detail_table, target_table
from shapes import SHAPES, TOY, TURN, VARIANTS, WARM_UP, Shape
from workloads import write_random_dataset, write_sweep

H100_FLOPS = 989e12
PROCESS_GB = 1  # What `plan` adds for CUDA itself, which LibTorch's count of memory leaves out.
CASES = [(name, "standard") for name in SHAPES["cuda"]] + [("160m", each) for each in VARIANTS]
SHARE = Target("`standard` at `500m`, of an H100's 989 TFLOP/s", "at least", 0.42, "share")
MEMORY = Target("GPU memory, over the faster peer's", "at most", 1)
PLAN = Target("The error of `plan`'s memory", "at most", 0.25, "share")
QUICKSTART = Target("The quickstart, once built", "under", 60, "seconds")


def speed_target(name: str, variant: str) -> Target:
    goal = 1.3 if variant in ("approx", "nonapprox") else 1.15
    return Target(f"`{variant}` at `{name}`, over the faster compiled peer", "at least", goal)


@dataclasses.dataclass(frozen=True)
class Bench:
    engine: Path
    proofs: Path
    machine: (
        Machine  # The peers'. In a rehearsal it is the CPU, and the engine is the emulated one.
    )

    def shape(self, name: str) -> Shape:
        return SHAPES["cuda"][name] if self.machine.device == "cuda" else TOY

    @contextlib.contextmanager
    def attempt(self, shape: Shape, variant: str) -> Iterator[Json]:
        with tempfile.TemporaryDirectory() as scratch:
            model = dataclasses.asdict(shape)
            model["layer_mixers"] = [variant] * model.pop("layers")
            steps = WARM_UP["cuda"].steps + TURN["cuda"].steps
            recipe = {"steps": steps, "batch": model.pop("batch"), "precision": "bf16"}
            threads = self.machine.threads
            execution = {"device": "cuda", "micro_batch": shape.batch, "threads": threads}
            dataset = write_random_dataset(Path(scratch, "data"), shape)
            yield attempt_spec(dataset, Path(scratch, "run"), model, recipe, execution)

    def time_engine(self, shape: Shape, variant: str) -> Json:
        """A whole short run, timed by the arrival of its events."""
        proofs = ["--proofs", str(self.proofs)]
        with self.attempt(shape, variant) as spec, Rank(self.engine, spec, proofs) as rank:
            events = [(time.perf_counter(), event) for event in rank.events()]
            log = rank.log.read_text()
        estimate = re.search(r"estimated (\d+) MB", log)
        if not estimate or events[-1][1].get("outcome") != "succeeded":
            raise BenchError(f"the engine failed:\n{log}")
        arrivals = [when for when, event in events if event["event"] == "progress"]
        steps = [b - a for a, b in itertools.pairwise(arrivals)][-TURN["cuda"].steps :]
        started, finished = events[0][1], events[-1][1]
        if started["fallback"]:
            raise BenchError(started["fallback"])
        return {
            "kernels": started["kernels"] + ", replayed" * started["replay"],
            "ablate": shape.tokens / statistics.median(steps),
            "gpu_gb": finished["metrics"]["peak_memory_bytes"] / 1e9,
            "planned_gb": int(estimate[1]) / 1e3 - PROCESS_GB,
        }

    def time_peer(self, process: PeerProcess, shape: Shape, variant: str, name: str) -> Json:
        peer = Peer(process, shape, True, [variant] * shape.layers if name == "decoder" else None)
        peer.train(WARM_UP["cuda"])
        speed = shape.tokens / statistics.median(peer.train(TURN["cuda"]))
        return {"peer": name, "compiled": speed, "peer_gb": peer.close() / 1e9}


def judged(rows: dict[tuple[str, str], Json]) -> Iterator[Json]:
    for case in CASES:
        row = rows.get(case, {})
        timed = "peers timed: " + ", ".join(row.get("peers", ["none"]))
        yield speed_target(*case).judge(row.get("ratio"), timed)
    largest = rows.get(("500m", "standard"))
    yield SHARE.judge(largest["flops"] / H100_FLOPS if largest else None)
    named = {f"{variant} at {name}": row for (name, variant), row in rows.items()}
    memory = {case: row["gpu_gb"] / row["peer_gb"] for case, row in named.items() if "peer" in row}
    errors = {case: planning_error(row, "gpu_gb") for case, row in named.items()}
    for target, cases in ((MEMORY, memory), (PLAN, errors)):
        yield target.judge_worst(cases) if cases else target.judge(None)


def table(bench: Bench) -> None:
    """The engine comes first, and last the peer that takes longest to compile."""
    print(bench.machine.describe())
    rows: dict[tuple[str, str], Json] = {}
    failures = []

    def report() -> None:
        print(f"\n{detail_table([*rows.values()])}\n\n{target_table(judged(rows))}")

    with contextlib.ExitStack() as stack:
        stack.callback(report)
        process = stack.enter_context(PeerProcess(bench.machine))
        for contender, case in itertools.product(("ablate", "decoder", "transformers"), CASES):
            name, variant = case
            shape = bench.shape(name)
            try:
                if contender == "ablate":
                    row: Json = {"shape": name, "variant": variant}
                    row |= bench.time_engine(shape, variant)
                    if variant == "standard":
                        row["flops"] = row["ablate"] * shape.flops_per_token
                    rows[case] = row
                elif case in rows and (contender == "decoder" or variant == "standard"):
                    if not process.is_alive:
                        process = stack.enter_context(PeerProcess(bench.machine))
                    row, peer = rows[case], bench.time_peer(process, shape, variant, contender)
                    row.setdefault("peers", []).append(contender)
                    if peer["compiled"] > row.get("compiled", 0):
                        row |= peer | {"ratio": row["ablate"] / peer["compiled"]}
            except BenchError as error:
                failures.append(f"{contender} failed on {variant} at {name}")
                print(f"{failures[-1]}: {error}")
    sys.exit("; ".join(failures) or 0)


def profile(bench: Bench) -> None:
    shape = bench.shape("160m")
    for variant in ("standard", "approx", "nonapprox", "rnd_emb_qk"):
        with bench.attempt(shape, variant) as spec:
            file = Path(spec["dataset_dir"], "attempt.json")
            file.write_text(json.dumps(spec))
            rows = [
                *map(
                    json.loads,
                    output_of(
                        [bench.engine, "profile", file, "--proofs", bench.proofs]
                    ).splitlines(),
                )
            ]
        total = sum(row["seconds"] for row in rows)
        rows.sort(key=lambda row: -row["seconds"])
        print(f"\nThe kernels of a step of `{variant}` at `160m`, {total * 1e3:.1f} ms in all\n")
        for row in rows:
            seconds = row.pop("seconds")
            name = re.sub(r"^void |\(anonymous namespace\)::|ablate::cuda::", "", row["name"])
            row |= {"name": name[:80], "milliseconds": seconds * 1e3, "share": seconds / total}
        print(detail_table([row for row in rows if row["share"] >= 0.002]))
    with PeerProcess(bench.machine) as process:
        prices = process.call("attention_times", shape=dataclasses.asdict(shape))
    print("\nThe price of determinism in one layer's softmax attention, forward and backward\n")
    print(detail_table(prices))


def quickstart(bench: Bench) -> None:
    program = bench.engine.with_name("ablate")
    with tempfile.TemporaryDirectory() as scratch:
        if bench.machine.device == "cuda":
            sweep = program.parents[1] / "share/ablate/examples/quickstart.yaml"
            sweep = sweep if sweep.exists() else Path(__file__).parents[1] / "examples" / sweep.name
        else:
            toy = Path(scratch, "toy")
            sweep = write_sweep(toy, TOY, 1, {"steps": 2}, resources={"device": "cuda"})
        # The second time shows what sharing the GPU has gained.
        for folder, flags in (("as it is", []), ("with one slot", ["--slots", "1"])):
            start = time.perf_counter()
            command = [program, "run", sweep, "--dir", Path(scratch, folder), *flags]
            print(output_of(command, os.environ | {"ABLATE_CACHE": f"{scratch}/{folder}.cache"}))
            print(target_table([QUICKSTART.judge(time.perf_counter() - start, folder)]))


def precompile(bench: Bench) -> None:
    """Fills PyTorch's cache of compiled code, in several processes at once."""

    def compile_all(models: list[tuple[Shape, list[str] | None]]) -> None:
        with PeerProcess(bench.machine) as process:
            for shape, mixers in models:
                process.call("precompile", shape=dataclasses.asdict(shape), layer_mixers=mixers)

    # The decoder's layers share their code, of which only a first and a last one can differ.
    decoders = [(bench.shape(name), [variant] * 2) for name, variant in CASES]
    batches = [[(bench.shape(name), None)] for name in SHAPES["cuda"]]
    with ThreadPoolExecutor(6 if bench.machine.device == "cuda" else 1) as pool:
        list(pool.map(compile_all, [*batches, decoders[::3], decoders[1::3], decoders[2::3]]))


def main() -> None:
    commands = {each.__name__: each for each in (table, profile, quickstart, precompile)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("command", choices=commands)
    parser.add_argument("--engine", type=Path, required=True)
    parser.add_argument("--rehearse", action="store_true", help="at a toy size, on the CPU")
    options = parser.parse_args()
    signal.signal(signal.SIGINT, lambda *_: sys.exit("time ran out"))
    machine = Machine("cpu", 1) if options.rehearse else Machine("cuda", 8)
    with tempfile.TemporaryDirectory() as proofs:
        commands[options.command](Bench(options.engine, Path(proofs), machine))


if __name__ == "__main__":
    main()
