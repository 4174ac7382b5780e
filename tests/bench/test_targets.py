"""The benchmark's verdicts, and its sections that need no peer, at toy sizes."""

import json
import subprocess
import sys
from pathlib import Path

import pytest

from arena import over_better_peer
from contenders import Result
from findings import Target, target_table
from shapes import drawn_shapes

BENCH = Path(__file__).parents[2] / "bench"


@pytest.mark.parametrize(
    ("comparison", "measured", "verdict"),
    [
        ("at least", 2, "| met |"),
        ("at least", 1.999, "missed"),
        ("at most", 2, "| met |"),
        ("at most", 2.001, "missed"),
        ("under", 2, "missed"),
        ("at least", float("nan"), "missed"),
        ("at most", None, "not measured"),
    ],
)
def test_verdict(comparison, measured, verdict):
    assert verdict in target_table([Target("work", comparison, 2).judge(measured)])


def test_several_cases_are_judged_by_the_worst():
    cases = {"low": 1, "middle": 2, "high": 3}
    for comparison, worst in (("at least", "low"), ("at most", "high")):
        judged = Target("work", comparison, 2).judge_worst(cases)
        assert (judged["measured"], judged["met"]) == (cases[worst], False)
        assert judged["note"] == f"2 of 3 meet it; the worst is {worst}"


def test_ratio_is_over_the_faster_peer():
    speeds = {"eager": [1, 9, 1], "compiled": [2, 2, 2], "ablate": [6, 4, 8]}
    results = {name: Result(each, 0) for name, each in speeds.items()}
    assert over_better_peer(results, "ablate") == {"ratio": 3, "round_ratios": [3, 2, 4]}


def test_drawn_shapes_are_valid_and_include_grouped_queries():
    for seed in range(100):
        shapes = drawn_shapes(seed, 3)
        assert all(s.hidden % (2 * s.heads) == 0 and s.heads % s.kv_heads == 0 for s in shapes)
        assert {s.kv_heads < s.heads for s in shapes} == {True, False}


def test_sections_add_up_in_one_file(bin_dir, tmp_path):
    file = tmp_path / "figures.json"
    command = [sys.executable, BENCH / "targets.py", "--programs", bin_dir, "--json", file]
    command += ["--toy", "--threads", "1", "--rounds", "1", "--keep", "--sections"]

    def run(*sections):
        return subprocess.run([*command, *sections], capture_output=True, text=True)

    first = run("context", "optimizers")
    assert first.returncode == 0, first.stderr
    second = run("service", "sweep")
    assert second.returncode == 1
    assert "sweep failed: Ray is not installed" in second.stderr

    sections = json.loads(file.read_text())["sections"]
    targets = [(name, target) for name, each in sections.items() for target in each["targets"]]
    measured = [name for name, target in targets if target["met"] is not None]
    assert measured == ["context", "context", "optimizers", "service", "service"], second.stderr
    assert all(target["work"] in second.stdout for _, target in targets)
