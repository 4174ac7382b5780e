"""The examples of docs/queries.md, run as they are written."""

import json
import re
from pathlib import Path

import pytest

PAGE = (Path(__file__).parents[2] / "docs/queries.md").read_text()


def blocks(language):
    return re.findall(rf"^```{language}\n(.*?)^```", PAGE, re.MULTILINE | re.DOTALL)


@pytest.fixture
def cells(ablate, studies):
    rows = json.loads(ablate("results", "hybrids", "--dir", studies, "--format", "json").stdout)
    return {row["arm"]: row for row in rows}


def test_the_sql_returns_rows_that_agree_with_results(ablate, studies, cells):
    compared = set()
    for sql in blocks("sql"):
        rows = json.loads(ablate("query", sql, "--dir", studies, "--format", "json").stdout)
        assert rows, sql
        for row in rows:
            for name in row.keys() & {"n", "diverged", "mean", "pairs", "diff"}:
                assert row[name] == pytest.approx(cells[row["arm"]][name])
                compared.add(name)
    assert len(compared) == 5


def test_the_python_runs_and_agrees_with_results(studies, cells, bin_dir, monkeypatch):
    monkeypatch.chdir(studies.parent)
    monkeypatch.setenv("PATH", str(bin_dir), prepend=":")
    monkeypatch.delenv("ABLATE_CONNECT", raising=False)
    names = {}
    for code in blocks("python"):
        exec(code, names)
    names["database"].close()
    assert len(names["verdicts"]) == len(cells)
    assert names["test"].pvalue == pytest.approx(cells["mlp/even"]["p"])
    assert names["curves"].shape == (200, len(cells))
    assert list(names["entropy"].loc["mlp/even"].dropna().index) == [2, 4]
