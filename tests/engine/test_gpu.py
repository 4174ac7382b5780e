"""Training with the CUDA kernels and graph replay: on a GPU, or else in emulation."""

import signal

import pytest
import torch

from dense_reference import VARIANTS
from support.gpu import bin_dir, device, visible_gpu  # noqa: F401

PRECISIONS = ["float32", "bf16"]


@pytest.fixture(scope="module")
def proofs(tmp_path_factory):
    return ("--proofs", str(tmp_path_factory.mktemp("proofs")))


def assert_took_every_shortcut(run):
    assert [run.started[key] for key in ("kernels", "replay", "fallback")] == ["tuned", True, ""]


@pytest.mark.parametrize("precision", PRECISIONS)
def test_a_killed_run_resumes_exactly(new_run, proofs, precision):
    # So many steps that their events fill the pipe: the engine cannot end before the signal.
    settings = {"steps": 120, "batch": 1, "precision": precision}
    settings["execution"] = {"checkpoint_every": 25}
    undisturbed = new_run("nonapprox", **settings).succeed(*proofs)
    run = new_run("nonapprox", **settings).attempt(stop_at=30, stop_with=signal.SIGKILL)
    assert_took_every_shortcut(run.succeed(*proofs))
    assert 25 <= run.started["step"] < 120
    assert run.curve() == undisturbed.curve()
    torch.testing.assert_close(run.weights, undisturbed.weights, atol=0, rtol=0)


@pytest.mark.parametrize(("precision", "rounding"), [("float32", 2e-5), ("bf16", 0.01)])
@pytest.mark.parametrize("variant", VARIANTS)
def test_it_learns_as_the_portable_kernels_do(new_run, proofs, variant, precision, rounding):
    settings = {"steps": 8, "batch": 4, "precision": precision, "execution": {"micro_batch": 2}}
    tuned = new_run(variant, **settings).succeed(*proofs)
    portable = new_run(variant, **settings).succeed("--kernels", "portable", "--no-replay")
    assert_took_every_shortcut(tuned)
    assert tuned.curve()[-1] < tuned.curve()[0] - 0.3
    assert tuned.curve() != portable.curve()
    assert tuned.curve() == pytest.approx(portable.curve(), abs=rounding)
    assert tuned.metrics["val_loss"] == pytest.approx(portable.metrics["val_loss"], abs=rounding)


@pytest.mark.parametrize("recompute", [False, True])
@pytest.mark.parametrize("variant", ["approx", "fixed_seq_qk", "gated_deltanet"])
def test_replay_changes_no_bit(new_run, proofs, variant, recompute):
    execution = {"micro_batch": 2, "recompute": recompute}
    settings = {"batch": 4, "precision": "bf16", "execution": execution}
    replayed = new_run(variant, **settings).succeed(*proofs)
    plain = new_run(variant, **settings).succeed(*proofs, "--no-replay")
    assert_took_every_shortcut(replayed)
    assert not plain.started["replay"]
    torch.testing.assert_close(replayed.weights, plain.weights, atol=0, rtol=0)


def test_replay_follows_the_places_of_a_probes_answers(new_run, proofs):
    def train(*options):
        run = new_run(steps=2, batch=100, execution={"micro_batch": 50})
        run.spec["run"] |= {"dataset": "", "probe": {"name": "mqar", "answers": 1}}
        run.spec["run"]["model"] |= {"context": 6, "layer_mixers": ["mlp"]}
        return run.succeed(*proofs, *options)

    replayed, plain = train(), train("--no-replay")
    assert_took_every_shortcut(replayed)
    assert not plain.started["replay"]
    torch.testing.assert_close(replayed.weights, plain.weights, atol=0, rtol=0)


def test_muon_in_stacks_learns_as_it_does_a_matrix_at_a_time(new_run, proofs):
    stacked = new_run(batch=2, optimizer="muon").succeed(*proofs)
    apart = new_run(batch=2, optimizer="muon", execution={"device": "cpu"}).succeed()
    assert_took_every_shortcut(stacked)
    assert stacked.curve() == pytest.approx(apart.curve(), abs=2e-5)
    name = "model.layers.1.self_attn.k_proj.weight"
    torch.testing.assert_close(stacked.weights[name], apart.weights[name], atol=2e-5, rtol=0)


def test_muon_with_replay_validation_and_a_stop_ends_as_plain_passes_do(new_run, proofs):
    settings = {"steps": 60, "batch": 1, "precision": "bf16", "optimizer": "muon"}
    settings |= {"schedule": "wsd", "decay": 55}
    plain = new_run(**settings).succeed(*proofs, "--no-replay")
    run = new_run(**settings, execution={"eval_every": 25}).attempt(*proofs, stop_at=1)
    assert_took_every_shortcut(run.succeed(*proofs))
    assert 1 <= run.started["step"] < 60
    assert [*run.points("val_loss")] == [25, 50, 60]
    torch.testing.assert_close(run.weights, plain.weights, atol=0, rtol=0)


def test_passes_of_two_sizes_and_groups_are_not_replayed(new_run, proofs):
    uneven = new_run(batch=3, execution={"micro_batch": 2}).succeed(*proofs)
    grouped = new_run(batch=3).succeed(*proofs, "--group")
    for run in (uneven, grouped):
        assert (run.started["kernels"], run.started["replay"]) == ("tuned", False)
    assert uneven.curve() == pytest.approx(grouped.curve(), abs=1e-5)


def test_a_passed_check_holds_for_its_widths_and_precision_alone(new_run, tmp_path):
    def is_checked(run):
        return "passed their check" in run.succeed("--proofs", str(tmp_path / "proofs")).log

    assert is_checked(new_run(batch=2, steps=1))
    assert not is_checked(new_run("mlp", seed=1, batch=2, steps=1))
    assert is_checked(new_run(batch=2, steps=1, precision="bf16"))
    wider = new_run(batch=2, steps=1)
    wider.spec["run"]["model"]["ffn"] += 1
    assert is_checked(wider)
