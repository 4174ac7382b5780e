"""`ablate-engine train` on a probe."""

import json
import math

import pytest
import torch
import torch.nn.functional as F

from dense_reference import DenseModel
from probe_examples import examples

SEED = 5


@pytest.fixture
def probe_run(new_run):
    def make(probe="mqar", variant="standard", **settings):
        run = new_run(variant, SEED, **settings)
        run.spec["run"] |= {"dataset": "", "probe": {"name": probe, "answers": 3}}
        run.spec["run"]["model"] |= {"hidden": 16, "ffn": 16, "context": 14, "vocabulary": 11}
        run.spec["dataset_dir"] = ""
        return run

    return make


def dense(run):
    return DenseModel(json.loads((run.folder / "config.json").read_text()), run.weights)


def at_answers(model, drawn, skip=False):
    logits = torch.cat([model.logits(ids, skip)[positions] for ids, positions, _ in drawn])
    return logits, torch.tensor([targets for _, _, targets in drawn]).flatten()


@pytest.mark.parametrize("probe", ["mqar", "selective_copy"])
def test_each_step_has_the_loss_and_gradient_of_fresh_answers(probe_run, kernels, probe):
    settings = {"steps": 2, "batch": 5, "lr": 1e-300, "execution": {"micro_batch": 3}}
    run = probe_run(probe, "fixed_seq_qk", **settings).succeed("--kernels", kernels)
    for step in range(2):
        model = dense(run)
        drawn = examples(run.spec["run"], SEED, "probe examples", range(5 * step, 5 * step + 5))
        loss = F.cross_entropy(*at_answers(model, drawn))
        loss.backward()
        norm = torch.nn.utils.clip_grad_norm_(model.parameters().values(), math.inf)
        assert run.curve()[step] == pytest.approx(loss.item(), abs=1e-5)
        assert run.curve("grad_norm")[step] == pytest.approx(norm.item(), rel=1e-4)


def test_scores_are_of_the_same_held_out_examples_for_any_seed(probe_run):
    run = probe_run(variant="mlp", steps=40, lr=1e-2).succeed()
    held_out = examples(run.spec["run"], 0, "held-out probe examples", range(1000))
    for ending, skip in (("", False), ("_skip", True)):
        with torch.no_grad():
            logits, targets = at_answers(dense(run), held_out, skip)
        loss = F.cross_entropy(logits, targets).item()
        accuracy = (logits.argmax(1) == targets).double().mean().item()
        assert run.metrics["val_loss" + ending] == pytest.approx(loss, abs=1e-5)
        assert run.metrics["mqar.acc" + ending] == pytest.approx(accuracy, abs=1.5 / 3000)
    assert run.metrics["mqar.chance"] == 1 / 6
    assert "val_bits_per_byte" not in run.metrics
    assert "cannot" not in run.log
    assert {file.name for file in run.folder.iterdir()} == {"config.json", "model.safetensors"}


@pytest.mark.parametrize("probe", ["mqar", "selective_copy"])
def test_attention_learns_a_single_answer(probe_run, probe):
    run = probe_run(probe, steps=100, batch=16, lr=1e-2)
    run.spec["run"]["probe"]["answers"] = 1
    assert run.succeed().metrics[probe + ".acc"] > 0.98


def test_a_stopped_probe_ends_as_an_undisturbed_one(probe_run):
    # So many steps that their events fill the pipe: the engine cannot end before the signal.
    undisturbed = probe_run(steps=600, batch=2).succeed()
    run = probe_run(steps=600, batch=2, execution={"eval_every": 300}).attempt(stop_at=30)
    assert run.ends[0]["outcome"] == "interrupted"
    run.succeed()
    assert 30 <= run.events[0]["step"] < 600
    assert run.curve() == undisturbed.curve()
    assert run.points("val_loss").keys() == {300, 600}
    assert run.metrics["mqar.acc"] == undisturbed.metrics["mqar.acc"]
    torch.testing.assert_close(run.weights, undisturbed.weights, atol=0, rtol=0)


def test_ranks_share_a_probes_examples(probe_run):
    alone = probe_run(execution={"device": "cpu"}).succeed()
    execution = {"device": "cpu", "ranks": 3, "micro_batch": 2, "recompute": True}
    together = probe_run(execution=execution).succeed()
    assert together.curve() == pytest.approx(alone.curve(), abs=1e-5)
    assert together.metrics["val_loss"] == pytest.approx(alone.metrics["val_loss"], abs=1e-5)
    assert together.metrics["mqar.acc"] == pytest.approx(alone.metrics["mqar.acc"], abs=1e-3)


def test_a_probe_trains_in_bf16(probe_run):
    half, full = (probe_run(precision=each).succeed() for each in ("bf16", "float32"))
    assert half.curve() != full.curve()
    assert half.curve() == pytest.approx(full.curve(), abs=0.02)
    assert half.metrics["mqar.acc"] == pytest.approx(full.metrics["mqar.acc"], abs=0.02)


def test_a_diverged_probe_has_no_accuracy(probe_run):
    run = probe_run(lr=1e30).attempt()
    assert run.ends[0]["outcome"] == "diverged"
    assert math.isnan(float(run.metrics["mqar.acc"]))
