"""What the coordinator and the worker cost a run: the wait for it, reporting and checkpoints.

Two runs' wall times differ by more than these costs, so they are counted directly. They are the
engine's time between its steps and the service's CPU time, as if that held up all of its threads.
"""

import itertools
import statistics
from collections.abc import Iterator, Sequence
from dataclasses import replace

from arena import Arena
from engine import Json
from findings import Target, findings
from observed_service import ObservedService, Sighting
from workloads import write_sweep

HANDOVER = Target("From a slot being free to the next run's first step", "under", 1, "seconds")
OVERHEAD = Target("Checkpoints and reporting, of a run's time", "under", 0.02, "share")
TARGETS = [HANDOVER, OVERHEAD]

REPORTED_STEPS = 60
DEFAULT_CHECKPOINT_SECONDS = 600


def steps_of(sightings: Sequence[Sighting]) -> list[Sighting]:
    return [each for each in sightings if each.event["event"] == "progress"]


def seconds_between_steps(steps: Sequence[Sighting], tokens: int) -> float:
    within = sum(tokens / each.event["metrics"]["tokens_per_second"] for each in steps[1:])
    return float(max(steps[-1].time - steps[0].time - within, 0))


def queued_runs(arena: Arena, service: ObservedService) -> tuple[list[float], list[float]]:
    """The seconds from each run's result to the next's first step, and reporting's shares."""
    shape, count = arena.shape("tiny"), arena.rules.rounds + 1
    train = {"steps": REPORTED_STEPS}
    sweep = write_sweep(arena.folder("queued"), shape, arena.machine.threads, train, seeds=count)
    service.command("submit", sweep)
    runs = [service.until("finished") for _ in range(count)]
    waits = [steps_of(run)[0].time - last[-1].time for last, run in itertools.pairwise(runs)]
    shares = []
    for steps in map(steps_of, runs[1:]):
        cpu = steps[-1].service_cpu - steps[0].service_cpu
        lost = seconds_between_steps(steps, shape.tokens) + cpu
        shares.append(lost / (steps[-1].time - steps[0].time))
    return waits, shares


def checkpoint_costs(arena: Arena, service: ObservedService) -> list[float]:
    """In seconds, each until the coordinator has it. Its size does not depend on the context."""
    shape = replace(arena.shape("70m"), batch=1, context=128)
    train = {"steps": 100_000, "checkpoint_every": 200 if arena.toy else 20}
    sweep = write_sweep(arena.folder("saved"), shape, arena.machine.threads, train)
    service.command("submit", sweep)

    def stored_step() -> int:
        files = service.coordinator_dir.glob("runs/*/checkpoints/*.ckpt")
        return max((int(file.stem.rpartition("-")[2]) for file in files), default=0)

    def next_cost() -> float:
        before = steps_of(service.until("checkpointed"))[-1]
        after = service.until("progress")[-1]
        service.wait_for(lambda: stored_step() >= before.event["step"])
        cpu = service.cpu_seconds() - before.service_cpu
        return seconds_between_steps([before, after], shape.tokens) + cpu

    return [next_cost() for _ in range(arena.rules.rounds)]


def measure(arena: Arena) -> Iterator[Json]:
    with ObservedService(arena.programs, arena.folder("service"), arena.environment()) as service:
        waits, shares = queued_runs(arena, service)
        yield findings([HANDOVER.judge(statistics.median(waits))], {})
        costs = checkpoint_costs(arena, service)
    saving = [cost / DEFAULT_CHECKPOINT_SECONDS for cost in costs]
    yield findings(
        [
            HANDOVER.judge(statistics.median(waits)),
            OVERHEAD.judge(statistics.median(shares) + statistics.median(saving)),
        ],
        {
            "The service, in each round": [
                {"cost": "From a `tiny` run's result to the next's first step", "seconds": waits},
                {"cost": "Reporting every step of `tiny`", "share": shares},
                {"cost": "Saving `70m` every ten minutes", "seconds": costs, "share": saving},
            ]
        },
    )
