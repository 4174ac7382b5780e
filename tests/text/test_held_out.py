"""Validation text stays out of training, however it would have got there."""

import hashlib
import json
import random
import struct

import numpy as np
import pytest

WORDS = ["".join(random.Random(n).choices("etaoinshrdlu", k=2 + n % 6)) for n in range(300)]
DATASET_FILES = ("train.tokens", "validation.tokens", "tokenizer.json", "tokenizer_config.json")


def texts(count, words, seed=0):
    generator = random.Random(seed)
    return [" ".join(generator.choices(WORDS, k=words)) for _ in range(count)]


def rows(documents):
    return "".join(json.dumps({"text": text}) + "\n" for text in documents)


def ids_of(documents):
    return np.array([i for text in documents for i in (*(b + 1 for b in text.encode()), 0)], "<u2")


def text_of(ids):
    return (np.maximum(ids, 1) - 1).astype("u1").tobytes().decode()


def leaks(result):
    train, validation = text_of(result.train), text_of(result.validation)
    windows = {validation[at : at + 48] for at in range(len(validation) - 47)}
    found = sum(train[at : at + 48] in windows for at in range(len(train)))
    return found + sum(text in train for text in validation.split("\0")[1:-1] if text)


LONG, SHORT = texts(60, 100), texts(1500, 4, seed=1)
CORPORA = {
    "concatenation": {"parts.jsonl": rows(LONG), "all.txt": "\n".join(LONG)},
    "of_short_rows": {"parts.jsonl": rows(SHORT), "all.txt": "\n".join(SHORT)},
    "second_export": {"a.jsonl": rows(LONG), "b.jsonl": rows(f"# {text}\n" for text in LONG)},
    "repeats_in_a_file": {"a.txt": " ".join(LONG * 3)},
    "named_split": {"train.jsonl": rows(LONG + SHORT), "val.jsonl": rows(LONG[:5] + SHORT[:50])},
}


@pytest.mark.parametrize("name", CORPORA)
def test_no_repeat_of_validation_text_is_trained_on(data, tmp_path, name):
    for file, text in CORPORA[name].items():
        (tmp_path / file).write_text(text)
    result = data("prepare", *CORPORA[name], "--threads", 1)
    assert leaks(result) == 0
    assert len(result.train) > 0.7 * len(" ".join(LONG)) * 2
    assert "that repeat validation text" in result.stderr
    assert result.dataset["documents"] == sum(result.train == 0) + sum(result.validation == 0)
    again = data("prepare", *reversed(CORPORA[name]), "--threads", 8, cache="other")
    assert again.dataset["digest"] == result.dataset["digest"]


def test_nor_in_imported_files(data, tmp_path):
    ids_of([*LONG, "Yes", *SHORT]).tofile(tmp_path / "train.bin")
    ids_of([LONG[3], SHORT[7], "Yes"]).tofile(tmp_path / "val.bin")
    result = data("import", "train.bin", "val.bin", "--out", "named")
    assert np.array_equal(result.train, ids_of([*LONG[:3], *LONG[4:], *SHORT[:7], *SHORT[8:]]))

    ids_of(LONG * 2 + LONG[:7]).tofile(tmp_path / "twice.bin")
    assert leaks(data("import", "twice.bin", "--out", "spans")) == 0


def test_text_without_repeats_keeps_the_digest_that_released_versions_gave(data, tmp_path):
    (tmp_path / "a.jsonl").write_text(rows(LONG + SHORT))
    result = data("prepare", "a.jsonl")
    shards = hashlib.sha256(result.train.tobytes() + result.validation.tobytes())
    assert shards.hexdigest()[:16] == "f3f45800ea77dff5"


def test_text_that_is_all_validation_is_refused(data, tmp_path):
    for name in ("train.txt", "val.txt"):
        (tmp_path / name).write_text(LONG[0])
    refused = data("prepare", "train.txt", "val.txt", check=False)
    assert (refused.returncode, "nothing is left to train on" in refused.stderr) == (2, True)


@pytest.fixture
def plan(ablate, tmp_path):
    """The ids of the runs on a `data` section, and what was said."""

    def run(section):
        model = {"hidden": 16, "layers": 2, "heads": 2, "context": 16}
        sweep = {"variants": ["mlp"], "model": model, "train": {"steps": 5, "batch": 2}}
        (tmp_path / "sweep.yaml").write_text(json.dumps(sweep | {"data": section}))
        environment = {"ABLATE_CACHE": str(tmp_path / "cache")}
        done = ablate("plan", tmp_path / "sweep.yaml", "--format", "json", env=environment)
        return [row["run"] for row in json.loads(done.stdout)], done.stderr

    return run


