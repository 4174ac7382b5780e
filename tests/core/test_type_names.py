"""Two types of one name link without a complaint, and then run each other's code."""

import re
from collections import defaultdict
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
SERVICE = ("include", "common", "server", "worker/agent", "client", "bench")
ENGINE = ("include", "common", "worker/engine")


def shared_types(text):
    """Qualified names of the types that are defined outside anonymous namespaces."""
    scopes = []
    for line in text.splitlines():
        if opened := re.match(r"namespace ([\w:]*) ?\{(  //.*)?$", line):
            scopes.append(opened[1])
        elif line.startswith("}  // namespace"):
            scopes.pop()
        elif all(scopes) and (
            defined := re.match(r"(?:class|struct|enum class) ([\w:]+(?:<.*>)?)[^;]*\{", line)
        ):
            yield "::".join([*scopes, defined[1]])


@pytest.mark.parametrize("folders", [SERVICE, ENGINE])
def test_no_two_files_of_a_program_define_one_type(folders):
    files = defaultdict(list)
    for folder in folders:
        for path in [*(ROOT / folder).rglob("*.h"), *(ROOT / folder).rglob("*.cc")]:
            for name in set(shared_types(path.read_text())):
                files[name].append(str(path.relative_to(ROOT)))
    assert files["ablate::Progress"] == ["include/ablate/events.h"]
    assert {name: paths for name, paths in files.items() if len(paths) > 1} == {}
