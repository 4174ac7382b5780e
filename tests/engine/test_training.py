"""`ablate-engine train` as a process: the recipe, ranks, signals and precision."""

import json
import math
import signal
from pathlib import Path

import pytest
import torch

from dense_reference import VARIANTS, DenseModel
from training_runs import TRAIN, VALIDATION, WINDOWS, initial_state, mean_loss


@pytest.mark.parametrize("variant", ["nonapprox", "fixed_seq_qk"])
def test_the_recipe_is_pytorchs(new_run, kernels, variant):
    # A batch is a whole epoch here, so the order of its windows does not matter.
    start = initial_state(new_run, variant)
    model = DenseModel(json.loads((start.folder / "config.json").read_text()), start.weights)
    parameters = list(model.parameters().values())
    groups = [
        {"params": [tensor for tensor in parameters if tensor.dim() == 2], "weight_decay": 0.1},
        {"params": [tensor for tensor in parameters if tensor.dim() == 1], "weight_decay": 0},
    ]
    optimizer = torch.optim.AdamW(groups, betas=(0.9, 0.9999), eps=1e-8)
    rates = [1.5e-3, 3e-3, *(1.5e-3 * (1 + math.cos(math.pi * i / 4)) for i in range(4))]
    losses, norms = [], []
    for rate in rates:
        optimizer.zero_grad()
        loss = mean_loss(model, TRAIN)
        loss.backward()
        losses.append(loss.item())
        norms.append(torch.nn.utils.clip_grad_norm_(parameters, 1.0).item())
        for group in optimizer.param_groups:
            group["lr"] = rate
        optimizer.step()

    run = new_run(variant, execution={"micro_batch": 3}).succeed("--kernels", kernels)
    assert max(norms) > 1
    assert run.curve("lr") == pytest.approx(rates)
    assert run.curve() == pytest.approx(losses, abs=2e-5)
    assert run.curve("grad_norm") == pytest.approx(norms, rel=1e-4)
    assert run.metrics["val_loss"] == pytest.approx(mean_loss(model, VALIDATION).item(), abs=2e-5)
    assert run.metrics["val_loss_skip"] == pytest.approx(
        mean_loss(model, VALIDATION, skip=True).item(), abs=2e-5
    )
    for name in ("model.embed_tokens.weight", "model.norm.weight"):
        torch.testing.assert_close(
            run.weights[name].double(), model.tensors[name], atol=2e-5, rtol=0
        )


def test_runs_of_one_seed_differ_in_the_mixer_alone(new_run):
    standard = initial_state(new_run, "standard").weights
    mlp = initial_state(new_run, "mlp").weights
    other_seed = initial_state(new_run, "standard", seed=1).weights
    for name in standard.keys() & mlp.keys():
        assert torch.equal(standard[name], mlp[name]), name
    matrices = [name for name in standard if standard[name].dim() == 2]
    assert not any(torch.equal(standard[name], other_seed[name]) for name in matrices)
    values = torch.cat([standard[name].flatten() for name in matrices])
    assert values.std() == pytest.approx(0.02, rel=0.02)
    assert abs(values.mean()) < 5e-4
    assert len(values.unique()) > 0.99 * len(values)


@pytest.mark.parametrize("variant", VARIANTS)
def test_bf16_learns_as_float32_does(new_run, variant):
    runs = [
        new_run(variant, steps=40, precision=precision, execution={"micro_batch": 4}).succeed()
        for precision in ("float32", "bf16")
    ]
    assert runs[0].curve()[-1] < 0.5 * runs[0].curve()[0]
    assert runs[1].curve() != runs[0].curve()
    assert runs[1].curve() == pytest.approx(runs[0].curve(), abs=0.03)
    assert all(tensor.dtype in (torch.float32, torch.int64) for tensor in runs[1].weights.values())


@pytest.mark.parametrize("precision", ["float32", "bf16"])
@pytest.mark.parametrize("stop_with", [signal.SIGTERM, signal.SIGUSR1, signal.SIGKILL])
def test_a_stopped_run_ends_as_an_undisturbed_one(new_run, precision, stop_with):
    # So many steps that their events fill the pipe: the engine cannot end before the signal.
    settings = {
        "steps": 600,
        "batch": 2,
        "precision": precision,
        "execution": {"checkpoint_every": 25},
    }
    undisturbed = new_run("rnd_emb_qk", **settings).succeed()
    run = new_run("rnd_emb_qk", **settings).attempt(stop_at=30, stop_with=stop_with)
    assert run.ends[0].get("outcome") == (None if stop_with == signal.SIGKILL else "interrupted")
    run.succeed()
    assert 25 <= run.events[0]["step"] < 600
    assert run.curve() == undisturbed.curve()
    torch.testing.assert_close(run.weights, undisturbed.weights, atol=0, rtol=0)


def test_a_group_of_one_changes_nothing(new_run):
    grouped = new_run().succeed("--group")
    assert grouped.events[0]["event"] == "rendezvous"
    assert grouped.curve() == new_run().succeed().curve()


