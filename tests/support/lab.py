"""A folder in which a test runs real ablate processes, and the means to watch them."""

import contextlib
import json
import os
import random
import re
import signal
import sqlite3
import subprocess
import time
from pathlib import Path

# Generous, because only a failing test waits this long.
PATIENCE = 120

SWEEP = {
    "name": "tiny",
    "variants": ["mlp"],
    "placements": ["even"],
    "seeds": 1,
    "model": {"hidden": 16, "ffn": 32, "layers": 2, "heads": 2, "context": 16},
    "data": {"text": ["corpus"], "tokenizer": {"train_bpe": 300}},
    "train": {"steps": 20, "batch": 4, "lr": 0.003, "warmup": 5},
    "resources": {"threads": 1, "device": "cpu"},
}
# Changes to SWEEP that leave a single run.
ONE_RUN = {"baseline": False}


def until(condition, seconds=PATIENCE, pause=0.005):
    """Returns the first true value of `condition()`."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, f"the condition did not hold within {seconds} s"
        time.sleep(pause)
    return value


def proc_file(pid, name):
    """Empty for a process that is gone."""
    try:
        return Path(f"/proc/{pid}/{name}").read_text(errors="replace")
    except (FileNotFoundError, ProcessLookupError):
        return ""


def is_alive(pid):
    return bool(proc_file(pid, "cmdline"))  # That of a zombie is empty.


def suspend(pid):
    """Returns once the process stands still."""
    os.kill(pid, signal.SIGSTOP)
    until(lambda: ") T " in proc_file(pid, "stat"), pause=0.001)


def write_corpus(folder):
    generator = random.Random(0)
    words = ["".join(generator.choices("aeioubdklmnrst", k=2 + n % 5)) for n in range(60)]
    folder.mkdir()
    for number in range(12):
        sentences = (" ".join(generator.choices(words, k=8)) + ".\n" for _ in range(30))
        (folder / f"{number}.txt").write_text("".join(sentences))


class Process:
    """A command in the background, in a session of its own as if a terminal had started it."""

    def __init__(self, command, cwd, environment, stem):
        self._out, self._err = stem.with_suffix(".out"), stem.with_suffix(".err")
        with self._out.open("wb") as out, self._err.open("wb") as err:
            self.popen = subprocess.Popen(
                command,
                cwd=cwd,
                env=environment,
                stdin=subprocess.DEVNULL,
                stdout=out,
                stderr=err,
                start_new_session=True,
            )
        self.pid = self.popen.pid

    @property
    def stdout(self):
        return self._out.read_text()

    @property
    def stderr(self):
        return self._err.read_text()

    def send(self, number):
        self.popen.send_signal(number)

    def ctrl_c(self):
        os.killpg(self.pid, signal.SIGINT)

    def wait(self):
        return self.popen.wait(PATIENCE)

    def kill(self):
        self.popen.kill()
        self.wait()

    def family(self, word=None):
        """The living processes of its session, or those of them with this argument."""
        members = []
        for pid in (int(name) for name in os.listdir("/proc") if name.isdigit()):
            with contextlib.suppress(ProcessLookupError):
                if os.getsid(pid) == self.pid and is_alive(pid):
                    members.append(pid)
        return [p for p in members if word is None or word in proc_file(p, "cmdline").split("\0")]

    def engines(self):
        """The ids of its engines, by run, attempt and rank."""
        found = {}
        for pid in self.family("train"):
            if words := proc_file(pid, "cmdline").split("\0")[:-1]:
                spec = json.loads(Path(words[words.index("train") + 1]).read_text())
                found[Path(spec["run_dir"]).name, spec["attempt"], spec["rank"]] = pid
        return found

    def member(self, word):
        """Waits for the `server`, the `worker` or an engine (`train`), and returns its id."""
        return until(lambda: self.family(word))[0]


class Lab:
    """Commands run in `path`, which has a corpus, and keep their results in `dir`."""

    def __init__(self, path, program, environment):
        self.path = path
        self.dir = path / "ablate-runs"
        self.connect_file = self.dir / "connect.json"
        self.program = program
        self._environment = environment
        self._processes = []
        write_corpus(path / "corpus")

    def close(self):
        for process in self._processes:
            process.kill()

    def transcript(self):
        return "".join(f"{each.popen.args} said:\n{each.stderr}\n" for each in self._processes)

    def sweep(self, **changes):
        """Writes SWEEP with some keys changed, sections key by key, and returns the file's name."""
        sweep = SWEEP | changes
        for key, value in changes.items():
            if isinstance(value, dict) and key != "seeds":
                section = SWEEP.get(key, {}) | value
                sweep[key] = {name: item for name, item in section.items() if item is not None}
        name = f"{sweep['name']}.yaml"
        (self.path / name).write_text("".join(f"{k}: {json.dumps(v)}\n" for k, v in sweep.items()))
        return name

    def start(self, *arguments, env=None, wrapper=()):
        command = [*wrapper, self.program, *map(str, arguments)]
        stem = self.path / f"process-{len(self._processes)}"
        self._processes.append(Process(command, self.path, self._environment | (env or {}), stem))
        return self._processes[-1]

    def ablate(self, *arguments, code=0, **options):
        """Runs a command, which must exit with `code` and leave no process behind."""
        process = self.start(*arguments, **options)
        assert process.wait() == code, process.stderr
        assert not process.family()
        return process

    def remote(self, *arguments, **options):
        return self.ablate(*arguments, "--connect", self.connect_file, **options)

    def server(self, *flags, **options):
        def written():
            return self.connect_file.exists() and self.connect_file.stat().st_ino

        earlier = written()
        process = self.start("server", "--dir", self.dir, *flags, **options)
        until(lambda: written() != earlier or process.popen.poll() is not None)
        assert process.popen.poll() is None, process.stderr
        return process

    def worker(self, name="worker", *flags, slots=1, **options):
        flags = ("--connect", self.connect_file, "--dir", name, "--slots", slots, *flags)
        return self.start("worker", *flags, **options)

    def checkpoints(self):
        """The coordinator's, by step."""
        files = self.dir.glob("runs/*/checkpoints/*.ckpt")
        return {int(re.search(r"step-(\d+)", file.name)[1]): file for file in files}

    def sql(self, statement, *parameters):
        """Reads the database as any SQLite client would."""
        address = f"{(self.dir / 'results.db').as_uri()}?mode=ro"
        with contextlib.closing(sqlite3.connect(address, uri=True, timeout=PATIENCE)) as database:
            return database.execute(statement, parameters).fetchall()

    def column(self, statement, *parameters):
        return [value for (value,) in self.sql(statement, *parameters)]

    def fingerprint(self, sweep="*"):
        """The weights, curves and results of every run, or of a sweep's, without timings."""
        chosen = "run IN (SELECT run FROM runs WHERE sweep GLOB ?)"
        untimed = f"{chosen} AND metric NOT GLOB '*tokens_per_second' AND metric NOT GLOB 'peak_*'"
        return {
            "weights": {
                run: Path(folder, "model.safetensors").read_bytes()
                for run, folder in self.sql(
                    f"SELECT run, model_dir FROM runs WHERE {chosen}", sweep
                )
            },
            "curves": sorted(
                self.sql(f"SELECT run, step, metric, value FROM curves WHERE {untimed}", sweep)
            ),
            "results": sorted(
                self.sql(f"SELECT run, metric, value FROM results WHERE {untimed}", sweep)
            ),
        }
