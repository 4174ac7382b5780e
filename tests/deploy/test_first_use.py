"""When scripts/ablate installs Python, with stand-ins for the installer and the build."""

import shutil

import pytest

from support.deployed import ROOT, SYSTEM_PATH, call

INSTALLER = """#!/bin/sh
mkdir -p "$5/bin" "$5/conda-meta"
ln -s /bin/true "$5/bin/cmake"
ln -s /bin/true "$5/bin/ninja"
touch "$5/conda-meta/libtorch-2.10.0-cpu_mkl_h1_7.json"
echo "$@" >"$5/arguments"
"""
# Only `run` meets a variant in Python.
PROGRAM = """#!/bin/sh
[ "$1" != run ] || "$ABLATE_PYTHON_SETUP"
echo "$@"
"""


@pytest.mark.parametrize(
    ("arguments", "installs"),
    [("tokenize mine.py", False), ("run a.yaml", True), ("worker --allow-code", True)],
)
def test_python_is_installed_at_its_first_use(tmp_path, arguments, installs):
    shutil.copytree(ROOT / "scripts", tmp_path / "scripts")
    (tmp_path / "environments").mkdir()
    (tmp_path / "environments/cpu.yml").write_text("dependencies:\n  - libtorch=2.10.0\n")
    (tmp_path / "environments/mixers.yml").write_text("dependencies:\n  - pytorch  # why\n")
    (tmp_path / "build/bin").mkdir(parents=True)
    for name, text in {"build/bin/ablate": PROGRAM, "micromamba": INSTALLER}.items():
        (tmp_path / name).write_text(text)
        (tmp_path / name).chmod(0o755)

    environment = {"PATH": f"{tmp_path}:{SYSTEM_PATH}", "HOME": tmp_path, "ABLATE_BUILD": "cpu"}
    result = call("scripts/ablate", *arguments.split(), cwd=tmp_path, env=environment)
    assert result.stdout == f"{arguments}\n"
    asked = tmp_path / "build/python/arguments"
    assert asked.exists() == installs
    assert not installs or asked.read_text().endswith(" pytorch libtorch=2.10.0=cpu_mkl_h1_7\n")


def test_ablate_asks_for_the_set_up_only_when_it_meets_a_variant_in_python(lab):
    failing = {"ABLATE_PYTHON_SETUP": "/bin/false"}
    shutil.copy(ROOT / "examples/mixers/sliding_window.py", lab.path / "mine.py")
    sweep = lab.sweep(variants=["./mine.py"])
    lab.ablate("check", "mlp", env=failing)
    lab.ablate("plan", sweep, env=failing)
    for arguments in (("run", sweep), ("check", "mine.py")):
        assert "the set-up of Python" in lab.ablate(*arguments, env=failing, code=1).stderr
