"""Standard attention written as a Python mixer, against the built-in one."""

import os
import sys
from collections.abc import Iterator
from pathlib import Path

from arena import Arena
from contenders import BenchError
from engine import Json
from findings import Target, findings

SPEED = Target("`standard` as a Python mixer, of the built-in's speed", "at least", 0.8, "share")
TARGETS = [SPEED]
MIXER = Path(__file__).absolute().parents[2] / "examples" / "mixers" / "standard_attention.py"


def measure(arena: Arena) -> Iterator[Json]:
    if not MIXER.exists():
        raise BenchError(f"{MIXER} is missing")
    os.environ.setdefault("ABLATE_PYTHON", sys.prefix)
    shape = arena.shape("tiny")
    python = {"source": MIXER.read_text(encoding="utf-8"), "parameters": 0}
    engines = {
        "built in": arena.engine(shape),
        "in Python": arena.engine(shape, ["python"] * shape.layers, python=python),
    }
    results = arena.race("tiny", engines)
    rows = [{"mixer": name, "tokens_per_second": each.speed} for name, each in results.items()]
    yield findings(
        [SPEED.judge(results["in Python"].speed / results["built in"].speed)],
        {"Standard attention at `tiny`": rows},
    )
