"""`ablate inspect` against whole maps."""

import csv
import json
import random
import subprocess
import sys

import pytest
import torch

from dense_reference import ATTENTION, model_config, write_random_model

QUANTILES = {"min": 0, "p01": 0.01, "p25": 0.25, "p50": 0.5, "p75": 0.75, "p99": 0.99, "max": 1}


def write_tokens(path, lengths):
    rng = random.Random(0)
    sequences = [rng.choices(range(50), k=length) for length in lengths]
    path.write_text("".join(json.dumps(ids) + "\n" for ids in sequences))
    return sequences


def dense_indicators(maps):
    """From one layer's scores and weights for each sequence."""

    def mean(measure, longer_than=0):
        values = [measure(a).mean() for _, a in maps if a.shape[1] > longer_than]
        return (sum(values) / len(values)).item()

    def causal(x):
        return x[..., torch.ones(x.shape[-2:]).tril().bool()]

    scores = torch.cat([causal(s).flatten() for s, _ in maps])
    scores = scores[scores > -torch.inf]  # Those outside a window.
    return {
        "entropy": mean(lambda a: -a.xlogy(a).sum((1, 2))),
        "concentration": mean(torch.linalg.matrix_norm),
        "head_diversity": mean(lambda a: causal(a.std(0))),
        "sink": mean(lambda a: a[:, :, 0]),
        "local_focus": [mean(lambda a, n=n: a.diagonal(-n, 1, 2), n) for n in range(4)],
    } | {f"score_{name}": scores.quantile(q).item() for name, q in QUANTILES.items()}


def assert_row(row, expected):
    for name, value in expected.items():
        error = {"rel": 1e-3, "abs": 1e-4} if "score" in name else {"rel": 1e-4}
        assert row[name] == pytest.approx(value, **error), name


@pytest.mark.parametrize("variant", ATTENTION)
def test_maps_of_several_tiles_and_lengths(client, tmp_path, variant):
    options = {"window": 30} if variant == "sliding_window" else None
    config = model_config(["standard", variant], heads=6, context=400, options=options)
    model = write_random_model(tmp_path / "model", config, seed=0, qk_scale=2)
    maps = []
    for ids in write_tokens(tmp_path / "ids", [400, 2, 33]):
        model.logits(ids)
        maps.append(dict(model.maps))
    result = client("inspect", tmp_path / "model", "--tokens", tmp_path / "ids", "--format", "json")
    rows = json.loads(result.stdout)
    assert [(row["layer"], row["mixer"]) for row in rows] == [(1, "standard"), (2, variant)]
    for index, row in enumerate(rows):
        assert_row(row, dense_indicators([layers[index] for layers in maps]))


def test_reference_vectors(client, test_data):
    folders = sorted((test_data / "vectors").iterdir())
    assert folders
    for folder in folders:
        result = client("inspect", folder, "--tokens", folder / "tokens.jsonl", "--format", "json")
        expected = json.loads((folder / "expected.json").read_text())["indicators"]
        for row, expected_row in zip(json.loads(result.stdout), expected, strict=True):
            assert_row(row, expected_row)


def test_one_head_and_a_short_line_from_a_pipe(client, tmp_path):
    config = model_config(["mlp", "standard"], heads=1, kv_heads=1)
    write_random_model(tmp_path / "model", config, seed=0)
    command = ["inspect", tmp_path / "model", "--tokens", "/dev/stdin", "--format", "csv"]
    (row,) = csv.DictReader(client(*command, input="[]\n[7]\n").stdout.splitlines())
    assert (row["layer"], row["local_focus[1]"].lower()) == ("2", "nan")
    names = ["entropy", "head_diversity", "sink", "local_focus[0]"]
    assert [float(row[name]) for name in names] == [0, 0, 1, 1]

    refused = client(*command, input="[1]\n[50]\n", check=False)
    assert (refused.returncode, refused.stdout) == (2, "")
    assert "/dev/stdin:2: id 50" in refused.stderr


def test_memory_stays_far_below_one_layers_maps(bin_dir, tmp_path):
    config = model_config(["standard"], heads=16, head_dim=4, context=2048)
    write_random_model(tmp_path / "model", config, seed=0)

    def peak_bytes(length):
        write_tokens(tmp_path / "ids", [length])
        command = [bin_dir / "ablate-engine", "inspect", "model", "--tokens", "ids"]
        # A child's peak starts at its parent's size, so a small parent has to come between.
        script = (
            "import resource, subprocess, sys; subprocess.run(sys.argv[1:], check=True);"
            "print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"
        )
        command = [sys.executable, "-c", script, *command, "--device", "cpu"]
        return 1024 * int(subprocess.check_output(command, cwd=tmp_path).splitlines()[-1])

    assert peak_bytes(2048) - peak_bytes(8) < 16 * 2048 * 2048 * 4 / 3