def test_prepare_import_and_a_sweep_honour_the_same_splits(data, plan, byte_tokenizer, tmp_path):
    splits = {"train": LONG[:40], "validation": LONG[40:50], "test": LONG[50:]}
    for split, documents in splits.items():
        for kind in ("text", "ids"):
            (tmp_path / kind / split).mkdir(parents=True)
        (tmp_path / "text" / split / "0.jsonl").write_text(rows(documents))
        ids_of(documents).tofile(tmp_path / "ids" / split / "0.bin")
    (tmp_path / "text/README.md").write_text("# A card")
    for verb, folder in (("prepare", "text"), ("import", "ids")):
        result = data(verb, folder, "--out", verb)
        assert sorted(text_of(result.train).split("\0")[:-1]) == sorted(splits["train"])
        assert sorted(text_of(result.validation).split("\0")[:-1]) == sorted(splits["validation"])
        fewer = data(verb, folder, "--validation-tokens", 99, "--out", f"fewer-{verb}")
        assert np.array_equal(fewer.validation, result.validation[:99])
        assert np.array_equal(fewer.train, result.train)
        more = data(verb, folder, "--validation-tokens", 99_999, "--out", "more", check=False)
        assert "but 99999 are needed" in more.stderr
    runs, said = plan({"text": "text", "tokenizer": str(byte_tokenizer)})
    assert runs == plan({"dataset": "prepare"})[0]
    assert "0.jsonl, a test split" in said


def test_a_vocabulary_is_not_learned_from_a_validation_split(data, tmp_path):
    (tmp_path / "train.jsonl").write_text(rows(LONG))
    (tmp_path / "val.txt").write_text(" qqqq" * 5000)
    data("prepare", "train.jsonl", "val.txt", "--train-bpe", 300, "--out", "set")
    assert "qq" not in json.loads((tmp_path / "set/tokenizer.json").read_text())["model"]["vocab"]


def test_runs_on_a_stored_folder_that_leaks_train_on_a_copy_that_does_not(data, plan, tmp_path):
    ids_of(LONG[5:]).tofile(tmp_path / "train.bin")
    ids_of(LONG[:5]).tofile(tmp_path / "val.bin")
    for name in ("clean", "leaky"):
        data("import", "train.bin", "val.bin", "--out", name)
    folder = tmp_path / "leaky"
    train = ids_of([*LONG[5:30], LONG[2], *LONG[30:]])
    header = struct.pack("<8sIIqq", b"ABLTOKNS", 1, 2, 257, len(train))
    (folder / "train.tokens").write_bytes(header + train.tobytes())
    stored = {name: (folder / name).read_bytes() for name in DATASET_FILES}
    listing = "".join(f"{k} {hashlib.sha256(v).hexdigest()}\n" for k, v in stored.items())
    changes = {"digest": hashlib.sha256(listing.encode()).hexdigest(), "train_tokens": len(train)}
    manifest = folder / "dataset.json"
    manifest.write_text(json.dumps(json.loads(manifest.read_text()) | changes))

    clean, said = plan({"dataset": "clean"})
    assert "has validation text in training" not in said
    for _ in range(2):
        runs, said = plan({"dataset": "leaky"})
        assert runs == clean
        assert "has validation text in training" in said
    assert stored == {name: (folder / name).read_bytes() for name in DATASET_FILES}


def test_a_corpus_around_a_runs_folder_and_the_cache_stays_the_same(data, lab, tmp_path):
    (tmp_path / "a.jsonl").write_text(rows(LONG))
    first = data("prepare", "a.jsonl", "--out", "corpus/set").dataset["digest"]
    for file in (tmp_path / "corpus").glob("*.txt"):
        file.unlink()
    (tmp_path / "corpus/a.jsonl").write_text(rows(LONG))
    lab.dir = tmp_path / "corpus/ablate-runs"
    lab.connect_file = lab.dir / "connect.json"
    lab.server()
    (tmp_path / "corpus/lab.json").write_bytes(lab.connect_file.read_bytes())
    for _ in range(2):
        assert data("prepare", "corpus", cache="corpus/cache").dataset["digest"] == first
