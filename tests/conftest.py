"""Fixtures for the tests that drive the built programs."""

import contextlib
import os
import signal
import subprocess
from pathlib import Path

import pytest

from support.hosts import Cluster, Namespace, require_namespaces
from support.lab import Lab

ROOT = Path(__file__).resolve().parent.parent


def pytest_configure():
    """A suite in the background ignores Ctrl-C, and the scripts it starts could not trap it."""
    signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture(scope="session")
def bin_dir():
    """The folder of the programs under test: ABLATE_BIN, or build/bin."""
    folder = Path(os.environ.get("ABLATE_BIN") or ROOT / "build" / "bin").absolute()
    if not folder.is_dir():
        pytest.fail(f"{folder} does not exist; build first, or set ABLATE_BIN")
    return folder


@pytest.fixture(scope="session")
def test_data():
    """The folder of corpora, tokenizers and reference vectors that are not in the repository."""
    folder = os.environ.get("ABLATE_TEST_DATA")
    if not folder:
        pytest.skip("ABLATE_TEST_DATA is not set")
    return Path(folder).absolute()


@pytest.fixture(scope="session")
def ablate_environment(tmp_path_factory):
    """The environment of every command, which keeps the user's cache and coordinator out of it."""
    environment = {name: value for name, value in os.environ.items() if name != "ABLATE_CONNECT"}
    return environment | {"ABLATE_CACHE": str(tmp_path_factory.mktemp("cache"))}


@pytest.fixture(scope="session")
def ablate(bin_dir, ablate_environment):
    """Runs the CLI to its end. With `check`, any exit code but 0 fails the test."""

    def run(*arguments, check=True, cwd=None, env=None, input=None, timeout=600):
        result = subprocess.run(
            [bin_dir / "ablate", *map(str, arguments)],
            cwd=cwd,
            env=ablate_environment | (env or {}),
            input=input or "",
            capture_output=True,
            encoding="utf-8",
            timeout=timeout,
        )
        if check and result.returncode != 0:
            pytest.fail(f"{result.args} exited with {result.returncode}:\n{result.stderr}")
        return result

    return run


@pytest.fixture
def lab(tmp_path, bin_dir, ablate_environment):
    """A folder with a small corpus, whose background processes end with the test."""
    with contextlib.closing(Lab(tmp_path, bin_dir / "ablate", ablate_environment)) as opened:
        yield opened


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item):
    """A failed test shows what its lab's processes said."""
    report = yield
    if report.failed and (lab := getattr(item, "funcargs", {}).get("lab")):
        report.sections.append(("Processes", lab.transcript()))
    return report


@pytest.fixture
def cluster(lab):
    """Three hosts for the lab. Skips the test where they cannot be made."""
    with contextlib.closing(Cluster(lab)) as opened:
        yield opened


@pytest.fixture
def namespace(lab):
    """A network and mounts of the test's own. Skips the test where they cannot be made."""
    require_namespaces()
    with contextlib.closing(Namespace(lab.path)) as opened:
        yield opened
