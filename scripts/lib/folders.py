"""Holds the source's folders to docs/architecture.md: includes go one way, and each folder has one
namespace."""

import graphlib
import re
import sys
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path, PurePath

# A part may include itself and the parts on the lines below it.
LINES = [
    ["client"],
    ["server", "worker/agent", "worker/engine"],
    ["common/study", "common/rpc"],
    ["common/core"],
    ["common/base"],
]
LINE_OF = {PurePath(part): number for number, line in enumerate(LINES) for part in line}
# The headers of common/core that a variant in C++ may include.
CORE_HEADERS = PurePath("include/ablate")


def folder_of(file: PurePath) -> PurePath:
    return PurePath("common/core") if file.parent == CORE_HEADERS else file.parent


def part_of(folder: PurePath) -> PurePath | None:
    return next((part for part in LINE_OF if folder.is_relative_to(part)), None)


def faults(root: Path) -> Iterator[str]:
    sources = {
        path.relative_to(root): path.read_text()
        for top in ("client", "common", "include", "server", "worker")
        for path in sorted((root / top).rglob("*"))
        if path.suffix in (".cc", ".h", ".cu", ".cuh")
    }
    uses: dict[PurePath, dict[PurePath, str]] = defaultdict(dict)
    namespaces: dict[PurePath, set[str]] = defaultdict(set)
    for file, text in sources.items():
        folder = folder_of(file)
        namespaces[folder].update(re.findall(r"(?m)^namespace (ablate(?:::[a-z_]+)*)", text))
        if not part_of(folder):
            yield f"{file} is in no part of the architecture"
        for name in re.findall(r'(?m)^#include "(.+?)"', text):
            for header in sources.keys() & {Path(name), Path("include", name)}:
                if folder_of(header) != folder:
                    uses[folder].setdefault(folder_of(header), f"{file} includes {name}")

    for folder, names in namespaces.items():
        if len(names) > 1:
            yield f"{folder} has several namespaces: {', '.join(sorted(names))}"
    for folder, used in uses.items():
        for other, example in used.items():
            part, other_part = part_of(folder), part_of(other)
            if part and other_part and part != other_part and LINE_OF[other_part] <= LINE_OF[part]:
                yield f"{example}, but {part} may not use {other_part}"
    try:
        graphlib.TopologicalSorter(uses).prepare()
    except graphlib.CycleError as error:
        circle = error.args[1]
        steps = [uses[user][used] for used, user in zip(circle, circle[1:], strict=False)]
        yield f"folders include each other in a circle: {'; '.join(steps)}"


if __name__ == "__main__":
    sys.exit("\n".join(faults(Path(__file__).resolve().parents[2])) or None)
