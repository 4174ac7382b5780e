"""A slot on which every engine fails at once, with scripts in place of the engine."""

import json

import pytest
from scraping import scrape

from support.lab import until
from support.scripted import use_engine

BAD_SLOT = """
    if slot == 2:
        sys.exit("uncorrectable ECC error")
    begin(); await_file("go"); finish()
"""


@pytest.mark.parametrize(("gpus", "name"), [(0, "slot 2"), (4, "GPU 6 (slot 2)")])
def test_one_bad_slot_of_four_is_set_aside_and_fails_no_run(lab, gpus, name):
    use_engine(lab, BAD_SLOT, gpus=gpus)
    lab.server("--metrics", "127.0.0.1:0")
    lab.worker(slots=4, env={"CUDA_VISIBLE_DEVICES": "4,5,6,7"})
    lab.remote("submit", lab.sweep(seeds=8, resources={"device": "auto"}))

    def listed():
        workers = json.loads(lab.remote("workers", "--format", "json").stdout)
        return [worker for worker in workers if worker["set_aside_slots"] == 1]

    (worker,) = until(listed, pause=0.1)
    assert worker["state"] == "ready"
    for text in (worker["reason"], lab.remote("workers").stdout, lab.remote("status").stdout):
        assert f"{name} is set aside" in text
        assert "uncorrectable ECC error" in text
    samples = scrape(lab)
    assert samples['ablate_slots{state="set_aside"}'] == 1
    assert samples[f'ablate_worker_set_aside_slots{{worker="{worker["worker"]}"}}'] == 1

    (lab.path / "go").touch()
    lab.remote("wait", "tiny")
    assert lab.column("SELECT state FROM runs") == 16 * ["succeeded"]
    assert scrape(lab)['ablate_runs_ended_total{state="failed"}'] == 0


def test_run_says_once_that_a_slot_is_set_aside(lab):
    use_engine(lab, BAD_SLOT)
    process = lab.start("run", lab.sweep(seeds=4), "--slots", 4)
    until(lambda: "slot 2 is set aside" in process.stderr)
    (lab.path / "go").touch()
    assert process.wait() == 0
    assert process.stderr.count("slot 2 is set aside") == 1
