"""What a section of the benchmark finds, as JSON and as Markdown."""

import operator
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

from engine import Json

COMPARISONS = {"at least": operator.ge, "at most": operator.le, "under": operator.lt}
UNITS = {"ratio": "{:.2f}×", "share": "{:.1%}", "seconds": "{:.2f} s"}
HEADINGS = {
    "tokens_per_second": ("Tokens/s", ",.0f"),
    "eager": ("Eager, tokens/s", ",.0f"),
    "compiled": ("Compiled, tokens/s", ",.0f"),
    "ablate": ("ablate, tokens/s", ",.0f"),
    "ratio": ("Over the better peer", ".2f"),
    "round_ratios": ("In each round", ".2f"),
    "gflops": ("GFLOP/s", ",.0f"),
    "peak_gb": ("Peak host memory, GB", ".2f"),
    "gpu_gb": ("Peak GPU memory, GB", ".2f"),
    "peer_gb": ("The peer's, GB", ".2f"),
    "flops": ("FLOP/s", ".3g"),
    "milliseconds": ("ms", ".3f"),
    "planned_gb": ("Planned, GB", ".2f"),
    "microseconds": ("µs a token", ".1f"),
    "seconds": ("Seconds", ".3f"),
    "share": ("Share", ".2%"),
}


@dataclass(frozen=True)
class Target:
    work: str
    comparison: str
    goal: float
    unit: str = "ratio"

    def judge(self, measured: float | None, note: str = "") -> Json:
        met = None if measured is None else COMPARISONS[self.comparison](measured, self.goal)
        return vars(self) | {"measured": measured, "met": met, "note": note}

    def judge_worst(self, cases: Mapping[str, float]) -> Json:
        worst = (min if self.comparison == "at least" else max)(cases, key=cases.__getitem__)
        met = sum(self.judge(value)["met"] for value in cases.values())
        return self.judge(cases[worst], f"{met} of {len(cases)} meet it; the worst is {worst}")


def findings(targets: Iterable[Json], tables: Mapping[str, Sequence[Json]]) -> Json:
    return {"targets": list(targets), "tables": tables}


def markdown(headings: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    lines = [f"| {' | '.join(cells)} |" for cells in (headings, *rows)]
    return "\n".join([lines[0], "|---" * len(headings) + "|", *lines[1:]])


def target_table(targets: Iterable[Json]) -> str:
    def cells(target: Json) -> list[str]:
        show = UNITS[target["unit"]].format
        measured = "" if target["measured"] is None else show(target["measured"])
        return [
            target["work"],
            f"{target['comparison']} {show(target['goal'])}",
            "; ".join(filter(None, [measured, target["note"]])),
            {True: "met", False: "**missed**", None: "not measured"}[target["met"]],
        ]

    return markdown(["Work", "Target", "Measured", "Verdict"], map(cells, targets))


def detail_table(rows: Sequence[Json]) -> str:
    keys = dict.fromkeys(key for row in rows for key in row)
    columns = {key: HEADINGS.get(key, (key.capitalize(), "")) for key in keys}

    def cell(value: object, spec: str) -> str:
        values = value if isinstance(value, list) else [value]
        return ", ".join(format(each, spec) for each in values if each is not None)

    return markdown(
        [heading for heading, _ in columns.values()],
        ([cell(row.get(key), spec) for key, (_, spec) in columns.items()] for row in rows),
    )


def report_text(report: Json) -> str:
    sections = report["sections"].values()
    parts = [report["machine"], target_table(t for each in sections for t in each["targets"])]
    for section in sections:
        for title, rows in section["tables"].items():
            parts += [f"### {title}", detail_table(rows)]
    return "\n\n".join(parts)
