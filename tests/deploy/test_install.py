"""scripts/install, which finds the programs built and so compiles nothing."""

import os
import shutil

import pytest

from support.deployed import (
    ROOT,
    call,
    foreign_libraries,
    install,
    require_set_up,
    run_quickstart,
    set_up,
)

PROGRAMS = ["ablate", "ablate-engine", "ablate-parquet"]


def names(folder):
    return sorted(path.name for path in folder.iterdir())


def files(folder):
    return {str(path.relative_to(folder)) for path in folder.rglob("*") if not path.is_dir()}


def test_the_life_of_an_installation_in_a_shared_prefix(tmp_path):
    prefix = tmp_path / "my prefix"
    mine = {"bin/other", "lib/libz.so.1", "share/ablate/examples/ablate-runs/results.db"}
    for name in mine:
        (prefix / name).parent.mkdir(parents=True)
        (prefix / name).write_text("mine")

    install(prefix)
    assert names(prefix / "bin") == [*PROGRAMS, "other"]
    assert names(prefix / "lib") == ["libz.so.1"]
    for name in (
        "ablate/deploy/grafana/dashboards/sweep.json",
        "ablate/examples/cmake-manual-license.rst",
        "bash-completion/completions/ablate",
        "fish/vendor_completions.d/ablate.fish",
        "zsh/site-functions/_ablate",
    ):
        assert (prefix / "share" / name).stat().st_size, name
    assert names(prefix / "share/ablate/deploy/slurm") == names(ROOT / "deploy/slurm")
    for program in PROGRAMS:
        assert foreign_libraries(prefix / "bin" / program, prefix) == []
    assert foreign_libraries(ROOT / "build/bin/ablate", prefix)
    links = [path for path in prefix.rglob("*") if path.is_symlink()]
    assert [link for link in links if not link.resolve().is_relative_to(prefix)] == []
    run_quickstart(prefix, tmp_path / "home")

    example = prefix / "share/ablate/examples/quickstart.yaml"
    example.write_text("mine")
    install("--no-engine", prefix)
    assert "variants" in example.read_text()
    (prefix / "share/ablate/examples/search.yaml").write_text("mine")
    mine |= {f"share/ablate/examples/{name}.yaml.edited" for name in ("quickstart", "search")}
    assert names(prefix / "bin") == ["ablate", "ablate-parquet", "other"]
    assert not list(prefix.rglob("libtorch*"))
    assert foreign_libraries(prefix / "bin/ablate", prefix) == []
    sweep = prefix / "share/ablate/examples/paper/main.yaml"
    assert "nonapprox" in call(prefix / "bin/ablate", "plan", sweep, env={"HOME": tmp_path}).stdout

    install("--uninstall", prefix)
    assert files(prefix) == mine
    assert {(prefix / name).read_text() for name in mine} == {"mine"}
    assert names(prefix / "libexec") == []
    assert names(prefix / "share/ablate") == ["examples"]


def test_a_failed_installation_leaves_the_earlier_one_working(tmp_path, monkeypatch):
    prefix = tmp_path / "prefix"
    install("--no-engine", prefix)
    before = files(prefix)
    (tmp_path / "micromamba").symlink_to(shutil.which("false"))
    monkeypatch.setenv("PATH", f"{tmp_path}:{os.environ['PATH']}")
    assert "installing the libraries failed" in install(prefix, code=1).stderr
    assert files(prefix) == before
    call(prefix / "bin/ablate", "--version")
    install("--no-engine", prefix)  # The same libraries need no installer.
    call(prefix / "libexec/ablate/uninstall")
    assert files(prefix) == set()


@pytest.mark.parametrize("name", ["bin/ablate", "libexec/ablate/notes"])
def test_a_file_of_someone_else_is_not_overwritten(tmp_path, name):
    (tmp_path / name).parent.mkdir(parents=True)
    (tmp_path / name).write_text("mine")
    assert "was not made by scripts/install" in install(tmp_path, code=2).stderr
    assert "installed nothing" in install("--uninstall", tmp_path, code=2).stderr
    assert files(tmp_path) == {name}
    assert (tmp_path / name).read_text() == "mine"


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ([], "give a PREFIX"),
        (["a", "b"], "give one PREFIX"),
        (["--pyton", "a"], "no option --pyton"),
        (["--python", "--no-engine", "a"], "needs the engine"),
        (["--ref", "main", "a"], "need --git"),
        (["a", "--git"], "--git needs a value"),
        (["--git", "nowhere.git", "a"], "cannot clone"),
        (["a:b"], "without a colon"),
        (["file/a"], "cannot write"),
    ],
)
def test_bad_usage_is_refused(tmp_path, arguments, message):
    (tmp_path / "file").touch()
    assert message in call(ROOT / "scripts/install", *arguments, code=2, cwd=tmp_path).stderr
    assert names(tmp_path) == ["file"]


def test_the_environment_without_the_engine_has_no_libtorch():
    full, without = (
        set(set_up('environment_file "$1" | pins', name).split()) for name in ("cpu", "no-engine")
    )
    assert [pin.split("=")[0] for pin in full ^ without] == ["libtorch"]


def test_from_a_git_url_with_the_checkout_and_the_cache_gone(tmp_path, namespace):
    """The clone takes the checkout's place in private mounts, so the compiler's cache has all."""
    require_set_up()
    repository, prefix = tmp_path / "ablate.git", tmp_path / "prefix"
    call("git", "init", "--bare", repository)
    identity = ("-c", "user.name=test", "-c", "user.email=test@example.org")
    git = ("git", *identity, f"--git-dir={repository}", f"--work-tree={ROOT}")
    call(*git, "add", "--all")
    call(*git, "commit", "--no-gpg-sign", "--message", "The work tree")
    call(*git, "tag", "--no-sign", "wanted")
    script = shutil.copy(ROOT / "scripts/install", tmp_path)

    # With the machine's network, for the packages.
    mounts_only = [word for word in namespace.wrapper if word != "--net"]
    namespace.run("mount", "-t", "tmpfs", "none", ROOT)
    source = ("--git", repository.as_uri(), "--ref", "wanted", "--checkout", ROOT)
    call(*mounts_only, script, *source, prefix)
    for folder in (ROOT, set_up('echo "$cache"')):
        namespace.run("mount", "-t", "tmpfs", "none", folder)
    run_quickstart(prefix, tmp_path / "home", wrapper=mounts_only)
