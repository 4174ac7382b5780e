"""Small runs of `ablate-engine train`, for the fixture `new_run`."""

import contextlib
import random
import signal
from pathlib import Path

import torch
from safetensors.torch import load_file

from engine import Rank, attempt_spec, write_dataset

CONTEXT = 24
WINDOWS = 7
VOCABULARY = 37


def predictable_ids(count, seed):
    """Mostly each id follows from the one before, so that there is something to learn."""
    rng = random.Random(seed)
    ids = [0]
    while len(ids) < count:
        ids.append(
            (ids[-1] * 5 + 1) % VOCABULARY if rng.random() < 0.9 else rng.randrange(VOCABULARY)
        )
    return ids


TRAIN = predictable_ids(WINDOWS * CONTEXT + 1, seed=0)
VALIDATION = predictable_ids(5 * CONTEXT + 11, seed=1)


class Run:
    """One run's folder, and its attempts."""

    def __init__(self, engine, spec):
        self.engine = engine
        self.spec = spec | {"attempt": 0}

    def attempt(self, *options, stop_at=None, stop_with=signal.SIGTERM):
        """Runs all ranks to their end. At step `stop_at`, the last of them gets a signal."""
        self.spec["attempt"] += 1
        with contextlib.ExitStack() as stack:
            ranks = [stack.enter_context(Rank(self.engine, self.spec, options))]
            self.events = []
            for event in ranks[0].events():
                self.events.append(event)
                if event["event"] == "rendezvous":
                    for rank in range(1, self.spec["execution"]["ranks"]):
                        spec = self.spec | {"rank": rank, "rendezvous_port": event["port"]}
                        spec["run_dir"] += "-on-another-host"
                        ranks.append(stack.enter_context(Rank(self.engine, spec, options)))
                if event["event"] == "progress" and event["step"] == stop_at:
                    ranks[-1].process.send_signal(stop_with)
            self.events_by_rank = [self.events, *([*rank.events()] for rank in ranks[1:])]
            self.ends = [[None, *events][-1] for events in self.events_by_rank]
            self.log = ranks[0].log.read_text()
            self.exit_code = ranks[0].process.wait()
        return self

    def succeed(self, *options):
        self.attempt(*options)
        assert self.ends[0].get("outcome") == "succeeded", self.log
        assert self.exit_code == 0, self.log
        return self

    def curve(self, metric="train_loss"):
        return [value for _, value in self._reported(metric)]

    def points(self, metric):
        return dict(self._reported(metric))

    def _reported(self, metric):
        for event in self.events:
            if event["event"] == "progress" and metric in event["metrics"]:
                yield event["step"], event["metrics"][metric]

    @property
    def started(self):
        return next(event for event in self.events if event["event"] == "started")

    @property
    def metrics(self):
        return self.ends[0]["metrics"]

    @property
    def folder(self):
        return Path(self.spec["run_dir"], self.ends[0]["model_dir"])

    @property
    def weights(self):
        return load_file(self.folder / "model.safetensors")


def run_maker(bin_dir, device, tmp_path):
    write_dataset(tmp_path / "data", VOCABULARY, TRAIN, VALIDATION)
    names = (f"run{number}" for number in range(100))

    def make(variant="standard", seed=0, execution=None, **recipe):
        model = {
            "hidden": 64,
            "ffn": 48,
            "heads": 2,
            "context": CONTEXT,
            "vocabulary": VOCABULARY,
            "layer_mixers": [variant, "standard"],
        }
        if variant == "sliding_window":
            model["variant_options"] = {"window": 5}
        recipe = {"steps": 6, "batch": WINDOWS, "lr": 3e-3, "warmup": 2} | recipe
        execution = {"device": device} | (execution or {})
        spec = attempt_spec(
            tmp_path / "data", tmp_path / next(names), model, recipe, execution, seed
        )
        return Run(bin_dir / "ablate-engine", spec)

    return make


def initial_state(new_run, variant, seed=0):
    return new_run(variant, seed, steps=1, lr=1e-300).succeed()


def mean_loss(model, ids, skip=False):
    starts = range(0, len(ids) - 1, CONTEXT)
    return -torch.cat(
        [model.log_probabilities(ids[i : i + CONTEXT + 1], skip) for i in starts]
    ).mean()
