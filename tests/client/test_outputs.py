"""`submit --to-file` replaces only what it wrote, and only under a name that fits."""

import json


def test_a_submission_file_replaces_only_an_earlier_one(lab):
    sweep = lab.sweep()
    (lab.path / "metrics.json").write_text('{"datasets": {"mine": 1}}')
    for name, cause in [(sweep, "only a .json file"), ("metrics.json", "not a submission")]:
        content = (lab.path / name).read_text()
        assert cause in lab.ablate("submit", sweep, "--to-file", name, code=2).stderr
        assert (lab.path / name).read_text() == content

    for seeds in (1, 2):
        lab.ablate("submit", lab.sweep(seeds=seeds), "--to-file", "runs.json")
        (part,) = json.loads((lab.path / "runs.json").read_text())["parts"]
        assert len(part["runs"]) == 2 * seeds
