"""Runs clang-tidy on each source file of a build, unless the file has passed as it now stands.

That also compiles each file alone. The usual build joins files, which hides a missing include.
"""

import argparse
import hashlib
import json
import os
import shlex
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
TARGET = "x86_64-conda-linux-gnu"
HUGE_PAGES = {"GLIBC_TUNABLES": "glibc.malloc.hugetlb=1"}  # They save a tenth of the time.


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


def check(options: argparse.Namespace, source: Source) -> None:
    """Stamps the file if it is clean, and else prints what is wrong."""
    # The headers that conda-forge's GCC finds by itself.
    toolchain = [
        f"--gcc-toolchain={options.tools}",
        f"--target={TARGET}",
        f"--sysroot={options.tools}/{TARGET}/sysroot",
        f"-isystem{options.tools}/include",
    ]
    tidy = [options.clang_tidy, "--quiet", f"--config-file={ROOT}/.clang-tidy", source.path]
    command = [*tidy, "--", *source.command[1:], *toolchain]
    result = subprocess.run(command, capture_output=True, text=True, env=os.environ | HUGE_PAGES)
    if result.returncode == 0:
        source.stamp.touch()
    else:
        print(result.stdout + result.stderr, flush=True)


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
        list(pool.map(lambda source: check(options, source), unchecked))
    clean = sum(source.stamp.exists() for source in sources)
    print(f"clang-tidy: {clean} of {len(sources)} files are clean", file=sys.stderr)
    return 0 if sources and clean == len(sources) else 1


if __name__ == "__main__":
    sys.exit(main())
