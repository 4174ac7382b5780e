"""A variant in Python, from its file to its results, with the real engine."""

import json
import os
import shutil
import signal
import sys
from pathlib import Path

import pytest

from support.lab import ONE_RUN, until
from support.tasks import write_tasks

EXAMPLES = Path(__file__).parents[2] / "examples"
LEAKING = """\
import torch

class Mixer(torch.nn.Module):
    def __init__(self, config):
        super().__init__()
        self.inner = torch.nn.Linear(config.hidden, config.hidden)

    def forward(self, x):
        return self.inner(x + 1e-3 * x.roll(-1, 1))
"""
SIZED_BY_CONTEXT = """\
import torch

class Mixer(torch.nn.Module):
    def __init__(self, config):
        super().__init__()
        self.weights = torch.nn.Parameter(torch.ones(config.context, config.hidden))

    def forward(self, x):
        return x * self.weights[: x.shape[1]]
"""


@pytest.fixture(scope="module")
def ablate_environment(ablate_environment):
    return ablate_environment | {"ABLATE_PYTHON": sys.prefix}


@pytest.fixture
def window(lab):
    """A copy of the example, beside the lab's sweeps."""
    return Path(shutil.copy(EXAMPLES / "mixers/sliding_window.py", lab.path))


def rows(process):
    return json.loads(process.stdout)


def test_two_workers_that_allow_code_resume_it_exactly(lab, window):
    steps, every = 300, 20
    sweep = lab.sweep(
        **ONE_RUN,
        variants=[window.name],
        grid={"options.sliding_window.window": [2, 8]},
        train={"steps": steps, "checkpoint_every": every},
    )
    lab.ablate("run", sweep)
    undisturbed = lab.fingerprint()
    assert len(set(undisturbed["weights"].values())) == 2, "the option had no effect"

    lab.dir = lab.path / "service"
    lab.connect_file = lab.dir / "connect.json"
    lab.server()
    lab.worker("wary")
    until(lambda: rows(lab.remote("workers", "--format", "json")), pause=0.1)
    assert "--allow-code" in lab.remote("submit", sweep).stderr
    assert "--allow-code" in lab.remote("status", "tiny").stdout
    assert lab.sql("SELECT state, attempts FROM runs") == [("queued", 0)] * 2

    window.unlink()  # The code has travelled with the runs.
    first = lab.worker("first", "--allow-code")
    ((run, _, _), engine), *_ = until(first.engines).items()
    until(lambda: any((lab.dir / "runs" / run).glob("checkpoints/*.ckpt")))
    os.kill(engine, signal.SIGSTOP)  # It keeps its slot, so the other run goes to the other worker.
    second = lab.worker("second", "--allow-code")
    until(second.engines)
    os.kill(engine, signal.SIGKILL)
    lab.remote("wait", "tiny")

    killed, resumed = lab.sql(
        "SELECT outcome, first_step FROM attempts WHERE run = ? ORDER BY attempt", run
    )
    assert killed == ("crashed", 0)
    assert resumed[1] >= every
    assert lab.fingerprint() == undisturbed


def test_it_is_evaluated_and_exported_and_an_edit_repeats_only_its_runs(lab, window):
    write_tasks(lab.path / "tasks", rows=4)
    changes = {"variants": ["mlp", window.name], "options": {"sliding_window": {"window": 4}}}
    sweep = lab.sweep(**changes, eval={"tasks": ["wikitext"], "task_dir": "tasks"})
    table = rows(lab.ablate("run", sweep, "--format", "json"))
    assert [row["variant"] for row in table] == ["standard", "mlp", "sliding_window"]
    assert table[2]["diff"] is not None
    planned = rows(lab.ablate("plan", sweep, "--allow-code", "--format", "json"))
    assert planned[2]["layer_mixers"] == ["sliding_window", "standard"]
    assert planned[2]["parameters"] == planned[0]["parameters"]
    assert planned[2]["parameters_vs_baseline"] == 0
    before = [row["run"] for row in planned]
    assert lab.column("SELECT run FROM runs ORDER BY position") == before

    assert "--allow-code" in lab.ablate("export", before[2], "model").stderr
    (lab.path / "ids").write_text("[1, 2, 3]\n")
    evaluate = ("eval", "model", "--tasks", "wikitext", "--task-dir", "tasks", "--format", "json")
    on_ids = [(command, "model", "--tokens", "ids") for command in ("score", "inspect")]
    for command in (evaluate, ("generate", "model"), *on_ids):
        assert "--allow-code" in lab.ablate(*command, code=2).stderr
    metric = "wikitext.bits_per_byte"
    (stored,) = lab.column(
        "SELECT value FROM results WHERE run = ? AND metric = ?", before[2], metric
    )
    assert rows(lab.ablate(*evaluate, "--allow-code"))[metric] == pytest.approx(stored)

    window.write_bytes(b"\xef\xbb\xbf" + window.read_bytes().replace(b"\n", b"\r\n"))
    assert "3 reused, 0 new; 0 dropped" in lab.ablate("run", sweep).stderr
    window.write_text(window.read_text().replace("distance < self", "distance <= self"))
    assert "2 reused, 1 new; 1 dropped" in lab.ablate("run", lab.sweep(**changes)).stderr
    after = lab.column("SELECT run FROM runs ORDER BY position")
    assert after[:2] == before[:2]
    assert after[2] != before[2]


