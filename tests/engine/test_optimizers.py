"""Muon and the schedules, against PyTorch's and transformers' own."""

import json
import sys

import pytest
import torch
from transformers import get_cosine_schedule_with_warmup, get_wsd_schedule

from dense_reference import DenseModel
from python_mixers import mixer, python_model
from training_runs import TRAIN, initial_state, mean_loss

MUON = {"optimizer": "muon", "schedule": "wsd", "decay": 2}


def trained_by_pytorch(start, rates):
    model = DenseModel(json.loads((start.folder / "config.json").read_text()), start.weights)
    named = model.parameters()
    decaying = {name: each for name, each in named.items() if each.dim() > 1}
    matrices = [name for name, each in decaying.items() if each.dim() == 2]
    of_layers = [decaying.pop(name) for name in matrices if name.startswith("model.layers.")]
    groups = [
        {"params": [*decaying.values()], "weight_decay": 0.1},
        {"params": [each for each in named.values() if each.dim() == 1], "weight_decay": 0},
    ]
    optimizers = [
        torch.optim.Muon(of_layers, weight_decay=0.1, adjust_lr_fn="match_rms_adamw"),
        torch.optim.AdamW(groups, betas=(0.9, 0.9999), eps=1e-8),
    ]
    for rate in rates:
        mean_loss(model, TRAIN).backward()
        torch.nn.utils.clip_grad_norm_(named.values(), 1.0)
        for optimizer in optimizers:
            for group in optimizer.param_groups:
                group["lr"] = rate
            optimizer.step()
            optimizer.zero_grad()
    return {name: each.detach() for name, each in named.items() if each.dim() > 1}


def worst_error(weights, expected, start):
    """As a share of how far the matrix has moved."""
    return max(
        (weights[name] - each).norm().item() / (each - start[name]).norm().item()
        for name, each in expected.items()
    )


@pytest.mark.parametrize("variant", ["mlp", "fixed_seq_qk", "gated_deltanet"])
def test_muon_is_pytorchs(new_run, kernels, variant, monkeypatch):
    # A batch is a whole epoch here, so the order of its windows does not matter.
    start = initial_state(new_run, variant)
    run = new_run(variant, execution={"micro_batch": 3}, **MUON).succeed("--kernels", kernels)
    assert max(run.curve("grad_norm")) > 1
    # PyTorch iterates in bf16, whose noise fills the null space of a fixed stream's gradient.
    if variant == "mlp":
        rounded = trained_by_pytorch(start, run.curve("lr"))
        assert worst_error(run.weights, rounded, start.weights) < 0.1
    monkeypatch.setattr(torch.Tensor, "bfloat16", torch.Tensor.clone)
    unrounded = trained_by_pytorch(start, run.curve("lr"))
    assert worst_error(run.weights, unrounded, start.weights) < 1e-4


def test_muon_in_bf16_learns_as_in_float32(new_run):
    exact, half = (
        new_run(steps=30, precision=precision, **MUON).succeed().curve()
        for precision in ("float32", "bf16")
    )
    assert exact[-1] < 0.6 * exact[0]
    assert half != exact
    assert half == pytest.approx(exact, abs=0.03)


def test_muon_takes_a_python_variants_matrices_of_any_shape(new_run, monkeypatch):
    monkeypatch.setenv("ABLATE_PYTHON", sys.executable)
    source = mixer(
        "return h + (h @ self.column) * self.row * self.cube.sum()",
        """
        self.column, self.row = nn.Parameter(torch.ones(D, 1)), nn.Parameter(torch.ones(1, D))
        self.cube = nn.Parameter(torch.ones(2, 2, 2))
        self.idle, self.kept = nn.Parameter(torch.ones(3, 5)), nn.Parameter(torch.ones(3, 5))
        self.kept._no_weight_decay = True
        """,
    )
    run = new_run(steps=1, warmup=0, lr=0.1, optimizer="muon")
    run.spec["run"]["model"] |= python_model(source, ["python"])
    weights = run.succeed().weights
    moves = {name.split(".")[-1]: (each - 0.99) / 0.1 for name, each in weights.items()}
    # A matrix of rank 1 has one singular value, which the iteration takes from 1 to this.
    value = 1.0
    for _ in range(5):
        value = 3.4445 * value - 4.775 * value**3 + 2.0315 * value**5
    for name in ("column", "row"):
        assert moves[name].norm().item() == pytest.approx(0.2 * 64**0.5 * value, rel=1e-3)
    assert moves["cube"].abs().flatten().tolist() == pytest.approx(8 * [1], abs=0.01), "AdamW's"
    assert moves["idle"].abs().max() < 1e-5
    assert weights["model.layers.0.self_attn.kept"].min() == 1


def test_ranks_with_muon_train_the_same_run_and_resume_exactly(new_run):
    gang = {"device": "cpu", "ranks": 2}
    settings = {"steps": 120, "batch": 3, **MUON, "decay": 115}
    alone = new_run(**settings, execution={"device": "cpu"}).succeed()
    together = new_run(**settings, execution=gang).succeed()
    assert together.curve()[:20] == pytest.approx(alone.curve()[:20], abs=1e-4)
    stopped = new_run(**settings, execution=gang).attempt(stop_at=10).succeed()
    assert 10 <= stopped.started["step"] < 120
    torch.testing.assert_close(stopped.weights, together.weights, atol=0, rtol=0)


@pytest.mark.parametrize(
    ("warmup", "decay"), [(3, 4), (0, 12), (5, 7), (2, 1), (4, 0), (12, 0), (3, None)]
)
def test_the_rates_are_those_of_transformers(new_run, warmup, decay):
    steps, peak = 12, 3e-3
    optimizer = torch.optim.SGD([torch.zeros(1)], lr=peak)
    if decay is None:
        recipe, schedule = {}, get_cosine_schedule_with_warmup(optimizer, warmup, steps)
    else:
        recipe = {"schedule": "wsd", "decay": decay}
        # Without a decay, transformers' rate drops to 0 just where a warm-up of all steps ends.
        total = steps + (decay == 0)
        schedule = get_wsd_schedule(optimizer, warmup, decay, total, decay_type="linear")
    (factor,) = schedule.lr_lambdas
    # transformers counts from 0, and so spends its first step at the rate 0. ablate skips that one.
    expected = [peak * factor(t if t <= warmup else t - 1) for t in range(1, steps + 1)]
    run = new_run(steps=steps, batch=1, lr=peak, warmup=warmup, **recipe).succeed()
    assert run.curve("lr") == pytest.approx(expected, rel=1e-12)


def test_a_model_folder_says_how_it_was_trained(new_run):
    def recipe_of(**recipe):
        config = json.loads((new_run(**recipe).succeed().folder / "config.json").read_text())
        return [config["ablate_recipe"][key] for key in ("optimizer", "schedule", "decay", "steps")]

    assert recipe_of() == ["adamw", "cosine", 0, 6]
    assert recipe_of(**MUON) == ["muon", "wsd", 2, 6]
