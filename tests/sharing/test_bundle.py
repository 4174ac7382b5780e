"""`ablate bundle`: the same runs in another folder, and a warning where they would not be."""

import contextlib
import csv
import json
import shutil
import sys
from pathlib import Path

import pytest
import yaml

from support.lab import ONE_RUN, Lab

VARIANT = """\
import sys
from pathlib import Path

import torch

sys.path.insert(0, str(Path(__file__).parent.parent / "lib"))
from scaling import FACTOR

from .blocks import square


class Mixer(torch.nn.Module):
    def __init__(self, config):
        super().__init__()
        self.linear = square(config.hidden)
        assert (config.label, config.nothing) == ("8", None)

    def forward(self, x):
        return FACTOR * self.linear(x)
"""
PYTHON = {"ABLATE_PYTHON": sys.executable}
SAME = "These are the bundle's runs"


@pytest.fixture
def colleague(tmp_path_factory, bin_dir, ablate_environment):
    """Another folder, with an empty cache and a corpus that is not the lab's."""
    path = tmp_path_factory.mktemp("colleague")
    environment = ablate_environment | {"ABLATE_CACHE": str(path / "cache")}
    with contextlib.closing(Lab(path, bin_dir / "ablate", environment)) as opened:
        (path / "corpus/0.txt").unlink()
        yield opened


def write(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)


def contents(folder):
    return b"".join(file.read_bytes() for file in folder.rglob("*") if file.is_file())


def planned(lab, *arguments):
    process = lab.ablate("plan", *arguments, "--format", "json")
    return [(row["run"], row["arm"], row["stage"]) for row in json.loads(process.stdout)]


def test_a_bundle_gives_the_same_ids_weights_and_scores_elsewhere(lab, colleague):
    own = lab.path / "own"
    write(own / "mixers/mine.py", VARIANT)
    write(own / "mixers/blocks.py", "import torch\nsquare = lambda n: torch.nn.Linear(n, n)\n")
    write(own / "lib/scaling.py", "FACTOR = 0.5\n")
    write(own / "tasks/quiz.yaml", "type: perplexity\ntext: '{{text}}'\n")
    write(own / "tasks/quiz.jsonl", '{"text": "words that the corpus lacks"}\n')
    write(own / "tasks/private.txt", "not for the colleague")
    lab.ablate("data", "prepare", "corpus", "--train-bpe", 280, "--out", own / "prepared")
    sweep = lab.sweep(
        variants="own/mixers/mine.py,mlp",
        options={"mine": {"label": "8", "nothing": None}},
        data={"tokenizer": "own/prepared/tokenizer.json"},
        eval={"tasks": ["quiz"], "task_dir": "own/tasks", "indicators": False},
        resources={"threads": None},
        **ONE_RUN,
    )
    write(lab.path / sweep, "# password: hunter2\n" + (lab.path / sweep).read_text())
    lab.ablate("run", sweep, "--set", "train.lr=2e-3", "--slots", 1, env=PYTHON)
    write(own / "mixers/mine.py", "edited since")
    lab.ablate("bundle", "tiny", "-o", "bundle")

    bundle = shutil.move(lab.path / "bundle", colleague.path / "received")
    for folder in ("mixers", "lib", "prepared"):
        shutil.rmtree(own / folder)
    assert [file.name for file in (bundle / "tasks").iterdir()] == ["quiz.yaml"]
    said = colleague.ablate("run", "received/sweep.yaml", env=PYTHON).stderr
    assert SAME in said and "Warning" not in said
    assert colleague.fingerprint() == lab.fingerprint()
    assert any(metric.startswith("quiz.") for _, metric, _ in lab.fingerprint()["results"])

    resolved = yaml.safe_load((bundle / "sweep.yaml").read_text())
    assert resolved["data"]["text"] == [str(lab.path / "corpus")]
    assert float(resolved["train"]["lr"]) == 2e-3
    manifest = json.loads((bundle / "bundle.json").read_text())
    assert {each["digest"] for each in manifest["datasets"]} == set(
        lab.column("SELECT dataset FROM runs")
    )
    assert all(each["libtorch_version"] for each in manifest["trained_with"])
    assert (bundle / "results.csv").read_text() == lab.ablate(
        "results", "tiny", "--format", "csv"
    ).stdout
    with (bundle / "runs.csv").open() as file:
        listed = {(row["run"], row["layer_mixers"]) for row in csv.DictReader(file)}
    assert listed == set(lab.sql("SELECT run, layer_mixers FROM runs"))
    secrets = [file.read_bytes().strip() for file in (lab.dir / "secrets").glob("*.token")]
    corpus = (lab.path / "corpus/3.txt").read_bytes()[:40]
    assert secrets
    for private in (
        *secrets,
        corpus,
        b"hunter2",
        b"not for the colleague",
        b"the corpus lacks",
        b"PRIVATE KEY",
    ):
        assert private not in contents(bundle)


