"""What the sections of a benchmark run share: programs, rules, peers' processes and a folder."""

import contextlib
import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from contenders import (
    BenchError,
    Contender,
    Engine,
    Machine,
    Peer,
    PeerProcess,
    Result,
    Rules,
    race,
)
from engine import Json
from shapes import SHAPES, TOY, Shape
from workloads import write_sweep

PEERS = ("eager", "compiled")


def output_of(command: Sequence[object], environment: Mapping[str, str] | None = None) -> str:
    words = [str(word) for word in command]
    result = subprocess.run(words, env=environment, capture_output=True, text=True)
    if result.returncode != 0:
        raise BenchError(f"{' '.join(words)} failed:\n{result.stderr[-4000:]}")
    return result.stdout


def over_better_peer(results: Mapping[str, Result], name: str) -> Json:
    """Nothing if no peer took part."""
    peers = [results[mode] for mode in PEERS if mode in results]
    if not peers:
        return {}
    own, peer = results[name], max(peers, key=lambda result: result.speed)
    return {
        "ratio": own.speed / peer.speed,
        "round_ratios": [a / b for a, b in zip(own.speeds, peer.speeds, strict=True)],
    }


def speeds_row(results: Mapping[str, Result]) -> Json:
    """Of a race between the peers and `ablate`."""
    speeds = {name: result.speed for name, result in results.items()}
    return speeds | over_better_peer(results, "ablate")


def planning_error(row: Json, measured: str = "peak_gb") -> float:
    return float(abs(row["planned_gb"] / row[measured] - 1))


@dataclass
class Arena:
    programs: Path
    machine: Machine
    rules: Rules
    sweep_rounds: int
    seed: int
    toy: bool
    ray_python: Path | None
    resources: contextlib.ExitStack
    _processes: dict[str, PeerProcess] = field(default_factory=dict, init=False)

    def shape(self, name: str) -> Shape:
        return TOY if self.toy else SHAPES["cpu"][name]

    def folder(self, name: str) -> Path:
        """A path that does not exist yet, and goes with the run."""
        return Path(self.resources.enter_context(tempfile.TemporaryDirectory()), name)

    def environment(self) -> dict[str, str]:
        """For ablate's commands, which leave the user's cache alone."""
        return os.environ | {"ABLATE_CACHE": str(self.folder("cache"))}

    def engine(
        self,
        shape: Shape,
        layer_mixers: Sequence[str] = (),
        kernels: str = "tuned",
        python: Json | None = None,
    ) -> Engine:
        program = self.programs / "ablate-engine"
        return Engine(program, self.machine, shape, layer_mixers, kernels, python)

    def process(self, mode: str) -> PeerProcess:
        if mode not in self._processes or not self._processes[mode].is_alive:
            self._processes[mode] = self.resources.enter_context(PeerProcess(self.machine))
        return self._processes[mode]

    def peer(self, mode: str, shape: Shape, layer_mixers: list[str] | None = None) -> Peer:
        return Peer(self.process(mode), shape, mode == "compiled", layer_mixers)

    def race(self, title: str, contenders: Mapping[str, Contender]) -> dict[str, Result]:
        print(f"  {title}", file=sys.stderr, flush=True)
        return race(contenders, self.rules)

    def race_peers(
        self, title: str, shape: Shape, layer_mixers: list[str] | None = None
    ) -> dict[str, Result]:
        peers = {mode: self.peer(mode, shape, layer_mixers) for mode in PEERS}
        return self.race(title, {**peers, "ablate": self.engine(shape, layer_mixers or ())})

    def memory(
        self, result: Result, shape: Shape, variant: str = "standard", placement: str = "uniform"
    ) -> Json:
        """An engine's peak, and what `ablate plan` expects of it."""
        sweep = write_sweep(
            self.folder("plan"),
            shape,
            self.machine.threads,
            {"steps": 10, "micro_batch": shape.batch},
            variants=[variant],
            placements=[placement],
            baseline=False,
        )
        command = [self.programs / "ablate", "plan", sweep, "--format", "json"]
        (run,) = json.loads(output_of(command, self.environment()))
        return {"peak_gb": result.peak_memory / 1e9, "planned_gb": run["memory_bytes"] / 1e9}
