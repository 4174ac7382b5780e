"""`eval_every`: points of validation loss that leave the run as it is."""

import signal
import sys

import pytest
import torch

from python_mixers import mixer, python_model

CONSTANT_RATE = {"schedule": "wsd", "decay": 0}


def assert_same_run(run, other):
    assert run.curve() == other.curve()
    assert run.metrics["val_loss"] == other.metrics["val_loss"]
    torch.testing.assert_close(run.weights, other.weights, atol=0, rtol=0)


@pytest.mark.parametrize("ranks", [1, 2])
def test_each_point_is_the_loss_of_a_run_that_ends_there(new_run, ranks):
    def trained(steps, **more):
        execution = {"device": "cpu", "ranks": ranks} | more
        return new_run("rnd_emb_qk", steps=steps, execution=execution, **CONSTANT_RATE).succeed()

    watched, plain = trained(5, eval_every=3), trained(5)
    assert_same_run(watched, plain)
    assert plain.points("val_loss") == {}
    expected = {3: trained(3).metrics["val_loss"], 5: plain.metrics["val_loss"]}
    assert watched.points("val_loss") == expected
    assert watched.succeed().points("val_loss") == expected, "from the run's record"


@pytest.mark.parametrize(
    ("ranks", "stop_with"), [(1, signal.SIGTERM), (1, signal.SIGKILL), (2, signal.SIGTERM)]
)
def test_a_resumed_run_has_every_point(new_run, ranks, stop_with):
    # So many steps that their events fill the pipe: the engine cannot end before the signal.
    execution = {"device": "cpu", "ranks": ranks, "eval_every": 1, "checkpoint_every": 5}
    settings = {"steps": 80, "batch": 2, "execution": execution}
    undisturbed = new_run(**settings).succeed()
    run = new_run(**settings).attempt(stop_at=12, stop_with=stop_with).succeed()
    assert 10 <= run.started["step"] < 80
    assert_same_run(run, undisturbed)
    assert run.points("val_loss") == undisturbed.points("val_loss")
    assert [*run.points("val_loss")] == [*range(1, 81)]


def test_it_may_change_from_one_attempt_to_the_next(new_run):
    run = new_run(steps=200, batch=1).attempt(stop_at=1)
    first = run.ends[0]["step"]
    run.spec["execution"]["eval_every"] = 1
    second = run.attempt(stop_at=first + 3).ends[0]["step"]
    del run.spec["execution"]["eval_every"]
    assert [*run.succeed().points("val_loss")] == [*range(first, second)]
    assert_same_run(run, new_run(steps=200, batch=1).succeed())


def test_it_leaves_a_python_variants_random_numbers_alone(new_run, monkeypatch):
    monkeypatch.setenv("ABLATE_PYTHON", sys.executable)
    source = mixer("return F.dropout(h, 0.5, self.training)")
    runs = [new_run(steps=3, execution=execution) for execution in ({}, {"eval_every": 1})]
    for run in runs:
        run.spec["run"]["model"] |= python_model(source, ["python"])
        run.succeed()
    assert_same_run(*runs)
