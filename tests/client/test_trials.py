"""When the client asks the engine to check a variant, and what it makes of the answer."""

import json
import sys

import pytest

from support.scripted import replace_engine

# Adds each trial's name to the file `asked`. A Python variant's text says what becomes of it.
ENGINE = f"""#!{sys.executable} -IS
import hashlib, json, os, sys
for line in open(sys.argv[2]):
    trial = json.loads(line)
    print(trial["name"], file=open("asked", "a"), flush=True)
    source = trial["spec"]["model"].get("python", {{}}).get("source", "")
    if source == "crash":
        os.kill(os.getpid(), 9)
    if source == "no python":
        sys.exit("Python is missing")
    passed = source != "fail"
    check = {{"check": "loading", "status": "passed" if passed else "failed"}}
    counts = {{"parameters": 7 if source else 0, "mixer_parameters": 30, "standard_parameters": 20}}
    if source == "imports":
        text = open("helper.py").read()
        digest = hashlib.sha256(text.encode()).hexdigest()
        counts["modules"] = {{"helper.py": text}}
        counts["watched"] = {{trial["folder"] + "/helper.py": digest, trial["folder"] + "/new": ""}}
        counts["watched"]["$WINDOW"] = ""
    if source:
        counts["shared_initial_values"] = 0.25
    checks = [check | {{"detail": "first\\n  second \\x1b[2J"}}]
    print(json.dumps(counts | {{"passed": passed, "checks": checks}}), flush=True)
"""


@pytest.fixture
def own(lab):
    replace_engine(lab, ENGINE)
    (lab.path / "own.py").write_text("good")
    return lab.path / "own.py"


def asked(lab):
    file = lab.path / "asked"
    names = file.read_text().split() if file.exists() else []
    file.unlink(missing_ok=True)
    return names


def test_a_pass_holds_until_the_code_the_model_or_the_engine_changes(lab, own):
    sweep = lab.sweep(variants=["mlp", "own.py"], seeds=2)
    first = lab.ablate("plan", "--allow-code", sweep, "--format", "json").stdout
    assert asked(lab) == ["own.py"]
    assert lab.ablate("plan", "--allow-code", sweep, "--format", "json").stdout == first
    lab.server()
    lab.remote("submit", sweep, "--set", "train.lr=0.1")
    assert asked(lab) == ["mlp"]
    for setting in ("options.own.n=1", "model.heads=4", "train.precision=bf16"):
        lab.ablate("plan", "--allow-code", sweep, "--set", setting)
        assert asked(lab) == ["own.py"]
    lab.ablate("check", "own", "--sweep", sweep)
    assert asked(lab) == ["own.py"]
    (lab.path / "bin/ablate-engine").write_text(ENGINE + "\n")
    lab.ablate("plan", "--allow-code", sweep)
    assert asked(lab) == ["own.py"]


def planned(lab, *arguments):
    return json.loads(lab.ablate("plan", *arguments, "--format", "json").stdout)


def test_a_pass_and_an_id_hold_until_what_it_imports_changes(lab, own):
    own.write_text("imports")
    sweep = lab.sweep(variants=["own.py"])

    def run_with(file, text):
        (lab.path / file).write_text(text)
        return planned(lab, sweep, "--allow-code")[1]["run"], asked(lab)

    first, _ = run_with("helper.py", "x = 1")
    assert run_with("unrelated.py", "") == (first, [])
    assert run_with("helper.py", "x = 2")[0] != first
    assert run_with("helper.py", "x = 1") == (first, ["own.py"])
    for variable, again in (("UNRELATED", []), ("WINDOW", ["own.py"])):
        lab.ablate("plan", sweep, "--allow-code", env={variable: "8"})
        assert asked(lab) == again
    assert run_with("new", "") == (first, ["own.py"])


def test_plan_runs_no_python_unasked_and_shows_no_cost_of_a_stand_in(lab, own):
    sweep = lab.sweep(variants=["own.py", "mlp"])
    sizes = {"run", "parameters", "parameters_vs_baseline", "disk_bytes", "model_bytes", "ffn"}
    work = {"flops", "prefill_flops", "activation_bytes", "memory_bytes", "cache_bytes"}

    def nulls(rows):
        return [{name for name, value in row.items() if value is None} for row in rows]

    unasked = planned(lab, sweep)
    table = lab.ablate("plan", sweep)
    assert asked(lab) == []
    assert nulls(unasked) == [set(), sizes | work | {"micro_batch"}, set()]
    assert "--allow-code" in table.stderr and "FLOPs in all" not in table.stderr
    allowed = planned(lab, sweep, "--allow-code")
    assert nulls(allowed) == [set(), work, set()]
    assert allowed[::2] == unasked[::2]
    assert planned(lab, sweep) == unasked


@pytest.mark.parametrize(("source", "cause"), [("fail", r"second \x1b"), ("crash", "SIGKILL")])
def test_a_failure_is_shown_and_never_remembered(lab, own, source, cause):
    own.write_text(source)
    sweep = lab.sweep(variants=["own.py", "mlp"])
    checked = lab.ablate("check", own.name, code=1).stdout
    assert cause in checked
    assert checked.endswith("own fails.\n")
    for _ in range(2):
        assert cause in lab.ablate("run", sweep, code=2).stderr
    assert asked(lab) == ["own.py", "own.py", "mlp", "own.py"]


def test_check_takes_options_and_reports_the_parameters(lab, own):
    arguments = ("check", own.name, "--option", "n=3", "--set", "placements=uniform,even")
    table = lab.ablate(*arguments).stdout
    assert "own (n=3): layers .S.S, hidden 64" in table
    assert "30 in a layer, against standard attention's 20 (+50.0%)" in table
    assert "shares 25% of standard attention's initial values" in table and "noisy" in table
    rows = json.loads(lab.ablate(*arguments, "--format", "json").stdout)
    assert [row["placement"] for row in rows] == ["uniform", "even"]
    assert "takes no options" in lab.ablate("check", "mlp", "--option", "n=3", code=2).stderr
    assert "NAME=VALUE" in lab.ablate("check", own.name, "--option", "n", code=2).stderr


def test_what_this_machine_lacks_is_no_fault_of_the_variant(lab, own):
    own.write_text("no python")
    sweep = lab.sweep(variants=["own.py"])
    assert "Python is missing" in lab.ablate("plan", "--allow-code", sweep, code=1).stderr

    (lab.path / "bin/ablate-engine").unlink()
    lab.server()
    assert "needs the engine and its Python" in lab.remote("submit", sweep, code=1).stderr
    assert "needs the engine" in lab.ablate("check", "mlp", code=1).stderr
    assert "not checked" in lab.remote("submit", sweep, "--set", "variants=mlp").stderr
