"""A placement search from the sweep file to the table."""

import json
import sys
from pathlib import Path

from support.lab import until
from support.scripted import starts, use_engine

# Layer 5 is needed, and so is one of layers 1 and 2. Without layer 5 and with nothing else
# replaced, the run diverges.
LOSSES = """
    seed, mixers = spec["run"]["seed"], spec["run"]["model"]["layer_mixers"]
    kept = [mixer == "standard" for mixer in mixers]
    loss = 3 + seed % 7 + (not kept[4]) + (not (kept[0] or kept[1])) + (not kept[0]) / 100
    loss += kept.count(False) * (-1) ** seed / 10000
    begin()
    if kept.count(False) > 1 and seed > 2:
        await_file("go")
    write("record.jsonl", b"{}")
    outcome = "diverged" if kept.count(False) == 1 and not kept[4] else "succeeded"
    emit("finished", outcome=outcome, step=steps, metrics={"val_loss": loss}, model_dir="",
         message="")
"""
# Recall needs the last layer. The rate 1e-2 is best, except that a hybrid does better at 1e-3.
RECALL = """
    run = spec["run"]
    kept = [mixer == "standard" for mixer in run["model"]["layer_mixers"]]
    best = 1e-2 if all(kept) else 1e-3
    accuracy = 0.2 + 0.7 * kept[-1] - (run["recipe"]["lr"] != best) / 50 + run["seed"] % 3 / 100
    begin()
    finish(**{"mqar.acc": accuracy})
"""
SEARCH = {"variant": "mlp", "margin": 0.1}


def rows_of(lab, *flags):
    printed = lab.ablate("results", "tiny", "--format", "json", *flags).stdout
    return {row["arm"]: row for row in json.loads(printed)}


def test_a_search_survives_a_kill_and_gc_and_is_judged_on_fresh_seeds(lab):
    use_engine(lab, LOSSES)
    sweep = lab.sweep(search=SEARCH, seeds=3, model={"layers": 6})
    assert "at most 27 runs" in lab.ablate("plan", sweep).stderr
    server = lab.server()
    lab.worker(slots=3)
    lab.remote("submit", sweep)
    waiting = lab.start("wait", "tiny", "--connect", lab.connect_file)
    until(lambda: len(starts(lab)) == 6 + 7 + 1)

    assert "S.SSSS" in lab.remote("status", "tiny").stdout
    server.kill()
    halfway = rows_of(lab)["mlp/search"]
    assert (halfway["reason"], halfway["layer_mixers"], halfway["n"]) == ("searching", [], 0)
    lab.ablate("report", "tiny", "-o", "halfway.html")
    lab.server()
    (lab.path / "go").touch()
    assert waiting.wait() == 0

    row = rows_of(lab)["mlp/search"]
    kept = [i + 1 for i, mixer in enumerate(row["layer_mixers"]) if mixer == "standard"]
    assert kept in ([1, 5], [2, 5])
    assert (row["n"], row["margin"], row["verdict"]) == (3, 0.1, "equivalent")
    assert f"keeps 2 of 6 layers standard: {kept[0]}, 5" in lab.remote("results", "tiny").stdout
    (trials,) = lab.column("SELECT count(*) FROM runs WHERE stage = 'search'")
    assert trials <= 3 * 6
    assert lab.sql("SELECT seed FROM runs GROUP BY seed HAVING count(DISTINCT stage) > 1") == []

    runs = sorted(lab.column("SELECT run FROM runs"))
    lab.remote("gc")
    lab.remote("submit", sweep)
    lab.remote("wait", "tiny")
    assert sorted(lab.column("SELECT run FROM runs")) == runs
    assert len(starts(lab)) == len(runs) == trials + 9
    assert rows_of(lab)["mlp/search"] == row


def test_it_has_its_row_where_it_comes_to_the_baseline(lab):
    use_engine(lab, LOSSES)
    (lab.path / "go").touch()
    sweep = lab.sweep(search=SEARCH | {"margin": 1e-6}, seeds=[1, 3], model={"layers": 5})
    assert "so it is the baseline" in lab.ablate("run", sweep).stdout
    rows = rows_of(lab)
    assert list(rows) == ["baseline", "mlp/even", "mlp/search"]
    assert (rows["mlp/search"]["diff"], rows["mlp/search"]["verdict"]) == (0, "equivalent")
    assert rows_of(lab, "--against", "mlp/search")["baseline"]["diff"] == 0
    assert len(starts(lab)) == len(set(lab.column("SELECT run FROM runs")))
    lab.ablate("report", "tiny", "-o", "report.html")


def test_it_goes_by_recall_on_each_rung_of_a_tuned_ladder(lab):
    use_engine(lab, RECALL)
    sweep = lab.sweep(
        variants=[],
        search=SEARCH,
        data={"probe": "mqar", "pairs": 2, "vocabulary": 16, "text": None, "tokenizer": None},
        ladder=[{"model.layers": 2}, {"model.layers": 3}],
        tune={"train.lr": [1e-4, 1e-3, 1e-2, 1e-1], "seeds": 1},
        seeds={"min": 2, "max": 2},
    )
    lab.ablate("run", sweep, "--slots", 2)
    rows = json.loads(lab.ablate("results", "tiny", "--format", "json").stdout)
    assert [(row["metric"], row["layer_mixers"], row["lr"]) for row in rows[1::2]] == [
        ("mqar.acc", ["mlp", "standard"], 1e-3),
        ("mqar.acc", ["mlp", "mlp", "standard"], 1e-3),
    ]
    assert lab.column("SELECT DISTINCT tuned FROM runs WHERE stage = 'search'") == [
        '{"train.lr":0.01}'
    ]
    scale = lab.ablate("results", "tiny", "--layout", "scale", "--format", "json")
    assert "mlp/search" in [row["arm"] for row in json.loads(scale.stdout)]
    lab.ablate("report", "tiny", "-o", "report.html")


def test_real_runs_of_a_python_variant_are_those_of_the_placement_written_out(lab):
    variant = str(Path(__file__).parents[2] / "examples/mixers/sliding_window.py")
    small = {"train": {"steps": 2, "warmup": 0}, "match": "parameters"}
    search = {"variant": variant, "margin": 10}
    env = {"ABLATE_PYTHON": sys.executable}
    lab.ablate("run", lab.sweep(search=search, **small), env=env)
    assert rows_of(lab)["sliding_window/search"]["layer_mixers"] == ["sliding_window"] * 2

    placements = [{"standard": layers} for layers in ([], [1], [2])]
    listed = lab.sweep(name="all", variants=[variant], placements=placements, **small)
    flags = ("--set", "seeds=[0, 2000000]", "--allow-code", "--format", "json")
    planned = {row["run"] for row in json.loads(lab.ablate("plan", listed, *flags, env=env).stdout)}
    made = lab.column("SELECT run FROM runs WHERE placement = 'search' AND seed <= 2000000")
    assert len(made) == 5
    assert set(made) <= planned
