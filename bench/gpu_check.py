"""Checks ablate on a GPU host within a time limit, the most important results first.

It needs no network. A part that fails or runs out of time does not keep the others from running.
"""

import argparse
import contextlib
import importlib.util
import json
import os
import shlex
import signal
import subprocess
import sys
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from findings import markdown

ROOT = Path(__file__).resolve().parents[1]
GRACE = 3  # The seconds in which a part that is told to end can print what it has.


@dataclass(frozen=True)
class Part:
    name: str
    commands: Sequence[Sequence[object]]
    seconds: float  # Its share of nine minutes. It may also use what earlier parts have left.
    times_things: bool = False


@contextlib.contextmanager
def started(command: Sequence[object]) -> Iterator[subprocess.Popen[bytes]]:
    """Leaving the block ends the command and all that it has started."""
    print(f"$ {shlex.join(map(str, command))}", flush=True)
    process = subprocess.Popen([str(word) for word in command], cwd=ROOT, start_new_session=True)
    try:
        yield process
    finally:
        process.send_signal(signal.SIGINT)
        with contextlib.suppress(subprocess.TimeoutExpired):
            process.wait(GRACE)
        with contextlib.suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()


def outcome_of(part: Part, deadline: float) -> str:
    outcome = "passed"
    for command in part.commands:
        try:
            with started(command) as process:
                if process.wait(max(deadline - GRACE - time.monotonic(), 0)) != 0:
                    outcome = "FAILED"
        except subprocess.TimeoutExpired:
            return "OUT OF TIME" if outcome == "passed" else f"{outcome}, and out of time"
        except OSError as error:
            print(error)
            outcome = "FAILED"
    return outcome


def run_parts(parts: Sequence[Part], seconds: float, meanwhile: Sequence[object]) -> bool:
    """`meanwhile` runs beside the parts before the first that times things."""
    deadline = time.monotonic()
    scale = seconds / sum(part.seconds for part in parts)
    rows = []
    with contextlib.ExitStack() as background:
        background.enter_context(started(meanwhile))
        for part in parts:
            if part.times_things:
                background.close()
            print(f"\n## {part.name}\n", flush=True)
            start = time.monotonic()
            deadline += scale * part.seconds
            outcome = outcome_of(part, deadline)
            rows.append([part.name, outcome, f"{time.monotonic() - start:.0f}"])
    print(f"\n## Summary\n\n{markdown(['Part', 'Outcome', 'Seconds'], rows)}")
    return all(row[1] == "passed" for row in rows)


def build_part(folder: Path, rehearse: bool) -> Part:
    """Of the engine alone, against this Python's PyTorch."""
    torch = importlib.util.find_spec("torch")
    if not torch or not torch.origin:
        sys.exit(f"{sys.executable} needs torch, transformers and pytest")
    options = {
        "CMAKE_BUILD_TYPE": "Release",
        "CMAKE_PREFIX_PATH": f"{Path(torch.origin).parent};{sys.prefix}",
        "CMAKE_CUDA_ARCHITECTURES": "native",
        "ABLATE_CUDA": not rehearse,
        **dict.fromkeys(["ABLATE_SERVICE", "ABLATE_TESTS", "ABLATE_CPU_KERNELS"], False),
    }
    configure = ["cmake", "-S", ROOT, "-B", folder, "--log-level=WARNING", "--no-warn-unused-cli"]
    configure += [f"-D{name}={value}" for name, value in options.items()]
    compile_ = ["cmake", "--build", folder, "--parallel", len(os.sched_getaffinity(0))]
    compile_ += ["--target", "emulated" if rehearse else "programs"]
    return Part("The build", [configure, compile_], 130)


def require_shortcuts(engine: Path) -> None:
    """Prints what `ablate doctor` would find, and fails after a fallback."""
    reports = []
    for precision in ("bf16", "float32"):
        line = subprocess.check_output([engine, "prove", "--precision", precision], text=True)
        print(precision, line, end="")
        reports.append(json.loads(line))
    sys.exit(not all(each["kernels"] == "tuned" and each["replay"] for each in reports))


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="scripts/check-cuda", description=__doc__)
    parser.add_argument(
        "--programs",
        type=Path,
        help="the folder of an installed ablate, to use in place of a build",
    )
    parser.add_argument("--rehearse", action="store_true", help="on the CPU, with the emulation")
    parser.add_argument("--minutes", type=float, help="the limit: 9, or 60 for a rehearsal")
    parser.add_argument("--prove", type=Path, help=argparse.SUPPRESS)
    return parser.parse_args()


def main() -> None:
    options = parse_options()
    if options.prove:
        require_shortcuts(options.prove)
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(1))
    rehearse: bool = options.rehearse
    folder = ROOT / "build" / ("rehearsal" if rehearse else "wheel")
    parts = [] if options.programs else [build_part(folder, rehearse)]
    programs = (options.programs or folder / ("emulated/bin" if rehearse else "bin")).absolute()
    engine = programs / "ablate-engine"
    os.environ.update(ABLATE_BIN=str(programs), ABLATE_TEST_DEVICE="cuda", PYTHONUNBUFFERED="1")
    if rehearse:
        os.environ.update(CUDA_VISIBLE_DEVICES="0", ABLATE_TEST_EMULATED="1")

    def tests(*paths: str, in_rehearsal: str) -> list[object]:
        """Those of several ranks are left out, since they run on the CPU."""
        command: list[object] = [sys.executable, "-m", "pytest", "--quiet", "--tb=short", *paths]
        if importlib.util.find_spec("xdist"):  # Most of a test's time is the start of a process.
            command.append(f"--numprocesses={0 if rehearse else 12}")
        return [*command, "-k", f"not rank and ({in_rehearsal})" if rehearse else "not rank"]

    def targets(command: str) -> list[object]:
        script = ROOT / "bench/gpu_targets.py"
        return [sys.executable, script, command, "--engine", engine, *["--rehearse"] * rehearse]

    training = tests("tests/engine/test_gpu.py", in_rehearsal="resumes and bf16")
    others = [f"tests/engine/test_{name}.py" for name in ("variants", "training")]
    parts += [
        Part("The check on the device", [[sys.executable, __file__, "--prove", engine]], 20),
        Part("An exact resume, and training beside the portable kernels", [training], 45),
        Part(
            "The engine's tests",
            [tests(*others, in_rehearsal="shapes and approx-0 or group_of")],
            70,
        ),
        Part("Speed and memory", [targets("table")], 230, times_things=True),
        Part("The time of each kernel", [targets("profile")], 40, times_things=True),
    ]
    if (programs / "ablate").exists():
        service = tests("tests/end_to_end/test_gpu_service.py", in_rehearsal="killed")
        parts.append(Part("The service", [targets("quickstart"), service], 130, times_things=True))
    seconds = 60 * (options.minutes or (60 if rehearse else 9))
    if rehearse:  # Where a slip in it shows.
        parts.insert(len(parts) // 2, Part("Compiling the peers", [targets("precompile")], 100))
    meanwhile = ["true"] if rehearse else targets("precompile")
    sys.exit(not run_parts(parts, seconds - GRACE, meanwhile))


if __name__ == "__main__":
    main()
