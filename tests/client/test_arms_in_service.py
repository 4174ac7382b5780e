"""Steering and watching arms, on a real coordinator and worker with a scripted engine."""

import json

from support.lab import until
from support.scraping import page
from support.scripted import starts, use_engine

ARMS = {"arms": {"nope": {"model.positions": "none"}}, "variants": ["mlp"], "placements": "even"}
# Validates as often as it was told to, and holds the runs of `nope` until the file `go` exists.
VALIDATING = """
    on_term(lambda: finish("interrupted"))
    begin()
    train(1, 5)
    emit("progress", step=spec["execution"].get("eval_every", 1), metrics={"val_loss": 2.5})
    if spec["run"]["model"].get("positions") == "none":
        await_file("go")
    finish()
"""


def states(lab, arm, sweep="tiny"):
    return lab.column("SELECT state FROM runs WHERE sweep = ? AND arm = ?", sweep, arm)


def test_an_arm_is_steered_by_name(lab):
    use_engine(lab, VALIDATING)
    server = lab.server()
    lab.remote("submit", lab.sweep(**ARMS, seeds=1, name="other"))
    lab.remote("submit", lab.sweep(**ARMS, seeds=3))

    def say(*words, code=0):
        result = lab.remote(*words, code=code)
        return (result.stderr if code else result.stdout).strip()

    assert say("pause", "tiny", "--arm", "mlp") == (
        "Paused 2 runs of arm mlp/even in sweep tiny. "
        "Left 1 unfinished run that another sweep wants."
    )
    assert say("cancel", "tiny", "--arm", "nope").startswith("Cancelled 2 runs of arm nope in")
    assert "nope" in say("cancel", "tiny", "--arm", "noep", code=2)
    assert "empty" in say("cancel", "tiny", "--arm", "", code=2)
    run = lab.column("SELECT run FROM runs")[0]
    assert "sweep" in say("cancel", run, "--arm", "nope", code=2)
    assert states(lab, "baseline") == ["queued"] * 3

    server.kill()
    lab.server()
    say("cancel", "other")
    assert states(lab, "nope") == ["cancelled"] * 3
    assert states(lab, "mlp/even") == ["paused"] * 3
    assert say("retry", "tiny", "--arm", "nope").endswith("It has 3 cancelled.")
    assert say("resume", "tiny", "--arm", "mlp/even").startswith("Resumed 3 runs of arm mlp/even")


def test_a_hopeless_arm_is_seen_and_cancelled_while_the_others_are_tuned(lab):
    use_engine(lab, VALIDATING)
    lab.server("--metrics", "127.0.0.1:0")
    lab.worker(slots=6)
    tuned = {"tune": {"train.lr": [1e-3, 2e-3]}, "train": {"eval_every": 5}, "seeds": 2}
    lab.remote("submit", lab.sweep(**ARMS, **tuned))
    until(lambda: set(states(lab, "nope")) == {"running"} and "ablate_run_val_loss{" in page(lab))
    assert {start["spec"]["execution"]["eval_every"] for start in starts(lab)} == {5}
    assert 'arm="nope"' in page(lab)
    assert 'stage="tune"' in page(lab)
    screen = until(lambda: "val 2.500" in (text := lab.remote("watch", "--once").stdout) and text)
    assert "named arms" in screen
    assert "nope train.lr=0.001 seed" in screen

    lab.remote("cancel", "tiny", "--arm", "nope")
    lab.start("wait", "tiny", "--connect", lab.connect_file).wait()
    assert set(states(lab, "nope")) == {"cancelled"}
    rows = json.loads(lab.remote("results", "tiny", "--format", "json").stdout)
    assert {row["arm"]: row["n"] for row in rows} == {"baseline": 2, "mlp/even": 2, "nope": 0}
