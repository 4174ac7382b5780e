"""Datasets and sweep files for the benchmark's shapes."""

import hashlib
import json
import random
from pathlib import Path

from engine import Json, write_dataset
from shapes import Shape

DATASET_FILES = ("train.tokens", "validation.tokens", "tokenizer.json", "tokenizer_config.json")
BATCHES = 16


def write_random_dataset(folder: Path, shape: Shape) -> Path:
    """Some batches of random ids to train on, and one to validate on."""
    generator = random.Random(0)
    train, validation = (
        generator.choices(range(shape.vocabulary), k=batches * shape.tokens + 1)
        for batches in (BATCHES, 1)
    )
    write_dataset(folder, shape.vocabulary, train, validation)
    listing = "".join(
        f"{name} {hashlib.sha256((folder / name).read_bytes()).hexdigest()}\n"
        for name in DATASET_FILES
    )
    manifest = {
        "version": 1,
        "digest": hashlib.sha256(listing.encode()).hexdigest(),
        "documents": 1,
        "skipped_rows": 0,
        "skipped_files": 0,
        "vocabulary": shape.vocabulary,
        "train_tokens": len(train),
        "validation_tokens": len(validation),
    }
    (folder / "dataset.json").write_text(json.dumps(manifest))
    return folder


def write_sweep(folder: Path, shape: Shape, threads: int, train: Json, **keys: object) -> Path:
    """A sweep named after the new folder, with its dataset in `data` there."""
    sizes = ("hidden", "ffn", "layers", "heads", "kv_heads", "context")
    sweep = {
        "name": folder.name,
        "variants": ["standard"],
        "model": {name: getattr(shape, name) for name in sizes},
        "data": {"dataset": write_random_dataset(folder / "data", shape).name},
        "train": {"batch": shape.batch} | train,
        "resources": {"threads": threads, "device": "cpu"},
    }
    file = folder / "sweep.yaml"
    file.write_text(json.dumps(sweep | keys))
    return file
