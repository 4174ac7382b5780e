"""`ablate plan` and `ablate variants`, as a user runs them."""

import csv
import io
import json
import random

import pytest
import yaml

SWEEP = """\
name: hybrids
variants: [MLP, Non-approximate]
placements: [uniform, 50%]
seeds: 2
model: {hidden: 64, ffn: 256, layers: 4, heads: 2, context: 16}
data:
  text: corpus/
  tokenizer: {train_bpe: 300}
train: {steps: 20, batch: 4, lr: 3e-3}
"""


@pytest.fixture
def sweep(tmp_path):
    (tmp_path / "corpus").mkdir()
    for seed in range(10):
        letters = random.Random(seed).choices("abcdefgh ", k=4000)
        (tmp_path / "corpus" / f"{seed}.txt").write_text("".join(letters))
    (tmp_path / "sweep.yaml").write_text(SWEEP)
    return tmp_path / "sweep.yaml"


def planned(ablate, *arguments, **options):
    return json.loads(ablate("plan", *arguments, "--format", "json", **options).stdout)


def merging_map(rng, choices, anchors, depth=0):
    """YAML for a map of some of these keys, which merges others in place and through aliases."""
    parts = [f"{key}: {rng.choice(choices[key])}" for key in rng.sample(list(choices), 2)]
    for _ in range(rng.choice([1, 1, 2]) if depth < 2 else 0):
        maps = []
        for _ in range(rng.randint(1, 2)):
            if anchors and rng.random() < 0.3:
                maps.append(f"*{rng.choice(anchors)} ")
            else:
                inner = merging_map(rng, choices, anchors, depth + 1)
                anchors.append(f"{next(iter(choices))[:2]}{len(anchors)}")
                maps.append(f"&{anchors[-1]} {inner}")
        merge = f"<<: {maps[0]}" if len(maps) == 1 else f"<<: [{', '.join(maps)}]"
        first = not any(part.startswith("<<") for part in parts)
        parts.insert(rng.randint(0, len(parts)) if first else len(parts), merge)
    return "{" + ", ".join(parts) + "}"


@pytest.mark.parametrize("seed", range(8))
def test_merge_keys_give_the_runs_that_pyyaml_reads(ablate, sweep, seed):
    rng = random.Random(seed)
    train = {"lr": [0.1, 0.2, 0.3], "clip": [1, 2, 3], "warmup": [1, 2, 3], "batch": [2, 3, 4]}
    grid = {f"model.{key}": [[8, 16], [32, 8]] for key in ["ffn", "context", "rope_theta"]}
    text = SWEEP.replace("train: {steps: 20, batch: 4, lr: 3e-3}\n", "")
    text += f"train:\n  <<: {merging_map(rng, train, [])}\n  steps: 20\n"
    text += f"grid: {merging_map(rng, grid, [])}\n<<: {{seeds: 5, baseline: false}}\n"
    sweep.write_text(text)
    flat = sweep.with_name("flat.yaml")
    flat.write_text(json.dumps(yaml.safe_load(text)))
    assert planned(ablate, sweep) == planned(ablate, flat)


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("<<: 3", "10: what << merges must be a map or a list of maps"),
        ("<<: [{priority: 1}, [2]]", "10: what << merges must be a map or a list of maps"),
        ('"<<": {priority: 1}', "10: unknown key '<<'"),
        ("<<:\n  priority: 1\n  bseline: true", "12: unknown key 'bseline'"),
    ],
)
def test_a_bad_merge_is_refused_at_its_line(ablate, sweep, line, message):
    sweep.write_text(f"{SWEEP}{line}\n")
    result = ablate("plan", sweep, check=False)
    assert result.returncode == 2
    assert f"sweep.yaml:{message}" in result.stderr


def test_a_file_may_state_its_format(lab):
    assert lab.ablate("plan", lab.sweep(format=1)).stdout == lab.ablate("plan", lab.sweep()).stdout


