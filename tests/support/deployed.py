"""Installing ablate for a test, and reading the files in deploy/ with their own tools."""

import json
import os
import shutil
import subprocess
from pathlib import Path

import pytest
import yaml

ROOT = Path(__file__).resolve().parents[2]
DEPLOY = ROOT / "deploy"
SYSTEM_PATH = "/usr/bin:/bin"
# What makes the quickstart one short run.
SHORTENED = [
    f"--set={setting}"
    for setting in (
        *("variants=[mlp]", "placements=[even]", "seeds=1", "baseline=false"),
        *("train.steps=4", "train.warmup=1", "resources.device=cpu"),
    )
]


def require(*programs):
    for program in programs:
        if not shutil.which(program):
            pytest.skip(f"{program} is not on the PATH; environments/deploy.yml has it")


def call(*command, code=0, **options):
    """Runs a command, which must exit with `code`."""
    result = subprocess.run([*map(str, command)], capture_output=True, text=True, **options)
    assert result.returncode == code, result.stdout + result.stderr
    return result


def set_up(script, *arguments):
    """Runs bash with the functions of scripts/lib/setup.sh, and returns its output."""
    library = ROOT / "scripts/lib/setup.sh"
    return call("bash", "-c", f'source "$0" && {script}', library, *arguments).stdout.strip()


def require_set_up():
    """The scripts would otherwise build all anew."""
    if os.environ.get("ABLATE_BIN") or not (ROOT / "build/.configured").exists():
        pytest.skip("the programs under test were not built by the scripts")


def install(*arguments, code=0):
    require_set_up()
    return call(ROOT / "scripts/install", *arguments, code=code)


def run_quickstart(prefix, home, wrapper=()):
    """Trains with an installation, in an empty environment."""
    home.mkdir()
    clean = ("env", "-i", f"--chdir={home}", f"HOME={home}", f"PATH={SYSTEM_PATH}")
    sweep = prefix / "share/ablate/examples/quickstart.yaml"
    arguments = ("run", sweep, *SHORTENED, "--format", "json")
    (row,) = json.loads(call(*wrapper, *clean, prefix / "bin/ablate", *arguments).stdout)
    assert (row["variant"], row["n"]) == ("mlp", 1)
    assert 5 < row["mean"] < 8  # Guessing among 2,048 tokens costs 7.6 nats.


def foreign_libraries(program, prefix):
    """The libraries that a program would load from outside the prefix, but for glibc's."""
    listing = call("ldd", program.resolve(), env={"PATH": SYSTEM_PATH}).stdout
    found = [line.strip().rsplit(" (", 1)[0].split(" => ") for line in listing.splitlines()]
    glibc = {"libc", "libdl", "libm", "libpthread", "libresolv", "librt", "libutil"}
    return [
        path
        for name, path in (pair for pair in found if len(pair) == 2)
        if name.split(".")[0] not in glibc and not Path(path).resolve().is_relative_to(prefix)
    ]


def kustomized(overlay):
    """The objects of deploy/kubernetes/OVERLAY, by kind and name."""
    require("kubectl")
    text = call("kubectl", "kustomize", DEPLOY / "kubernetes" / overlay).stdout
    return {(each["kind"], each["metadata"]["name"]): each for each in yaml.safe_load_all(text)}


def composed(*overrides, code=0):
    """What `docker compose config` says of the Compose file."""
    require("docker-compose")
    files = [f"--file={file}" for file in (DEPLOY / "compose/compose.yaml", *overrides)]
    clean = {"PATH": os.environ["PATH"], "HOME": os.devnull}
    return call("docker-compose", *files, "config", "--format", "json", env=clean, code=code)
