"""The check of the folders, which scripts/lint runs on the source, finds each kind of fault."""

import runpy
from pathlib import Path

import pytest

faults = runpy.run_path(Path(__file__).parents[2] / "scripts/lib/folders.py")["faults"]

SOUND = {
    "common/base/files.h": "namespace ablate {",
    "include/ablate/spec.h": '#include "common/base/files.h"',
    "server/store/store.h": '#include "ablate/spec.h"\nnamespace ablate::server {',
    "server/server.h": '#include "server/store/store.h"',
    "worker/agent/agent.h": '#include "ablate/spec.h"',
    "client/main.cc": '#include "server/server.h"\n#include "worker/agent/agent.h"',
}


def faults_with(root, more):
    for name, text in (SOUND | more).items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text)
    return list(faults(root))


def test_a_sound_tree_passes(tmp_path):
    assert faults_with(tmp_path, {}) == []


@pytest.mark.parametrize(
    "name, text, fault",
    [
        ("server/store/a.cc", '#include "server/server.h"', "in a circle"),
        ("server/a.cc", '#include "worker/agent/agent.h"', "server may not use worker/agent"),
        ("worker/agent/a.cc", '#include "server/server.h"', "worker/agent may not use server"),
        ("common/base/yaml/a.cc", '#include "ablate/spec.h"', "may not use common/core"),
        ("server/store/a.cc", "namespace ablate {", "several namespaces"),
        ("common/odds/a.cc", "", "in no part"),
    ],
)
def test_a_fault_is_named(tmp_path, name, text, fault):
    (found,) = faults_with(tmp_path, {name: text})
    assert fault in found
