"""Compiles each source file of a build alone and runs clang-tidy on it, unless it has passed as it
now stands. The usual build joins files, which hides a missing include.

Most of clang-tidy's time goes to the libraries' headers, so files with the same flags are first
checked joined into one. A file that draws any complaint there, such as a private name that another
has too, is checked again alone, and only that verdict is reported.
"""

import argparse
import bisect
import hashlib
import itertools
import json
import re
import shlex
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
TARGET = "x86_64-conda-linux-gnu"
MOST_JOINED = 14
# GCC spends a quarter of a syntax check on collecting garbage, unless it may first fill 1 GB.
SYNTAX_ONLY = ("-fsyntax-only", "--param=ggc-min-heapsize=1000000")


@dataclass(frozen=True)
class Source:
    command: tuple[str, ...]  # The compiler and its flags.
    path: Path
    stamp: Path  # Exists once it has passed.


def read_source(options: argparse.Namespace, entry: dict[str, str]) -> Source:
    """The stamp covers all that can change a finding. Libraries' versions are in their paths."""
    words = shlex.split(entry["command"])
    command = tuple(words[: words.index("-o")])
    rule = subprocess.check_output(
        [*command, "-MM", entry["file"]], cwd=entry["directory"], text=True
    )
    inputs = shlex.split(rule.replace("\\\n", " "))[1:]
    settings = f"{options.clang_tidy} {entry['command']}".replace(str(ROOT), "")
    digest = hashlib.sha256(settings.encode())
    for name in [f"{ROOT}/.clang-tidy", __file__, *inputs]:
        digest.update(Path(entry["directory"], name).read_bytes())
    return Source(command, Path(entry["file"]), options.cache / digest.hexdigest())


def compiles_alone(source: Source) -> bool:
    stamp = source.stamp.with_suffix(".compiles")
    if not stamp.exists():
        command = [*source.command, *SYNTAX_ONLY, str(source.path)]
        if subprocess.run(command).returncode == 0:
            stamp.touch()
    return stamp.exists()


def complaints(options: argparse.Namespace, path: Path, command: Sequence[str]) -> str | None:
    # The headers that conda-forge's GCC finds by itself.
    toolchain = [
        f"--gcc-toolchain={options.tools}",
        f"--target={TARGET}",
        f"--sysroot={options.tools}/{TARGET}/sysroot",
        f"-isystem{options.tools}/include",
    ]
    tidy = [options.clang_tidy, "--quiet", f"--config-file={ROOT}/.clang-tidy", path]
    flags = [*command[1:], *toolchain, "-ferror-limit=0"]
    result = subprocess.run([*tidy, "--", *flags], capture_output=True, text=True)
    return result.stdout + result.stderr if result.returncode else None


def suspects(options: argparse.Namespace, sources: Sequence[Source]) -> list[Source]:
    """Checks the files joined. Returns none if all are clean, and else those to check alone."""
    lines: list[str] = []
    ends = []
    for source in sources:
        included = {line for line in lines if line.startswith("#include")}
        text = re.sub(r"(?m)^(#include \S+).*", r"\1", source.path.read_text())
        lines += ["" if line in included else line for line in text.split("\n")]
        ends.append(len(lines))
    with tempfile.NamedTemporaryFile("w", suffix=".cc") as joined:
        joined.write("\n".join(lines))
        joined.flush()
        found = complaints(options, Path(joined.name), sources[0].command)
    if found is None:
        return []
    numbers = re.findall(rf"{re.escape(joined.name)}:(\d+):\d+: error", found)
    named = {sources[bisect.bisect_left(ends, int(number))] for number in numbers}
    return [source for source in sources if source in named or not named]


def check(options: argparse.Namespace, sources: list[Source]) -> None:
    """Stamps the files that are clean, and prints what is wrong with the others."""
    while sources:
        alone = suspects(options, sources) if len(sources) > 1 else sources
        for source in alone or sources:
            if alone and (found := complaints(options, source.path, source.command)):
                print(found, flush=True)
            else:
                source.stamp.touch()
        sources = [source for source in sources if alone and source not in alone]


def batches(sources: Sequence[Source]) -> list[list[Source]]:
    ordered = sorted(sources, key=lambda source: (source.command, source.path))
    groups = [list(group) for _, group in itertools.groupby(ordered, lambda source: source.command)]
    return [
        group[start : start + MOST_JOINED]
        for group in groups
        for start in range(0, len(group), MOST_JOINED)
    ]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ("--tools", "--clang-tidy", "--build", "--cache"):
        parser.add_argument(name, type=Path, required=True)
    parser.add_argument("--jobs", type=int, required=True)
    parser.add_argument("files", type=Path, nargs="*", help="default: all")
    options = parser.parse_args()
    options.cache.mkdir(parents=True, exist_ok=True)

    build = options.build.resolve()
    entries = {
        Path(entry["file"]): entry
        for entry in json.loads((build / "compile_commands.json").read_text())
        if entry["file"].endswith((".cc", ".cu")) and not Path(entry["file"]).is_relative_to(build)
    }
    paths = [path.resolve() for path in options.files] or list(entries)
    if unknown := [str(path) for path in paths if path not in entries]:
        parser.error(f"the build does not compile {', '.join(unknown)}")
    with ThreadPoolExecutor(options.jobs) as pool:
        sources = list(pool.map(lambda path: read_source(options, entries[path]), paths))
        unchecked = [source for source in sources if not source.stamp.exists()]
        compiled = list(itertools.compress(unchecked, pool.map(compiles_alone, unchecked)))
        list(pool.map(lambda batch: check(options, batch), batches(compiled)))
    clean = sum(source.stamp.exists() for source in sources)
    print(f"clang-tidy: {clean} of {len(sources)} files are clean", file=sys.stderr)
    return 0 if sources and clean == len(sources) else 1


if __name__ == "__main__":
    sys.exit(main())