def test_json_has_a_row_for_each_run_with_raw_numbers(ablate, sweep):
    rows = planned(ablate, sweep)
    cells = [("standard", "uniform")]
    cells += [(variant, where) for variant in ("mlp", "nonapprox") for where in ("uniform", "even")]
    assert [(row["seed"], row["variant"], row["placement"]) for row in rows] == [
        (seed, *cell) for seed in (0, 1) for cell in cells
    ]
    assert len({row["run"] for row in rows}) == 10
    baseline, hybrid = rows[0], rows[2]
    assert baseline["parameters"] == 300 * 64 + 4 * (4 * 64 * 64 + 3 * 64 * 256 + 5 * 64) + 64
    assert hybrid["layer_mixers"] == ["mlp", "standard", "mlp", "standard"]
    assert hybrid["parameters_vs_baseline"] == hybrid["parameters"] - baseline["parameters"] == -128
    assert hybrid["grid"] == {}
    assert all(
        baseline[cost] > 0 for cost in ("flops", "memory_bytes", "cache_bytes", "disk_bytes")
    )


def test_csv_agrees_with_json(ablate, sweep):
    arguments = [sweep, "--set", "grid.train.lr=[1e-3, 3e-3]", "--set", "seeds=1"]
    rows = list(csv.DictReader(io.StringIO(ablate("plan", *arguments, "--format", "csv").stdout)))
    assert len(rows) == 10
    for row, expected in zip(rows, planned(ablate, *arguments), strict=True):
        for column, value in expected.items():
            assert (row[column] if isinstance(value, str) else json.loads(row[column])) == value


def test_table_shows_layer_maps_units_and_the_remainder(ablate, sweep):
    result = ablate("plan", sweep)
    lines = result.stdout.splitlines()
    assert len(lines) == 11
    assert {"mlp", "even", ".S.S", "-128", "MB"} <= set(lines[3].split())
    assert "remainder of -64 parameters" in result.stderr
    assert "hybrids: 10 runs" in result.stderr


def test_planning_writes_only_to_the_cache(ablate, sweep):
    before = sorted(sweep.parent.rglob("*"))
    ablate("plan", sweep.name, cwd=sweep.parent)
    assert sorted(sweep.parent.rglob("*")) == before


def test_a_path_in_an_option_starts_at_the_working_directory_or_at_the_file(ablate, sweep):
    expected = planned(ablate, sweep)
    inside = sweep.parent / "corpus"
    assert planned(ablate, sweep, "--set", "data.text=*.txt", cwd=inside) == expected
    assert planned(ablate, sweep, "--set", "data.text=corpus", cwd=inside) == expected


def test_a_sweep_can_come_through_a_pipe(ablate, sweep):
    assert planned(ablate, "/dev/stdin", input=SWEEP, cwd=sweep.parent) == planned(ablate, sweep)


def test_bad_input_exits_with_two_before_any_data_is_prepared(ablate, sweep):
    sweep.write_text(SWEEP.replace("batch", "bacth"))
    cache = sweep.parent / "cache"
    result = ablate("plan", sweep, check=False, env={"ABLATE_CACHE": str(cache)})
    assert (result.returncode, result.stdout) == (2, "")
    assert f"{sweep}:9: unknown key 'train.bacth'; did you mean 'batch'?" in result.stderr
    assert not cache.exists()


@pytest.mark.parametrize(
    ("name", "cause"), [("absent.yaml", "cannot read it"), ("corpus", "this is a folder")]
)
def test_an_unreadable_file_is_bad_input(ablate, sweep, name, cause):
    result = ablate("plan", name, check=False, cwd=sweep.parent)
    assert result.returncode == 2
    assert f"{name}: {cause}" in result.stderr


def test_every_listed_variant_can_be_planned(ablate, sweep):
    names = [row["variant"] for row in json.loads(ablate("variants", "--format", "json").stdout)]
    assert [
        line.split()[0] for line in ablate("variants").stdout.splitlines()[-len(names) :]
    ] == names
    rows = planned(ablate, sweep, "--set", "variants=" + ",".join(names))
    assert {row["variant"] for row in rows} == set(names)