def test_other_data_and_other_runs_are_announced_before_training(lab, colleague):
    lab.ablate("run", lab.sweep(**ONE_RUN))
    lab.ablate("bundle", "tiny", "-o", colleague.path / "bundle")
    said = colleague.ablate("run", "bundle/sweep.yaml", "--set", "data.text=corpus").stderr
    assert said.index("the data differs from the bundle's") < said.index("Sweep tiny has 1 run")
    assert lab.column("SELECT dataset FROM runs")[0][:12] in said
    said = colleague.ablate("plan", "bundle/sweep.yaml", "--set", "train.lr=0.1").stderr
    assert "these runs differ from the bundle's" in said and "data differs" not in said


def test_with_data_copies_the_corpus_with_its_splits_and_no_secret(lab, colleague):
    lab.server()
    (books := lab.path / "my [books]").mkdir()
    shutil.move(lab.path / "corpus", books / "train")
    write(books / "validation/0.txt", "Held out by its folder's name. " * 40)
    shutil.copy(lab.connect_file, books / "train/access.json")
    sweep = shutil.move(lab.path / lab.sweep(data={"text": ["train/*", "validation/*"]}), books)
    lab.remote("submit", sweep)
    runs = planned(lab, sweep)
    reader = ("--connect", lab.dir / "connect-reader.json")
    lab.ablate("bundle", "tiny", "-o", colleague.path / "bare", *reader)
    assert planned(colleague, "bare/sweep.yaml") == runs
    lab.ablate("bundle", "tiny", "-o", colleague.path / "whole", "--with-data", *reader)
    assert json.loads(lab.connect_file.read_text())["token"].encode() not in contents(
        colleague.path / "whole"
    )

    write(books / "train/new.txt", "More text than the sweep had.")
    refusal = lab.remote("bundle", "tiny", "-o", "late", "--with-data", code=2).stderr
    assert "the data has changed" in refusal and not (lab.path / "late").exists()
    shutil.rmtree(books)
    assert planned(colleague, "whole/sweep.yaml") == runs


def test_models_fixed_texts_and_rows_are_copied_only_with_the_data_and_unchanged(lab, colleague):
    """With a Python variant, whose runs' ids `bundle` cannot know without running it."""
    lab.ablate("run", lab.sweep(name="first", seeds=2, variants=["standard"], placements="uniform"))
    first, second = map(Path, lab.column("SELECT model_dir FROM runs"))
    shutil.copy(
        Path(__file__).parents[2] / "examples/mixers/sliding_window.py", lab.path / "mine.py"
    )
    shutil.copytree(first, lab.path / "model")
    write(lab.path / "fixed.txt", "A fixed text. " * 20)
    write(lab.path / "tasks/quiz.yaml", "type: perplexity\ntext: '{{text}}'\n")
    write(lab.path / "tasks/quiz.jsonl", '{"text": "words that the corpus lacks"}\n')
    sweep = lab.sweep(
        variants=["mine.py", "fixed_seq_qk"],
        arms={f"lr{lr}": {"model.init_from": "model", "train.lr": lr} for lr in (1, 2)},
        data={"fixed_text": "fixed.txt"},
        eval={"tasks": ["quiz"], "task_dir": "tasks"},
    )
    lab.server()
    lab.remote("submit", sweep, env=PYTHON)
    runs = planned(lab, sweep)
    bare = colleague.path / "bare"
    lab.ablate("bundle", "tiny", "-o", bare)
    lab.ablate("bundle", "tiny", "-o", colleague.path / "whole", "--with-data")
    for name in ("model.safetensors", "fixed.txt", "quiz.jsonl"):
        assert [bare in file.parents for file in colleague.path.rglob(name)] == [False]
    assert planned(colleague, "bare/sweep.yaml") == runs

    shutil.copytree(second, lab.path / "other/model")
    write(lab.path / "other/fixed.txt", "Other words. " * 20)
    write(lab.path / "other/quiz.jsonl", '{"text": "other words"}\n')
    for key, name in (
        ("data.fixed_text", "fixed.txt"),
        ("model.init_from", "model"),
        (None, "tasks/quiz.jsonl"),
    ):
        path = lab.path / name
        original = path.rename(lab.path / "original")
        other = (lab.path / "other" / path.name).rename(path)
        refusal = lab.ablate("bundle", "tiny", "-o", "late", "--with-data", code=2).stderr
        assert "changed since the sweep was submitted" in refusal
        if key:
            assert f"{key} differs from" in colleague.ablate("plan", "bare/sweep.yaml").stderr
        other.rename(lab.path / "other" / path.name)
        original.rename(path)
    shutil.rmtree(lab.path / "tasks")
    shutil.rmtree(lab.path / "model")
    assert planned(colleague, "whole/sweep.yaml") == runs


