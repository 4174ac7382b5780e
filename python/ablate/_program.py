"""Finds the program, calls it, and turns its failures into exceptions."""

import os
import re
import shutil
import subprocess
from collections.abc import Callable, Sequence

AnyPath = str | os.PathLike[str]

# A sweep that is given as a dict reaches the program as this file.
STDIN = "/dev/stdin"
_EXIT_BAD_INPUT = 2


class Error(Exception):
    """The program has failed, or a run has. The text is the program's message."""


class BadInput(Error, ValueError):
    """The program has refused a sweep or an argument, and has changed nothing."""


def command(arguments: Sequence[str]) -> list[str]:
    folder = os.environ.get("ABLATE_BIN")
    program = shutil.which("ablate", path=folder or None)
    if program is None:
        place = f"in {folder}, which ABLATE_BIN names" if folder else "on the PATH"
        raise Error(
            f"there is no program `ablate` {place}; install it, and put its folder on the PATH or "
            "in ABLATE_BIN"
        )
    return [program, *arguments]


def options(**values: object) -> list[str]:
    """None and False give no option, True gives a switch, and a list repeats its option."""
    words = []
    for name, value in values.items():
        flag = "--" + name.replace("_", "-")
        for each in value if isinstance(value, list) else [value]:
            if each is True:
                words.append(flag)
            elif each is not None and each is not False:
                words.append(f"{flag}={os.fspath(each) if isinstance(each, os.PathLike) else each}")
    return words


def absolute(path: AnyPath) -> str:
    """No shell has expanded a `~` in it."""
    return os.path.abspath(os.path.expanduser(path))


def readable(message: str) -> str:
    """A dict has no lines to point to."""
    return re.sub(STDIN + r"(:\d+)?", "the sweep", message)


def failure(exit_code: int, said: str) -> Error:
    """`said` is all of standard error, where notes and progress come before the message."""
    start = re.search(r"^ablate: |^(?=Sweep .* has ended: )", said, re.MULTILINE)
    message = readable(said[start.end() if start else 0 :].strip())
    kind = BadInput if exit_code == _EXIT_BAD_INPUT else Error
    return kind(message or f"ablate ended with the exit code {exit_code}")


def call(
    arguments: Sequence[str], text: str = "", note: Callable[[str], object] | None = None
) -> str:
    """Returns standard output. `text` is standard input, and `note` gets standard error."""
    done = subprocess.run(
        command(arguments), input=text, capture_output=True, encoding="utf-8", errors="replace"
    )
    if done.returncode != 0:
        raise failure(done.returncode, done.stderr)
    if note and done.stderr:
        note(readable(done.stderr))
    return done.stdout
