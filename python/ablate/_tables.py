"""The program's tables as DataFrames."""

from __future__ import annotations

import csv
import io
import json
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

from . import _program

if TYPE_CHECKING:
    import pandas as pd

Row = dict[str, Any]

# JSON has no such numbers, so the program writes them as text.
_NOT_FINITE = ("NaN", "Infinity", "-Infinity")
# The columns in which that text may be a user's name.
_NAMES = ("sweep", "arm", "variant", "placement", "against", "metric")
# Commands give these as objects and views as text. Tables are grouped and joined by them.
_POINTS = ("grid", "tuned")


def rows_of(
    arguments: Sequence[str], text: str = "", note: Callable[[str], object] | None = None
) -> list[Row]:
    rows: list[Row] = json.loads(
        _program.call([arguments[0], "--format=json", *arguments[1:]], text, note)
    )
    return rows


def frame(rows: list[Row], arguments: Sequence[str], text: str = "") -> pd.DataFrame:
    """The command is asked again if there are no rows, whose JSON does not name the columns."""
    import pandas as pd

    if not rows:
        header = _program.call([arguments[0], "--format=csv", *arguments[1:]], text)
        return pd.DataFrame(columns=next(csv.reader(io.StringIO(header)), []))
    columns = {name: [row[name] for row in rows] for name in rows[0]}
    for name, values in columns.items():
        if name in _POINTS:
            columns[name] = [_point_text(v) for v in values]
        elif name not in _NAMES and all(v in _NOT_FINITE for v in values if isinstance(v, str)):
            columns[name] = [float(v) if isinstance(v, str) else v for v in values]
    return pd.DataFrame(columns)


def _point_text(point: Row | str | None) -> str | None:
    if point is None:
        return None
    keys = json.loads(point) if isinstance(point, str) else point
    return json.dumps(keys, ensure_ascii=False, separators=(",", ":"), sort_keys=True)


def literal(value: str | int) -> str:
    """As SQL writes it."""
    return "'" + value.replace("'", "''") + "'" if isinstance(value, str) else str(value)


def view(
    source: Sequence[str], select: str, keys: Sequence[str], rows_in_page: int
) -> pd.DataFrame:
    """The rows of a SELECT with a WHERE, in the order of `keys`, which must tell them apart.

    They are read in pages, since the program limits what one query returns.
    """
    import pandas as pd

    order = ", ".join(keys)
    pages: list[pd.DataFrame] = []
    after = ""
    while True:
        arguments = ["query", *source, f"{select}{after} ORDER BY {order} LIMIT {rows_in_page}"]
        rows = rows_of(arguments)
        if rows or not pages:
            pages.append(frame(rows, arguments))
        if len(rows) < rows_in_page:
            return pd.concat(pages, ignore_index=True).infer_objects()
        after = f" AND ({order}) > ({', '.join(literal(rows[-1][key]) for key in keys)})"