def test_one_that_decodes_has_the_costs_of_the_built_in_that_it_varies(lab):
    write_tasks(lab.path / "tasks", rows=4)
    sweep = lab.sweep(
        **ONE_RUN,
        variants=["gated_deltanet", str(EXAMPLES / "mixers/deltanet_variation.py")],
        eval={"tasks": ["piqa"], "task_dir": "tasks"},
    )
    lab.ablate("run", sweep)
    built_in, own = rows(lab.ablate("plan", sweep, "--allow-code", "--format", "json"))
    for cost in ("parameters", "flops", "cache_bytes"):
        assert own[cost] == built_in[cost] > 0

    def means(metric):
        table = rows(lab.ablate("results", "tiny", "--metric", metric, "--format", "json"))
        return [row["mean"] for row in table]

    built_in, own = means("cache_bytes")
    assert own == built_in > 0
    assert min(means("decode_tokens_per_second") + means("piqa.gold_bits_per_byte")) > 0


def test_its_neighbours_travel_and_an_edit_of_one_repeats_its_runs(lab):
    (lab.path / "own.py").write_text("from scaled import Mixer\n")
    neighbour = lab.path / "scaled.py"
    neighbour.write_text(SIZED_BY_CONTEXT)
    sweep = lab.sweep(variants=["own.py"])
    assert "own shares few initial values with the baseline: 0%" in lab.ablate("run", sweep).stdout
    neighbour.write_text(SIZED_BY_CONTEXT.replace("torch.ones", "torch.rand"))
    lab.server()
    assert "1 reused, 1 new; 1 dropped" in lab.remote("submit", sweep).stdout
    neighbour.unlink()
    lab.worker("remote", "--allow-code")
    lab.remote("wait", "tiny")
    (folder,) = lab.column("SELECT model_dir FROM runs WHERE variant = 'own'")
    assert "torch.rand" in json.loads(Path(folder, "mixer_modules.json").read_text())["scaled.py"]


def test_a_leak_is_refused_before_anything_is_queued(lab):
    (lab.path / "peek.py").write_text(LEAKING)
    checks = rows(lab.ablate("check", "peek.py", "--format", "json", code=1))
    assert [row["check"] for row in checks if row["status"] == "failed"] == ["causality"]
    assert checks[0]["mixer_parameters"] == 64 * 64 + 64

    sweep = lab.sweep(variants=["peek.py"])
    refusals = [lab.ablate("run", sweep, code=2)]
    assert not lab.dir.exists()
    lab.server()
    refusals.append(lab.remote("submit", sweep, code=2))
    assert lab.sql("SELECT * FROM runs") == []
    for refusal in refusals:
        assert "peek.py" in refusal.stderr
        assert "position" in refusal.stderr


def test_a_mixer_too_short_for_an_evaluation_is_refused_before_it_trains(lab):
    (lab.path / "sized.py").write_text(SIZED_BY_CONTEXT)
    write_tasks(lab.path / "tasks", rows=4)

    def sweep(context):
        evaluation = {"tasks": ["wikitext"], "task_dir": "tasks", "contexts": [context]}
        return lab.sweep(variants=["sized.py"], eval=evaluation)

    lab.ablate("plan", sweep(8), "--allow-code")
    assert "eval.contexts has 256" in lab.ablate("run", sweep(256), code=2).stderr
    assert not lab.dir.exists()


@pytest.mark.parametrize("name", ["sliding-window", "adaptive-seeds"])
def test_an_example_can_be_planned(lab, name):
    planned = rows(
        lab.ablate("plan", EXAMPLES / f"{name}.yaml", "--allow-code", "--format", "json")
    )
    assert len({row["variant"] for row in planned}) > 1


def test_a_built_in_variant_is_checked_by_any_of_its_names(lab):
    checked = lab.ablate("check", "Non-approximate", env={"ABLATE_PYTHON": "/nowhere"})
    assert "causality" in checked.stdout
    assert checked.stdout.endswith("nonapprox passes.\n")
