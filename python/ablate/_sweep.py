"""A sweep that a folder or a coordinator has."""

from __future__ import annotations

import html
import sys
from collections.abc import Sequence
from typing import TYPE_CHECKING, Self

from . import _program, _tables, _waiting
from ._program import AnyPath, absolute, options

if TYPE_CHECKING:
    import pandas as pd

# Well within the rows and bytes that one query may return.
_RUNS_IN_PAGE = 1000
_VALUES_IN_PAGE = 250_000


class Sweep:
    """From `run`, `submit` or `open`. Each method reads anew, so the sweep need not have ended."""

    def __init__(self, name: str, source: Sequence[str]) -> None:
        self.name = name
        self._source = list(source)

    def wait(self, *, progress: bool = True) -> Self:
        """Raises Error if a run has failed or was cancelled. Ctrl-C leaves the sweep running."""
        _waiting.follow(self._command("wait"), self._source, name=self.name, progress=progress)
        return self

    def results(
        self,
        *,
        metric: str | None = None,
        against: str | None = None,
        margin: float | None = None,
        only: str | Sequence[str] = (),
        layout: str | None = None,
    ) -> pd.DataFrame:
        """The verdicts, with the options and the columns of `ablate results --format json`."""
        arguments = self._command(
            "results",
            metric=metric,
            against=against,
            margin=margin,
            only=only if isinstance(only, str) else list(only),
            layout=layout,
        )
        return _tables.frame(_tables.rows_of(arguments, note=sys.stderr.write), arguments)

    def runs(self) -> pd.DataFrame:
        """The sweep's rows of the view `runs`."""
        select = f"SELECT * FROM runs WHERE {self._is_mine()}"
        return _tables.view(self._source, select, ["position"], _RUNS_IN_PAGE)

    def metrics(self) -> pd.DataFrame:
        """The sweep's rows of the view `results`: each final metric of each run."""
        select = f"SELECT * FROM results WHERE {self._is_mine()}"
        return _tables.view(self._source, select, ["position", "metric"], _VALUES_IN_PAGE)

    def curves(self, metric: str | None = None) -> pd.DataFrame:
        """The rows of the view `curves` for the sweep's runs, of all metrics or of one."""
        select = f"SELECT * FROM curves WHERE run IN (SELECT run FROM runs WHERE {self._is_mine()})"
        if metric is not None:
            select += f" AND metric = {_tables.literal(metric)}"
        return _tables.view(self._source, select, ["run", "step", "metric"], _VALUES_IN_PAGE)

    def report(self, file: AnyPath) -> None:
        """Writes the HTML page of `ablate report`."""
        _program.call(self._command("report", output=absolute(file)), note=sys.stderr.write)

    def tensorboard(self, folder: AnyPath) -> None:
        """Writes the events of `ablate curves --tensorboard`."""
        _program.call(self._command("curves", tensorboard=absolute(folder)), note=sys.stderr.write)

    def bundle(
        self, folder: AnyPath, *, with_data: bool = False, no_secret_check: bool = False
    ) -> None:
        """Writes what a colleague needs to repeat the sweep, as `ablate bundle` does."""
        arguments = self._command(
            "bundle", output=absolute(folder), with_data=with_data, no_secret_check=no_secret_check
        )
        _program.call(arguments, note=sys.stderr.write)

    def __repr__(self) -> str:
        return f"<ablate.Sweep {self.name!r}>"

    def __str__(self) -> str:
        """The table of verdicts with its notes, or the reason why there is none."""
        try:
            return _program.call(self._command("results")).rstrip()
        except _program.Error as error:
            return f"{self.name}: {error}"

    def _repr_html_(self) -> str:
        return f"<pre>{html.escape(str(self))}</pre>"

    def _command(self, name: str, **values: object) -> list[str]:
        return [name, *self._source, *options(**values), "--", self.name]

    def _is_mine(self) -> str:
        return f"sweep = {_tables.literal(self.name)}"
