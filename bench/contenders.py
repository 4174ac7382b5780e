"""The engine and its peers as contenders, and the race in which they take turns.

Between its turns a contender's process is suspended, so that its idle threads cannot spin on the
cores that another is being timed on.
"""

import contextlib
import json
import os
import re
import signal
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, field
from importlib.metadata import version
from pathlib import Path
from typing import Any, Protocol

from engine import Json, Rank, attempt_spec
from shapes import PRECISION, TURN, WARM_UP, Shape, Turn
from workloads import write_random_dataset


class BenchError(Exception):
    pass


@dataclass(frozen=True)
class Machine:
    device: str
    threads: int

    def describe(self) -> str:
        if self.device == "cuda":
            query = ["nvidia-smi", "--query-gpu=name", "--format=csv,noheader"]
            hardware = subprocess.check_output(query, text=True).splitlines()[0]
        else:
            found = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
            hardware = f"{found[1] if found else 'CPU'}, {self.threads} threads"
        libraries = f"PyTorch {version('torch')}, transformers {version('transformers')}"
        return f"{hardware}, {PRECISION[self.device]}, {libraries}"


def peak_memory(pid: int) -> int:
    """The most bytes that a live process has held in the host's memory."""
    found = re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())
    return int(found[1]) * 1024 if found else 0


class Contender(Protocol):
    @property
    def shape(self) -> Shape: ...

    def train(self, turn: Turn) -> list[float]:
        """The seconds of each step."""

    def close(self) -> int:
        """Returns its peak memory: the process's, or for a peer on a GPU what it reserved there."""


class Engine:
    """Real training, timed by the arrival of its events on a clock that stops between turns."""

    def __init__(
        self,
        program: Path,
        machine: Machine,
        shape: Shape,
        layer_mixers: Sequence[str] = (),
        kernels: str = "tuned",
        python: Json | None = None,
        recipe: Json | None = None,
        execution: Json | None = None,
    ) -> None:
        self.shape = shape
        self._recipe, self._execution = recipe or {}, execution or {}
        self._program, self._machine, self._kernels = program, machine, kernels
        sizes = ("hidden", "ffn", "heads", "kv_heads", "context", "vocabulary")
        self._model = {name: getattr(shape, name) for name in sizes}
        self._model["layer_mixers"] = list(layer_mixers) or ["standard"] * shape.layers
        if python:
            self._model["python"] = python
        self._resources = contextlib.ExitStack()
        self._rank: Rank | None = None
        self._peak_memory = 0
        self._step_start = self._suspended_at = 0.0

    def _start(self) -> Rank:
        scratch = Path(self._resources.enter_context(tempfile.TemporaryDirectory()))
        dataset = write_random_dataset(scratch / "data", self.shape)
        device, batch = self._machine.device, self.shape.batch
        recipe = {"steps": 100_000, "batch": batch, "precision": PRECISION[device]}
        execution = {"micro_batch": batch, "checkpoint_every": recipe["steps"]}
        execution |= asdict(self._machine) | self._execution
        spec = attempt_spec(dataset, scratch / "run", self._model, recipe | self._recipe, execution)
        rank = Rank(self._program, spec, ["--kernels", self._kernels])
        self._resources.enter_context(rank)
        self._seconds_until(rank, "started")
        return rank

    def _seconds_until(self, rank: Rank, event: str) -> float:
        for each in rank.events():
            if each["event"] == event:
                start, self._step_start = self._step_start, time.perf_counter()
                return self._step_start - start
        raise BenchError(f"the engine failed:\n{rank.log.read_text()}")

    def train(self, turn: Turn) -> list[float]:
        if self._rank:
            rank = self._rank
            self._step_start += time.perf_counter() - self._suspended_at
            rank.process.send_signal(signal.SIGCONT)
        else:
            rank = self._rank = self._start()
        on_gpu = self._machine.device == "cuda"
        if on_gpu:
            WARM_UP["cuda"].take(lambda: self._seconds_until(rank, "progress"))
        times = turn.take(lambda: self._seconds_until(rank, "progress"))
        self._suspended_at = time.perf_counter()
        rank.process.send_signal(signal.SIGSTOP)
        self._peak_memory = peak_memory(rank.process.pid)
        if on_gpu:
            self.close()  # Suspended, it would keep the GPU's memory from the others.
        return times

    def close(self) -> int:
        self._resources.close()
        self._rank = None
        return self._peak_memory


