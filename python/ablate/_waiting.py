"""Follows `ablate run` or `ablate wait` to its end, with a progress bar."""

import contextlib
import re
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence
from typing import Any

from . import _program, _tables

_SUBMITTED = re.compile(r"Sweep (.*) has [\d,]+ runs?: \d+ reused")
_PROGRESS = r": \d+%[^;]*; [^(]*(?:\((.*)\))?"  # It ends with why the runs wait, if they do.
_PAUSE = 0.1  # Seconds between looks at what the program has said.


class _Display:
    """Passes the program's notes on to standard error, and shows its progress as a bar."""

    def __init__(self, source: Sequence[str], name: str | None, has_bar: bool) -> None:
        self.name = name
        self.said = ""
        self._source = source
        self._has_bar = has_bar
        self._bar: Any = None
        self._has_failed = False
        self._start = self._next_look = time.monotonic()

    def hear(self, line: str) -> None:
        progress = self.name and re.match(re.escape(self.name) + _PROGRESS, line)
        if progress:
            if self._bar is not None:
                self._bar.set_postfix_str(progress[1] or "")
            return
        self.said += line + "\n"
        if self.name is None and (submitted := _SUBMITTED.match(line)):
            self.name = submitted[1]
            self.look()
        self._has_failed |= line.startswith("ablate: ")  # The exception will have the rest.
        if not self._has_failed:
            write = print if self._bar is None else self._bar.write
            write(_program.readable(line), file=sys.stderr)

    def look(self, at_once: bool = False) -> None:
        now = time.monotonic()
        if not self._has_bar or self.name is None or (now < self._next_look and not at_once):
            return
        # Each look starts a process, which takes time from the runs.
        self._next_look = now + min(max(1, (now - self._start) / 30), 10)
        try:
            sweeps = _tables.rows_of(["status", *self._source])
        except _program.Error:
            return  # The command that is waited for says so, if it matters.
        for sweep in sweeps:
            if sweep["sweep"] == self.name:
                self._show(sweep["steps_done"], sweep["steps_total"])

    def _show(self, done: int, total: int) -> None:
        if self._bar is None:
            from tqdm import tqdm

            self._bar = tqdm(desc=self.name, total=total, initial=done, unit="step")
        self._bar.total = total
        self._bar.update(done - self._bar.n)

    def close(self) -> None:
        if self._bar is not None:
            self._bar.set_postfix_str("", refresh=False)
            self._bar.close()


def _stop(process: subprocess.Popen[bytes]) -> None:
    """Lets the runs save. A second Ctrl-C stops them at once.

    The first may have reached the program too, which would take a SIGINT from here for the second.
    """
    process.terminate()
    while process.poll() is None:
        try:
            process.wait()
        except KeyboardInterrupt:
            process.send_signal(signal.SIGINT)


def follow(
    arguments: Sequence[str],
    source: Sequence[str],
    *,
    name: str | None = None,
    text: str = "",
    progress: bool,
) -> str:
    """Returns the sweep's name, which `run` tells if it is not given. `text` is standard input."""
    display = _Display(source, name, progress)
    # Unlike a pipe, a file never holds the program up while this waits for it to save.
    with tempfile.NamedTemporaryFile() as log, open(log.name, "rb") as reader:
        process = subprocess.Popen(
            _program.command(arguments),
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=log,
        )
        unfinished = b""

        def listen() -> None:
            nonlocal unfinished
            *lines, unfinished = (unfinished + reader.read()).split(b"\n")
            for line in lines:
                display.hear(line.decode(errors="replace"))

        try:
            assert process.stdin is not None
            with contextlib.suppress(BrokenPipeError), process.stdin as pipe:
                pipe.write(text.encode())
            while process.poll() is None:
                display.look()
                listen()
                time.sleep(_PAUSE)
            display.look(at_once=True)
        finally:
            _stop(process)
            listen()
            display.close()
    if process.returncode != 0 or display.name is None:
        raise _program.failure(process.returncode, display.said)
    return display.name
