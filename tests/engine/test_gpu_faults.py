"""A fault that only the device shows costs speed, and never a result."""

import json
import subprocess

import pytest

from support.gpu import bin_dir, device, only_emulated, visible_gpu  # noqa: F401

pytestmark = only_emulated
SETTINGS = {"steps": 3, "batch": 2}


@pytest.fixture
def plant(monkeypatch):
    return lambda fault: monkeypatch.setenv("ABLATE_EMULATION", fault)


@pytest.mark.parametrize(
    ("fault", "reason"),
    [
        ("wrong-exp", "the feed-forward part: its result is off by"),
        ("skipped-barriers", "the norm and the projection: the gradient of its input 1"),
        ("failed-launch", "too many resources requested for launch"),
    ],
)
def test_faulty_kernels_give_way_to_the_portable_ones(new_run, plant, tmp_path, fault, reason):
    portable = new_run("approx", **SETTINGS).succeed("--kernels", "portable")
    plant(fault)
    run = new_run("approx", **SETTINGS).succeed("--proofs", str(tmp_path / "proofs"))
    assert (run.started["kernels"], run.started["replay"]) == ("portable", True)
    assert reason in run.started["fallback"]
    assert run.started["fallback"] in run.log
    assert run.curve() == portable.curve()
    assert not (tmp_path / "proofs").exists()


def test_so_do_kernels_that_hang(new_run, plant):
    plant("hang")
    run = new_run(**SETTINGS).succeed("--peer-timeout", "1", "--no-replay")
    assert run.started["kernels"] == "portable"
    assert run.started["fallback"].endswith("it hung")


def test_and_kernels_that_first_fail_at_full_size(new_run, plant, tmp_path):
    proofs = ("--proofs", str(tmp_path / "proofs"))
    new_run(**SETTINGS).succeed(*proofs)
    plant("failed-launch")
    assert new_run(**SETTINGS).succeed(*proofs).started["kernels"] == "portable"


@pytest.mark.parametrize(
    ("fault", "reason"),
    [("failed-capture", "failed during capture"), ("wrong-replay", "differs from a plain one")],
)
def test_a_faulty_graph_gives_way_to_plain_passes(new_run, plant, fault, reason):
    sound = new_run(**SETTINGS).succeed()
    plant(fault)
    run = new_run(**SETTINGS).succeed()
    assert (run.started["kernels"], run.started["replay"]) == ("tuned", False)
    assert reason in run.started["fallback"]
    assert run.curve() == sound.curve()


def test_a_lack_of_memory_is_no_fault_of_the_kernels(new_run, plant):
    plant("no-memory")
    assert new_run(**SETTINGS).attempt().ends[0]["outcome"] == "out_of_memory"


def test_kernels_that_were_asked_for_by_name_are_not_replaced(new_run, plant):
    plant("wrong-exp")
    end = new_run(**SETTINGS).attempt("--kernels", "tuned").ends[0]
    assert end["outcome"] == "crashed"
    assert "is off by" in end["message"]


def test_all_ranks_fall_back_with_one(new_run, tmp_path):
    run = new_run(**SETTINGS, execution={"ranks": 2})
    wrapper = tmp_path / "engine"
    wrapper.write_text(f"""#!/bin/sh
        case $2 in *-1.json) export ABLATE_EMULATION=wrong-exp ;; esac
        exec "{run.engine}" "$@"
    """)
    wrapper.chmod(0o755)
    run.engine = wrapper
    assert run.succeed().started["kernels"] == "portable"
    assert "on another rank" in run.started["fallback"]


def test_a_gpu_that_has_gone_is_a_crash_which_another_slot_can_make_good(new_run, monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    assert new_run(**SETTINGS).attempt().ends[0]["outcome"] == "crashed"


def test_prove_reports_both_failures(new_run, plant):
    plant("wrong-exp,failed-capture")
    report = json.loads(subprocess.check_output([new_run().engine, "prove"], timeout=300))
    assert (report["kernels"], report["replay"]) == ("portable", False)
    assert "tuned kernels failed" in report["fallback"]
    assert "graph replay failed" in report["fallback"]
