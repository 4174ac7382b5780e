"""`ablate init`, and the schema for editors, against the parser itself."""

import json
import random
import re
from pathlib import Path

import pytest

SCHEMA = json.loads((Path(__file__).parents[2] / "examples/sweep.schema.json").read_text())


def test_the_starter_plans_with_and_without_its_suggestions(ablate, tmp_path):
    def plan():
        cache = {"ABLATE_CACHE": str(tmp_path / "cache")}
        return ablate("plan", sweep, "--format", "json", env=cache)

    ablate("init", cwd=tmp_path)
    sweep = tmp_path / "sweep.yaml"
    (tmp_path / "corpus").mkdir()
    (tmp_path / "corpus/a.txt").write_text("".join(random.Random(0).choices("abcdef ", k=50_000)))
    assert len(json.loads(plan().stdout)) == 15

    edited = re.sub(r"(?m)^# (grid:|eval:|  )", r"\1", sweep.read_text())
    sweep.write_text(edited)
    result = plan()
    assert len(json.loads(result.stdout)) == 30
    assert "ablate data fetch tasks" in result.stderr

    assert ablate("init", cwd=tmp_path, check=False).returncode == 2
    assert sweep.read_text() == edited


@pytest.fixture
def choices(ablate):
    """What the parser offers in place of an unknown name."""

    def run(line):
        refusal = ablate("plan", "/dev/stdin", input=line, check=False).stderr
        return set(re.search(r"choices are (.*)", refusal)[1].split(", "))

    return run


def test_the_schema_has_the_parsers_keys(choices):
    keys = SCHEMA["properties"]
    assert set(keys) == choices("zzz: 1")
    for section in ("seeds", "model", "data", "train", "eval", "resources"):
        assert set(keys[section]["properties"]) == choices(f"{section}.zzz: 1")


@pytest.mark.parametrize(
    "key", ["variants", "model.preset", "data.source", "train.precision", "resources.device"]
)
def test_the_schema_has_the_parsers_names(choices, key):
    entry = SCHEMA
    for part in key.split("."):
        entry = entry["properties"][part]
    listed = re.search(r'"enum": (\[.*?\])', json.dumps(entry))[1]
    assert set(json.loads(listed)) == choices(f"{key}: zzz")