def peer_environment(threads: int) -> dict[str, str]:
    """Compiled code is kept for each count of threads, which PyTorch's own key leaves out."""
    user_cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    cache = Path(os.environ.get("ABLATE_CACHE") or user_cache / "ablate").absolute()
    return os.environ | {
        "PYTHONPATH": os.pathsep.join(
            filter(None, [str(Path(__file__).absolute().parent), os.environ.get("PYTHONPATH")])
        ),
        "OMP_NUM_THREADS": str(threads),
        "TORCHINDUCTOR_CACHE_DIR": str(cache / "inductor" / f"threads-{threads}"),
        # Or each process spends seconds on testing the compiler.
        "TORCHINDUCTOR_VEC_ISA_OK": "1",
        "HF_HUB_OFFLINE": "1",
    }


class PeerProcess:
    """A running peers/server.py, which can hold one model after another."""

    def __init__(self, machine: Machine) -> None:
        self._process = subprocess.Popen(
            [sys.executable, "-m", "peers.server", machine.device, str(machine.threads)],
            env=peer_environment(machine.threads),
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
        )
        self.pid = self._process.pid

    def __enter__(self) -> "PeerProcess":
        return self

    def __exit__(self, *exception: object) -> None:
        self._process.kill()
        self._process.wait()

    @property
    def is_alive(self) -> bool:
        return self._process.poll() is None

    def call(self, method: str, **arguments: object) -> Any:
        assert self._process.stdin and self._process.stdout
        self._process.send_signal(signal.SIGCONT)
        with contextlib.suppress(BrokenPipeError):
            print(json.dumps([method, arguments]), file=self._process.stdin, flush=True)
        answer = self._process.stdout.readline()
        if not answer:
            code = self._process.wait()
            how = f"was ended by signal {-code}" if code < 0 else "failed; its message is above"
            raise BenchError(f"the peer {how}")
        self._process.send_signal(signal.SIGSTOP)
        return json.loads(answer)


@dataclass
class Peer:
    """With `layer_mixers`, peers/decoder.py; else transformers' Qwen2."""

    process: PeerProcess
    shape: Shape
    compiled: bool
    layer_mixers: list[str] | None = None
    _loaded: bool = field(default=False, init=False)

    def train(self, turn: Turn) -> list[float]:
        if not self._loaded:
            model = {"shape": asdict(self.shape), "layer_mixers": self.layer_mixers}
            self.process.call("load", name=str(id(self)), compiled=self.compiled, **model)
        # An interrupted call leaves an answer behind, so no other call may follow it.
        self._loaded = False
        times: list[float] = self.process.call("train", name=str(id(self)), turn=asdict(turn))
        self._loaded = True
        return times

    def compile(self) -> None:
        self.train(Turn(1, 0))
        self.close()

    def close(self) -> int:
        if not self._loaded or not self.process.is_alive:
            return 0
        self._loaded = False
        on_gpu: int = self.process.call("unload", name=str(id(self)))
        return on_gpu or peak_memory(self.process.pid)


@dataclass(frozen=True)
class Result:
    speeds: list[float]  # Tokens a second of each round's median step.
    peak_memory: int

    @property
    def speed(self) -> float:
        return statistics.median(self.speeds)


@dataclass(frozen=True)
class Rules:
    rounds: int
    warm_up: Turn
    turn: Turn

    @staticmethod
    def on(device: str, rounds: int) -> "Rules":
        return Rules(rounds, WARM_UP[device], TURN[device])


def race(contenders: Mapping[str, Contender], rules: Rules) -> dict[str, Result]:
    def speeds_in_turn() -> Iterator[float]:
        for each in contenders.values():
            yield each.shape.tokens / statistics.median(each.train(rules.turn))

    with contextlib.ExitStack() as stack:
        for contender in contenders.values():
            stack.callback(contender.close)
            contender.train(rules.warm_up)
        rounds = [list(speeds_in_turn()) for _ in range(rules.rounds)]
        return {
            name: Result([speeds[number] for speeds in rounds], contender.close())
            for number, (name, contender) in enumerate(contenders.items())
        }
