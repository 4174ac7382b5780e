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


@pytest.mark.parametrize(
    ("arguments", "sweep", "installs"),
    [
        ("run a.yaml", "variants: [mlp]", False),
        ("run a.yaml", "variants: [mlp]  # or ./mine.py", False),
        ("run a.yaml", "data: {text: [a.pyc, the.py.corpus, src.py/]}", False),
        ("run a.yaml", "data: {text: 'src/*.py'}", False),
        ("check mine --sweep=a.yaml", "variants: [./mine.py]", True),
        ("tokenize a.yaml", "variants: [./mine.py]", False),
        ("run a.yaml", "variants: [./mine.py]", True),
        ("submit a.yaml", "variants:\r\n  - ./no#1.py\r\n", True),
        ("run a.yaml --set variants=[./mine.py]", "", True),
        ("check mine.py", "", True),
        ("worker --allow-code", "", True),
    ],
)
def test_python_is_installed_at_its_first_use(tmp_path, arguments, sweep, installs):
    shutil.copytree(ROOT / "scripts", tmp_path / "scripts")
    (tmp_path / "environments").mkdir()
    (tmp_path / "environments/cpu.yml").write_text("dependencies:\n  - libtorch=2.10.0\n")
    (tmp_path / "environments/mixers.yml").write_text("dependencies:\n  - pytorch  # why\n")
    (tmp_path / "build/bin").mkdir(parents=True)
    (tmp_path / "build/bin/ablate").symlink_to("/bin/echo")
    (tmp_path / "micromamba").write_text(INSTALLER)
    (tmp_path / "micromamba").chmod(0o755)
    (tmp_path / "a.yaml").write_text(sweep)

    environment = {"PATH": f"{tmp_path}:{SYSTEM_PATH}", "HOME": tmp_path, "ABLATE_BUILD": "cpu"}
    result = call("scripts/ablate", *arguments.split(), cwd=tmp_path, env=environment)
    assert result.stdout == f"{arguments}\n"
    asked = tmp_path / "build/python/arguments"
    assert asked.exists() == installs
    assert not installs or asked.read_text().endswith(" pytorch libtorch=2.10.0=cpu_mkl_h1_7\n")
