"""A sweep with Ray Tune and reused actors, from the command to a table.

A trial trains on ablate's shards with its recipe, validates and saves the model. It reports to Tune
once, at its end. sections/sweep.py starts this, and reads the last line.
"""

import json
import math
import sys
from pathlib import Path
from typing import Any

import ray  # type: ignore[import-not-found]
from ray import tune

from shapes import Shape, layer_mixers

SHARD_HEADER_BYTES = 32


def trial(config: dict[str, Any]) -> None:
    # Only the actors pay for importing these.
    import numpy
    import torch

    from peers.decoder import Decoder
    from peers.training import Trainer

    shape, steps = Shape(**config["shape"]), config["steps"]

    def windows(name: str) -> torch.Tensor:
        ids = numpy.fromfile(Path(config["dataset"], name), "<u2", offset=SHARD_HEADER_BYTES)
        return torch.from_numpy(ids.astype("int64")).unfold(0, shape.context + 1, shape.context)

    def rate(step: int) -> float:
        warmup = steps // 10
        if step < warmup:
            return float((step + 1) / warmup)
        return (1 + math.cos(math.pi * (step - warmup) / (steps - warmup))) / 2

    torch.manual_seed(config["seed"])
    model = Decoder(shape, layer_mixers(config["variant"], "even", shape.layers))
    if config["compiled"]:
        model.compile_blocks()
    trainer = Trainer(model, model)
    schedule = torch.optim.lr_scheduler.LambdaLR(trainer.optimizer, rate)
    train = windows("train.tokens")
    for _ in range(steps):
        trainer.step(train[torch.randint(len(train), (shape.batch,))])
        schedule.step()
    with torch.no_grad(), torch.compiler.set_stance("force_eager"):
        loss = model(windows("validation.tokens")).item()
    torch.save(model.state_dict(), "model.pt")
    tune.report({"val_loss": loss})


def main(settings_file: str) -> None:
    settings = json.loads(Path(settings_file).read_text())
    folder = Path(settings_file).parent
    cores = settings.pop("cores")
    ray.init(
        address="local",
        num_cpus=cores,
        num_gpus=0,
        include_dashboard=False,
        _temp_dir=str(folder),
    )
    axes = {axis: tune.grid_search(settings.pop(axis)) for axis in ("variant", "seed")}
    results = tune.Tuner(
        tune.with_resources(trial, {"cpu": 1}),
        param_space=settings | axes,
        tune_config=tune.TuneConfig(reuse_actors=True, max_concurrent_trials=cores),
        run_config=tune.RunConfig(storage_path=str(folder), verbose=0),
    ).fit()
    if results.errors:
        sys.exit(str(results.errors[0]))
    table = results.get_dataframe()
    print(table.groupby("config/variant")["val_loss"].agg(["count", "mean", "sem"]))
    summary = {"run_seconds": list(table["time_total_s"]), "actors": table["pid"].nunique()}
    print(json.dumps(summary), flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
