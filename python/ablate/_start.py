"""The ways to get a Sweep."""

from __future__ import annotations

import json
import os
import sys
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from . import _program, _tables, _waiting
from ._program import AnyPath, BadInput, absolute, options
from ._sweep import Sweep

if TYPE_CHECKING:
    import pandas as pd

_DEFAULT_DIR = "ablate-runs"


def run(
    sweep: Mapping[str, Any] | AnyPath,
    *,
    dir: AnyPath | None = None,
    connect: AnyPath | None = None,
    set: Mapping[str, Any] | None = None,
    slots: int | None = None,
    replace: bool = False,
    progress: bool = True,
) -> Sweep:
    """Trains a sweep, given as a dict or as a file's path, and returns when it has ended.

    It trains on this machine, in `dir`. Ctrl-C then saves, and the same call resumes. With
    `connect`, it submits to that coordinator and waits. `set` changes keys, as `--set` does.
    Raises Error if a run has failed or was cancelled; `open` then gives the other runs' results.
    """
    if connect is not None:
        if slots is not None:
            raise BadInput("slots is for this machine; with connect, each worker has its own")
        return submit(sweep, dir=dir, connect=connect, set=set, replace=replace).wait(
            progress=progress
        )
    source = _source(_DEFAULT_DIR if dir is None else dir, None)
    words, text = _sweep_file(sweep, set)
    arguments = ["run", *source, *options(slots=slots, replace=replace), *words]
    return Sweep(_waiting.follow(arguments, source, text=text, progress=progress), source)


def submit(
    sweep: Mapping[str, Any] | AnyPath,
    *,
    dir: AnyPath | None = None,
    connect: AnyPath | None = None,
    set: Mapping[str, Any] | None = None,
    replace: bool = False,
) -> Sweep:
    """Queues a sweep on a running coordinator, and returns at once."""
    source = _source(dir, connect)
    words, text = _sweep_file(sweep, set)
    arguments = ["submit", *source, *options(replace=replace), *words]
    return Sweep(_tables.rows_of(arguments, text, sys.stderr.write)[0]["sweep"], source)


def open(name: str, *, dir: AnyPath | None = None, connect: AnyPath | None = None) -> Sweep:
    """A sweep that was run or submitted earlier. A folder needs no coordinator."""
    source = _source(dir, connect)
    _program.call(["status", *source, "--", name])  # It refuses an unknown name.
    return Sweep(name, source)


def plan(
    sweep: Mapping[str, Any] | AnyPath,
    *,
    set: Mapping[str, Any] | None = None,
    allow_code: bool = False,
) -> pd.DataFrame:
    """A sweep's runs and their costs, as `ablate plan` lists them. Nothing is trained."""
    words, text = _sweep_file(sweep, set)
    arguments = ["plan", *options(allow_code=allow_code), *words]
    return _tables.frame(_tables.rows_of(arguments, text, sys.stderr.write), arguments, text)


def _source(dir: AnyPath | None, connect: AnyPath | None) -> list[str]:
    """As the commands choose it, but fixed, so that a later change of folder does no harm."""
    if dir is None and connect is None:
        connect = os.environ.get("ABLATE_CONNECT") or None
        dir = None if connect else _DEFAULT_DIR
    return options(dir=dir and absolute(dir), connect=connect and absolute(connect))


def _sweep_file(
    sweep: Mapping[str, Any] | AnyPath, changes: Mapping[str, Any] | None
) -> tuple[list[str], str]:
    """The last arguments of a command that reads the sweep, and its standard input."""
    words = options(set=[f"{key}={_yaml(value)}" for key, value in (changes or {}).items()])
    if not isinstance(sweep, Mapping):
        return [*words, "--", os.path.expanduser(sweep)], ""
    if "name" not in sweep and "name" not in (changes or {}):
        # A file's name stands in for it, and all dicts would share one.
        raise BadInput("a sweep that is a dict needs a name, as in {'name': 'mine', ...}")
    return [*words, _program.STDIN], _yaml(sweep)


def _yaml(value: object) -> str:
    return json.dumps(value, ensure_ascii=False, default=_plain)


def _plain(value: object) -> object:
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    if isinstance(value, Mapping):
        return dict(value)
    if isinstance(value, range):
        return list(value)
    if hasattr(value, "tolist"):  # The numbers and arrays of NumPy, pandas and PyTorch.
        return value.tolist()
    raise BadInput(f"a sweep holds numbers, text, paths, lists and dicts, unlike {value!r}")
