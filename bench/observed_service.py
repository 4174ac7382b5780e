"""A real coordinator and worker, with a tap on the events of the worker's engines."""

import contextlib
import json
import os
import queue
import shlex
import shutil
import signal
import subprocess
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from arena import output_of
from contenders import BenchError
from engine import Json

PATIENCE = 180
TAP = """#!/usr/bin/env bash
[[ $1 == train ]] || exec {engine} "$@"
set -o pipefail
{engine} "$@" | tee -a {fifo}
"""


@dataclass(frozen=True)
class Sighting:
    event: Json
    time: float
    service_cpu: float


class ObservedService:
    """The two have folders of their own, so checkpoints and models travel as between hosts."""

    def __init__(self, programs: Path, folder: Path, environment: dict[str, str]) -> None:
        self.coordinator_dir = folder / "coordinator"
        self._programs, self._folder, self._environment = programs, folder, environment
        self._connect = ["--connect", self.coordinator_dir / "connect.json"]
        self._processes: list[subprocess.Popen[bytes]] = []
        self._sightings: queue.Queue[Sighting] = queue.Queue()
        self._resources = contextlib.ExitStack()

    def __enter__(self) -> "ObservedService":
        # A worker starts the engine that lies beside its own program.
        self._folder.mkdir()
        ablate = shutil.copy(self._programs / "ablate", self._folder)
        fifo, tap = self._folder / "events", self._folder / "ablate-engine"
        os.mkfifo(fifo)
        engine = shlex.quote(str(self._programs / "ablate-engine"))
        tap.write_text(TAP.format(engine=engine, fifo=shlex.quote(str(fifo))))
        tap.chmod(0o755)
        with self._resources:
            threading.Thread(target=self._listen, args=[fifo], daemon=True).start()
            self._resources.enter_context(fifo.open("w"))  # Keeps it open between engines.
            self._start(ablate, "server", "--dir", self.coordinator_dir, "--listen", "127.0.0.1:0")
            self.wait_for((self.coordinator_dir / "connect.json").exists)
            self._start(ablate, "worker", *self._connect, "--dir", self._folder / "w", "--slots", 1)
            self._resources = self._resources.pop_all()
        return self

    def __exit__(self, *exception: object) -> None:
        self._resources.close()

    def _start(self, *command: object) -> None:
        with (self._folder / "log").open("a") as log:
            process = subprocess.Popen(
                [str(word) for word in command], env=self._environment, stdout=log, stderr=log
            )
        self._processes.append(process)
        self._resources.callback(process.wait, PATIENCE)
        self._resources.callback(process.send_signal, signal.SIGTERM)

    def _listen(self, fifo: Path) -> None:
        with fifo.open() as lines:
            for line in lines:
                now = time.perf_counter()
                self._sightings.put(Sighting(json.loads(line), now, self.cpu_seconds()))

    def cpu_seconds(self) -> float:
        """Of the coordinator and the worker, without the engines."""
        ticks = 0
        for process in self._processes:
            with contextlib.suppress(FileNotFoundError, ProcessLookupError):
                fields = Path(f"/proc/{process.pid}/stat").read_text().rpartition(")")[2].split()
                ticks += int(fields[11]) + int(fields[12])
        return ticks / os.sysconf("SC_CLK_TCK")

    def _failure(self, what: str) -> BenchError:
        return BenchError(f"{what}; the service said:\n{(self._folder / 'log').read_text()}")

    def wait_for(self, condition: Callable[[], object]) -> None:
        deadline = time.monotonic() + PATIENCE
        while not condition():
            if time.monotonic() > deadline or any(p.poll() is not None for p in self._processes):
                raise self._failure("the service has stopped or hangs")
            time.sleep(0.02)

    def command(self, *words: object) -> None:
        output_of([self._programs / "ablate", *words, *self._connect], self._environment)

    def until(self, event: str) -> list[Sighting]:
        """What the engines report, up to and with the next such event."""
        seen: list[Sighting] = []
        while not seen or seen[-1].event["event"] != event:
            try:
                seen.append(self._sightings.get(timeout=PATIENCE))
            except queue.Empty:
                raise self._failure("no engine reports") from None
            if seen[-1].event.get("outcome", "succeeded") != "succeeded":
                raise self._failure(f"a run ended with {seen[-1].event}")
        return seen
