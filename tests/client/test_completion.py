"""Shell completion, by pressing Tab in real shells."""

import os
import pty
import re
import select
import shutil
import subprocess

import pytest

from support.lab import PATIENCE

# What is typed before Tab, and what the line then becomes.
CASES = {
    "resul": "results",
    "help subm": "help submit",
    "data fe": "data fetch",
    "data prepare --train-b": "data prepare --train-bpe",
    "status tiny --format j": "status tiny --format json",
    "status tiny --format=j": "status tiny --format=json",
    "logs -f 0a --ra": "logs -f 0a --rank",
    "completion z": "completion zsh",
    "run --set train.lr=1 --metrics host:1 ou": "run --set train.lr=1 --metrics host:1 our.yaml",
    "tokenize a.txt b.txt ou": "tokenize a.txt b.txt our.yaml",
    "status --connect=ou": "status --connect=our.yaml",
    "status --dir o": "status --dir old",
    "status ou": "status ou",  # A sweep's name is no file.
    "nonsense --ou": "nonsense --ou",
}
SET_UP = {
    "bash": 'eval "$(ablate completion bash)"',
    "zsh": 'bindkey -e; autoload compinit; compinit -D -u; eval "$(ablate completion zsh)"',
}


@pytest.fixture
def session(tmp_path, bin_dir):
    """How a shell is started: in a folder with one file and one folder, and ablate on the PATH."""
    folder = tmp_path / "folder"
    (folder / "old").mkdir(parents=True)
    (folder / "our.yaml").touch()
    path = f"{bin_dir}:{os.environ['PATH']}"
    return {"cwd": folder, "env": {"PATH": path, "HOME": str(tmp_path), "TERM": "dumb"}}


def require(shell):
    if not shutil.which(shell):
        pytest.skip(f"{shell} is not on the PATH")


def read_until(terminal, pattern):
    text = ""
    while not (found := re.search(pattern, text)):
        assert select.select([terminal], [], [], PATIENCE)[0], text
        text += os.read(terminal, 4096).decode(errors="replace")
    return found


@pytest.mark.parametrize(("shell", "no_rc_files"), [("bash", "--norc"), ("zsh", "-f")])
def test_tab_completes_the_line(session, shell, no_rc_files):
    require(shell)
    terminal, other_end = pty.openpty()
    streams = dict.fromkeys(("stdin", "stdout", "stderr"), other_end)
    command = ["setsid", "--ctty", shell, no_rc_files, "-i"]
    with subprocess.Popen(command, **streams, **session) as process:
        try:
            # The shell's output differs from the echo of what is typed.
            show = """show() { printf '%s(%s)\\n' line "$*"; }"""
            os.write(terminal, f"{SET_UP[shell]}; {show}; PS1=$((6 * 7))'> '\n".encode())
            read_until(terminal, "42> ")
            for typed, expected in CASES.items():
                os.write(terminal, f"ablate {typed}\t\x01show \n".encode())
                line = read_until(terminal, r"(?s)line\(ablate (.*?)/?\).*42> ")[1]
                assert line == expected
        finally:
            process.kill()
            os.close(terminal)
            os.close(other_end)


def test_fish_offers_the_same(session):
    require("fish")
    script = "ablate completion fish | source; for line in $argv; complete -C $line; echo .; end"
    lines = [f"ablate {typed}" for typed in CASES]
    output = subprocess.check_output(["fish", "-c", script, *lines], text=True, **session)
    for (typed, expected), offer in zip(CASES.items(), output.split(".\n")[:-1], strict=True):
        offered = [line.split("\t")[0].rstrip("/") for line in offer.splitlines()]
        assert offered == ([] if typed == expected else [expected.split()[-1]]), typed


def test_every_command_and_option_of_the_help_is_offered(ablate, tmp_path):
    def offered(*words):
        lines = ablate("__complete", *words, cwd=tmp_path).stdout.splitlines()
        return {line.split("\t")[0] for line in lines}

    commands = re.findall(r"^  (\w+(?: \w+)?)  +[A-Z]", ablate().stdout, re.MULTILINE)
    assert offered("") == {command.split()[0] for command in commands} | {"help", "--version"}
    for words in map(str.split, commands):
        options = ablate("help", *words).stdout.split("Examples:")[0].rstrip().split("\n\n")[-1]
        flags = re.findall(r"^  (--[\w-]+)", options, re.MULTILINE)
        assert offered(*words, "-") == {*flags, "--help"}, words
    assert not list(tmp_path.iterdir())  # No command has begun its work.


def test_an_unknown_shell_is_refused(ablate):
    for arguments, message in ((["csh"], "bash, zsh, fish"), ([], "SHELL is required")):
        result = ablate("completion", *arguments, check=False)
        assert (result.returncode, result.stdout) == (2, "")
        assert message in result.stderr