def test_a_bundle_and_curves_within_the_corpus_are_no_part_of_it(lab):
    lab.server()
    lab.remote("submit", sweep := lab.sweep())
    runs = planned(lab, sweep)
    lab.ablate("curves", "tiny", "--tensorboard", "corpus/boards")
    lab.ablate("bundle", "tiny", "-o", "corpus/bare")
    lab.ablate("bundle", "tiny", "-o", "corpus/whole", "--with-data")
    for file in (sweep, "corpus/bare/sweep.yaml", "corpus/whole/sweep.yaml"):
        assert planned(lab, file) == runs


TEXTS = {"data.text": ["corpus/[0-5].txt", "corpus", "corpus"]}
RUNGS = [{"model.hidden": 16, "data.text": "corpus"}, {"model.hidden": 32, "data.text": "corpus"}]


@pytest.mark.parametrize(
    ("changes", "overrides"),
    [
        ({"name": "corpus", "grid": TEXTS, "against": "data.text=corpus"}, []),
        ({"name": "null", "seeds": 2}, ["seeds.max=4"]),
        ({}, ["data.dataset=prepared"]),
        (
            {"variants": ["sliding_window"], "options": {"sliding_window": {"window": 4}}},
            ["variants=mlp"],
        ),
        ({"arms": {"lr 0.1: #é": {"train.lr": 0.1}, "no": {"pattern": "mlp,approx"}}}, []),
        ({"tune": {"train.lr": [0.001, 0.01], "seeds": 1}}, ["arms.nope.model.positions=none"]),
        ({"ladder": RUNGS}, ["model.layers=4"]),
        ({"variants": None, "placements": None, "search": {"variant": "mlp", "margin": 1}}, []),
        ({}, ["data={probe: mqar, pairs: 2, vocabulary: 16}"]),
    ],
)
def test_every_kind_of_sweep_is_planned_the_same_from_its_bundle(
    lab, colleague, changes, overrides
):
    lab.server()
    lab.ablate("data", "prepare", "corpus", "--train-bpe", 280, "--out", "prepared")
    sweep = yaml.safe_load((lab.path / lab.sweep(**changes)).read_text())
    # On one line, where only their places tell a name from a path that is spelt the same.
    write(lab.path / "line.yaml", json.dumps({k: v for k, v in sweep.items() if v is not None}))
    options = [f"--set={each}" for each in overrides]
    lab.remote("submit", "line.yaml", *options)
    lab.ablate("bundle", sweep["name"], "-o", colleague.path / "bundle")
    assert planned(colleague, "bundle/sweep.yaml") == planned(lab, "line.yaml", *options)
    resolved = yaml.safe_load((colleague.path / "bundle/sweep.yaml").read_text())
    assert resolved["name"] == sweep["name"]


def test_a_variant_with_a_helper_of_its_own_name_is_never_bundled_without_it(lab):
    write(lab.path / "mixers/scaling.py", VARIANT)
    write(lab.path / "mixers/blocks.py", "import torch\nsquare = lambda n: torch.nn.Linear(n, n)\n")
    write(lab.path / "lib/scaling.py", "FACTOR = 0.5\n")
    options = {"scaling": {"label": "8", "nothing": None}}
    sweep = lab.sweep(variants="mixers/scaling.py", options=options)
    lab.server()
    assert "have one name" in " ".join(lab.remote("submit", sweep, env=PYTHON).stderr.split())
    assert "is not stored" in lab.ablate("bundle", "tiny", "-o", "out", code=2).stderr


def test_a_credential_in_the_sweep_is_refused_with_its_line(lab):
    lab.server()
    lab.remote("submit", lab.sweep(arms={"hf_" + "a1" * 17: {"train.lr": 0.1}}))
    refusal = lab.ablate("bundle", "tiny", "-o", "out", code=2).stderr
    assert "a1a1" not in refusal and not (lab.path / "out").exists()
    lab.ablate("bundle", "tiny", "-o", "out", "--no-secret-check")
    lines = (lab.path / "out/sweep.yaml").read_text().splitlines()
    assert "a1a1" in lines[int(refusal.split()[2]) - 1]


def test_a_folder_with_files_is_left_alone_and_a_removed_sweep_leaves_no_text(lab):
    lab.server()
    lab.remote("submit", lab.sweep())
    before = contents(lab.path / "corpus")
    lab.ablate("bundle", "tiny", "-o", "corpus", code=2)
    assert contents(lab.path / "corpus") == before
    assert "sweep.yaml" in lab.column("SELECT path FROM sweep_files")
    lab.remote("remove", "tiny")
    assert lab.column("SELECT path FROM sweep_files") == []
