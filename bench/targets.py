"""Measures ablate on the CPU against its speed and memory targets, and prints their table."""

import argparse
import contextlib
import json
import os
import signal
import sys
import time
import traceback
from pathlib import Path

from arena import Arena
from contenders import BenchError, Machine, Rules
from engine import Json
from findings import findings, report_text
from sections import (
    context,
    mixers,
    optimizers,
    python_mixer,
    service,
    standard,
    sweep,
    unlisted,
    variants,
)
from shapes import Turn

FORMAT = 1
SECTIONS = {
    "standard": standard,
    "unlisted": unlisted,
    "variants": variants,
    "context": context,
    "mixers": mixers,
    "optimizers": optimizers,
    "service": service,
    "python": python_mixer,
    "sweep": sweep,
}


def positive(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise argparse.ArgumentTypeError(f"'{text}' is not a whole number above 0")
    return int(text)


def parse_options() -> argparse.Namespace:
    cores = len(os.sched_getaffinity(0))
    parser = argparse.ArgumentParser(prog="bench/run", description=__doc__)
    add = parser.add_argument
    add("--sections", nargs="+", choices=SECTIONS, default=list(SECTIONS), help="default: all")
    add("--json", type=Path, help="saved after each section; default: build/bench.json")
    add("--keep", action="store_true", help="keep that file's figures for the other sections")
    add("--compile-only", action="store_true", help="only fill torch.compile's cache")
    add("--threads", type=positive, default=cores, help="the cores to use; default: all")
    add("--rounds", type=positive, default=3, help="the turns of each contender; default: 3")
    add("--sweep-rounds", type=positive, help="the same for the sweep; default: --rounds")
    add("--seed", type=int, default=0, help="draws the unlisted shapes")
    add("--toy", action="store_true", help="a trial at toy sizes, which compiles nothing")
    add("--programs", type=Path, required=True, help=argparse.SUPPRESS)
    add("--ray-python", type=Path, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.threads > cores:
        parser.error(f"--threads is {options.threads}, but there are {cores} cores")
    return options


def unmeasured(name: str, reason: str) -> Json:
    return findings((target.judge(None, reason) for target in SECTIONS[name].TARGETS), {})


def first_report(options: argparse.Namespace, machine: Machine) -> Json:
    description = machine.describe() + (", at toy sizes" if options.toy else "")
    sections = {name: unmeasured(name, "") for name in SECTIONS}
    if options.keep and options.json.exists():
        try:
            earlier = json.loads(options.json.read_text())
            if (earlier["format"], earlier["machine"]) != (FORMAT, description):
                raise ValueError("it is of another machine or version")
            sections |= earlier["sections"]
        except (ValueError, KeyError, TypeError) as error:
            raise BenchError(f"cannot keep {options.json}: {error}; name another file") from None
    return {"format": FORMAT, "machine": description, "sections": sections}


def save(report: Json, file: Path) -> None:
    partial = file.with_name(f"{file.name}.partial")
    partial.write_text(json.dumps(report, indent=2) + "\n")
    partial.replace(file)


def run_section(name: str, arena: Arena, report: Json, file: Path) -> bool:
    """A failure is reported, and costs no other section."""
    print(f"{name}:", file=sys.stderr, flush=True)
    start = time.monotonic()
    blank = report["sections"][name] = unmeasured(name, "its section did not end")
    try:
        for found in SECTIONS[name].measure(arena):
            targets = {each["work"]: each for each in blank["targets"] + found["targets"]}
            progress = {"targets": list(targets.values()), "seconds": time.monotonic() - start}
            report["sections"][name] = found | progress
            save(report, file)
    except Exception as error:
        cause = error if isinstance(error, BenchError | OSError) else traceback.format_exc()
        print(f"{name} failed: {cause}", file=sys.stderr)
        return False
    print(f"{name} took {time.monotonic() - start:.0f} s", file=sys.stderr)
    return True


def run(options: argparse.Namespace, arena: Arena) -> bool:
    names = [name for name in SECTIONS if name in options.sections]
    if options.compile_only:
        for name in names:
            if hasattr(SECTIONS[name], "compile_peers"):
                print(f"compiling for {name}", file=sys.stderr, flush=True)
                SECTIONS[name].compile_peers(arena)
        return True
    report = first_report(options, arena.machine)
    if not os.access(options.json.parent, os.W_OK) or options.json.is_dir():
        raise BenchError(f"cannot write {options.json}; name another file with --json")
    try:
        return all([run_section(name, arena, report, options.json) for name in names])
    finally:
        print(report_text(report), flush=True)


def main() -> int:
    options = parse_options()
    options.json = options.json or options.programs.parent / "bench.json"
    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[: options.threads])
    # Leaving by an exception ends the contenders, which may be suspended.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    rules = Rules.on("cpu", options.rounds)
    if options.toy:
        rules = Rules(options.rounds, Turn(1, 0), Turn(1, 0.02))
        os.environ["TORCH_COMPILE_DISABLE"] = "1"
    with contextlib.ExitStack() as resources:
        arena = Arena(
            options.programs.absolute(),
            Machine("cpu", options.threads),
            rules,
            options.sweep_rounds or options.rounds,
            options.seed,
            options.toy,
            options.ray_python,
            resources,
        )
        try:
            return 0 if run(options, arena) else 1
        except BenchError as error:
            print(error, file=sys.stderr)
            return 1
        except KeyboardInterrupt:
            return 128 + signal.SIGINT


if __name__ == "__main__":
    sys.exit(main())
