"""Drives `ablate-engine train` directly, for the benchmark and the engine's tests."""

import array
import json
import struct
import subprocess
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

Json = dict[str, Any]


def write_dataset(
    folder: Path, vocabulary: int, train: Sequence[int], validation: Sequence[int]
) -> None:
    """Shards of these ids, beside empty tokenizer files."""
    folder.mkdir(parents=True)
    for name, ids in (("train", train), ("validation", validation)):
        body = array.array("I" if vocabulary > 65536 else "H", ids)
        header = b"ABLTOKNS" + struct.pack("<IIqq", 1, body.itemsize, vocabulary, len(body))
        (folder / f"{name}.tokens").write_bytes(header + body.tobytes())
    for name in ("tokenizer.json", "tokenizer_config.json"):
        (folder / name).write_text("{}")


def attempt_spec(
    dataset: Path, run_dir: Path, model: Json, recipe: Json, execution: Json, seed: int = 0
) -> Json:
    """The first attempt of a run, with the sweep file's defaults for what is left out."""
    model_defaults = {
        "kv_heads": model["heads"],
        "qk_norm": False,
        "tie_embeddings": True,
        "rope_theta": 1e6,
    }
    recipe_defaults = {
        "lr": 4e-4,
        "warmup": 0,
        "beta1": 0.9,
        "beta2": 0.9999,
        "weight_decay": 0.1,
        "clip": 1.0,
        "precision": "float32",
    }
    execution_defaults = {
        "micro_batch": 0,
        "checkpoint_every": 0,
        "ranks": 1,
        "threads": 1,
        "device": "cpu",
    }
    return {
        "format": 1,
        "run": {
            "model": model_defaults | model,
            "recipe": recipe_defaults | recipe,
            "seed": seed,
            "dataset": dataset.name,
            "fixed_tokens": [],
            "variant_versions": {},
            "numerics_version": 1,
        },
        "execution": execution_defaults | execution,
        "attempt": 1,
        "rank": 0,
        "rendezvous_host": "127.0.0.1",
        "rendezvous_port": 0,
        "dataset_dir": str(dataset),
        "run_dir": str(run_dir),
    }


class Rank:
    """A running engine. Leaving the `with` block kills it."""

    def __init__(self, engine: Path, spec: Json, options: Sequence[str] = ()) -> None:
        stem = f"{spec['run_dir']}-{spec['attempt']}-{spec['rank']}"
        Path(f"{stem}.json").write_text(json.dumps(spec))
        self.log = Path(f"{stem}.log")
        with self.log.open("w") as log:
            self.process = subprocess.Popen(
                [engine, "train", f"{stem}.json", *options],
                stdout=subprocess.PIPE,
                stderr=log,
                text=True,
                pipesize=4096,  # So the engine is never more than some dozens of steps ahead.
            )

    def __enter__(self) -> "Rank":
        return self

    def __exit__(self, *exception: object) -> None:
        self.process.kill()
        self.process.communicate()

    def events(self) -> Iterator[Json]:
        assert self.process.stdout is not None
        return map(json.loads, self.process.stdout)