# NCCL refuses two ranks on one GPU, so the tests of several run on the CPU.
@pytest.mark.parametrize(("ranks", "batch", "micro_batch"), [(2, 5, 2), (3, 5, 1), (3, 2, 1)])
def test_any_split_over_ranks_gives_the_same_run(new_run, ranks, batch, micro_batch):
    alone = new_run("fixed_seq_qk", batch=batch, execution={"device": "cpu"}).succeed()
    execution = {"device": "cpu", "ranks": ranks, "micro_batch": micro_batch}
    together = new_run("fixed_seq_qk", batch=batch, execution=execution).succeed()
    assert together.curve() == pytest.approx(alone.curve(), abs=1e-5)
    assert together.curve("grad_norm") == pytest.approx(alone.curve("grad_norm"), rel=1e-4)
    assert together.metrics["val_loss"] == pytest.approx(alone.metrics["val_loss"], abs=1e-5)


def of_later_papers(run):
    mixers = ["gla", "sliding_window", "mamba2", "gated_attention", "gated_deltanet"]
    window = {"variant": "sliding_window", "layers": [1], "variant_options": {"window": 5}}
    run.spec["run"]["model"] |= {"hidden": 16, "layer_mixers": mixers, "mixers": [window]}
    return run


def test_two_ranks_train_the_mixers_of_later_papers_as_one_does(new_run):
    alone = of_later_papers(new_run(execution={"device": "cpu"})).succeed()
    execution = {"device": "cpu", "ranks": 2, "micro_batch": 2}
    together = of_later_papers(new_run(execution=execution)).succeed("--kernels", "portable")
    assert together.curve() == pytest.approx(alone.curve(), abs=1e-5)
    assert together.curve("grad_norm") == pytest.approx(alone.curve("grad_norm"), rel=1e-4)


@pytest.mark.parametrize(
    ("precision", "optimizer", "ranks"), [("float32", "muon", 2), ("bf16", "adamw", 1)]
)
def test_the_mixers_of_later_papers_resume_exactly(new_run, precision, optimizer, ranks):
    settings = {"steps": 60, "batch": 2, "precision": precision, "optimizer": optimizer}
    settings["execution"] = {"device": "cpu", "ranks": ranks}
    undisturbed = of_later_papers(new_run(**settings)).succeed()
    run = of_later_papers(new_run(**settings)).attempt(stop_at=1).succeed()
    assert 1 <= run.started["step"] < 60
    torch.testing.assert_close(run.weights, undisturbed.weights, atol=0, rtol=0)


def test_ranks_that_recompute_sum_the_same_gradients(new_run):
    execution = {"device": "cpu", "ranks": 2, "micro_batch": 2}
    keeping, recomputing = (
        new_run("fixed_seq_qk", execution=execution | {"recompute": recompute}).succeed()
        for recompute in (False, True)
    )
    torch.testing.assert_close(recomputing.weights, keeping.weights, atol=0, rtol=0)


@pytest.mark.parametrize("ranks", [2, 3])
def test_ranks_see_each_window_once_an_epoch(new_run, ranks):
    # The weights stay as they are, so any epoch's mean loss is that of the whole text.
    execution = {"device": "cpu", "ranks": ranks, "micro_batch": 1}
    run = new_run(steps=WINDOWS, batch=3, lr=1e-300, execution=execution).succeed()
    model = DenseModel(json.loads((run.folder / "config.json").read_text()), run.weights)
    assert sum(run.curve()) / WINDOWS == pytest.approx(mean_loss(model, TRAIN).item(), abs=2e-6)
    assert max(run.curve()) - min(run.curve()) > 1e-3


def test_three_ranks_stop_together_and_resume_exactly(new_run):
    settings = {"steps": 600, "batch": 4, "execution": {"device": "cpu", "ranks": 3}}
    undisturbed = new_run(**settings).succeed()
    run = new_run(**settings).attempt(stop_at=10)
    assert {(end["outcome"], end["step"]) for end in run.ends} == {
        ("interrupted", run.ends[0]["step"])
    }
    saved = run.ends[0]["step"]
    torch.testing.assert_close(run.succeed().weights, undisturbed.weights, atol=0, rtol=0)
    starts = [e["step"] for events in run.events_by_rank for e in events if e["event"] == "started"]
    assert starts == 3 * [saved]
    assert not Path(run.spec["run_dir"] + "-on-another-host").exists(), (
        "only rank 0 saves and prunes"
    )


def test_a_dead_rank_is_not_taken_for_a_crash_of_the_others(new_run):
    run = new_run(steps=600, execution={"device": "cpu", "ranks": 3})
    run.attempt(stop_at=10, stop_with=signal.SIGKILL)
    assert [end.get("outcome") for end in run.ends] == ["peer_lost", "peer_lost", None]


def test_divergence_is_a_result(new_run, kernels):
    run = new_run("nonapprox", steps=50, lr=1e30).attempt("--kernels", kernels)
    assert (run.ends[0]["outcome"], run.exit_code) == ("diverged", 0)
    assert run.metrics["val_loss"] == run.metrics["val_loss_skip"] == "NaN"
