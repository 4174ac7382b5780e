"""What a released ablate stored still opens whole. The archives here are never made again."""

import json
import tarfile
from pathlib import Path

import pytest

from make_archive import STOPPED, final_loss, rows, scores, verdicts

ARCHIVES = ["formats-1", "formats-2", "formats-3"]


@pytest.fixture(params=ARCHIVES)
def unpacked(request, lab):
    """Unpacks the archive as the lab's folder."""
    with tarfile.open(Path(__file__).with_name(f"{request.param}.tar.xz")) as archive:
        archive.extractall(lab.path, filter="data")
    return json.loads((lab.path / "expected.json").read_text())


@pytest.fixture
def expected(unpacked, lab):
    """The same, with a coordinator there."""
    lab.server()
    return unpacked


def test_results_are_read_without_a_coordinator_and_the_file_stays_as_it_is(lab, unpacked):
    before = (lab.dir / "results.db").read_bytes()
    stored = unpacked["views"]["results"]
    query = lab.ablate("query", f"SELECT {', '.join(stored[0])} FROM results", "--format", "json")
    assert sorted(map(json.dumps, json.loads(query.stdout))) == sorted(map(json.dumps, stored))
    assert "baseline" in lab.ablate("results", stored[0]["sweep"]).stdout
    assert "stopped" in lab.ablate("status").stdout
    assert (lab.dir / "results.db").read_bytes() == before


@pytest.mark.parametrize("unpacked", ARCHIVES[:2], indirect=True)
def test_curves_are_exported_and_a_bundle_needs_the_sweep_submitted_again(lab, unpacked):
    lab.ablate("curves", "stopped", "--tensorboard", "boards")
    (events,) = lab.path.glob("boards/*/events.*")
    assert events.read_bytes().count(b"train_loss") >= unpacked["saved_step"]
    assert "submit that file again" in lab.ablate("bundle", "stopped", "-o", "out", code=2).stderr
    assert not (lab.path / "out").exists()


def test_every_view_shows_the_same_rows(lab, expected):
    for view, stored in expected["views"].items():
        shown = rows(lab, f"SELECT {', '.join(stored[0])} FROM {view}")
        assert sorted(map(json.dumps, shown)) == sorted(map(json.dumps, stored)), view


def test_old_sweeps_show_their_arms_and_are_paired_as_they_were(lab, unpacked):
    wanted = {"sweep": "finished", "metric": "val_loss"}.items()
    stored = [row for row in unpacked["views"]["results"] if row.items() >= wanted]
    baseline, *others = sorted(stored, key=lambda row: row["position"])
    arms = ["baseline", *(f"{row['variant']}/{row['placement']}" for row in others)]
    for view in ("runs", "results"):
        shown = f"SELECT DISTINCT arm, stage FROM {view} WHERE sweep = 'finished' ORDER BY position"
        assert rows(lab, shown) == [{"arm": arm, "stage": "verdict"} for arm in arms]
    table = json.loads(lab.ablate("results", "finished", "--format", "json").stdout)
    assert [row["diff"] for row in table[1:]] == [
        pytest.approx(row["value"] - baseline["value"]) for row in others
    ]


@pytest.mark.parametrize("unpacked", ARCHIVES[1:], indirect=True)
def test_a_tuned_sweep_keeps_its_values_and_its_verdicts(lab, unpacked):
    for row, stored in zip(verdicts(lab), unpacked["verdicts"], strict=True):
        for name in ("arm", "tuned", "n", "verdict", "reason"):
            assert row[name] == stored[name]
        assert row["p_adjusted"] == pytest.approx(stored["p_adjusted"])


@pytest.mark.parametrize("unpacked", ARCHIVES[2:], indirect=True)
def test_a_search_on_a_probe_keeps_its_placements_and_its_verdicts(lab, unpacked):
    for row, stored in zip(verdicts(lab, "searched"), unpacked["searched"], strict=True):
        for name in ("arm", "grid", "layer_mixers", "n", "mean", "verdict", "reason"):
            assert row[name] == stored[name]


def test_every_variants_model_gives_the_same_scores(lab, expected):
    assert len(expected["scores"]) == (12 if "searched" in expected else 7)
    for run, stored in expected["scores"].items():
        assert scores(lab, run) == pytest.approx(stored, abs=1e-5)


def test_a_stopped_run_goes_on_from_its_checkpoint_and_shards(lab, expected):
    lab.worker()
    lab.remote("wait", "stopped")
    starts = "SELECT first_step FROM runs JOIN attempts USING (run) WHERE sweep = 'stopped'"
    assert lab.column(f"{starts} ORDER BY attempt") == [0, expected["saved_step"]]
    # Another processor rounds differently.
    assert final_loss(lab) == pytest.approx(expected["final_loss"], abs=1e-3)


def test_its_owner_resubmits_a_sweep_and_then_an_edit_of_it(lab, unpacked):
    sweep = lab.sweep(**STOPPED)
    # Where the archive names an origin, that is another folder than this one.
    options = ["--replace"] if "origins" in unpacked["views"] else []
    assert "1 reused, 0 new; 0 dropped" in lab.ablate("run", sweep, *options).stderr
    assert final_loss(lab) == pytest.approx(unpacked["final_loss"], abs=1e-3)
    assert "1 new; 1 dropped" in lab.ablate("run", sweep, "--set", "train.steps=6").stderr
