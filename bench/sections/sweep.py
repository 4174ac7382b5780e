"""A sweep from its command to its table, against Ray Tune. Each run has one thread."""

import json
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from dataclasses import asdict
from pathlib import Path

from arena import PEERS, Arena, output_of
from contenders import BenchError, Machine, Peer, PeerProcess, peer_environment
from engine import Json
from findings import Target, findings
from shapes import Turn, layer_mixers
from workloads import write_sweep

VARIANTS = ("standard", "mlp", "nonapprox")  # In the placement `even`.
SEEDS = 8
RUN_SECONDS = 10
SPEED = Target(f"A sweep of {len(VARIANTS) * SEEDS} runs, over Ray Tune", "at least", 2)
TARGETS = [SPEED]

# Ray gets a loopback of its own and no other network, and its processes end with the command.
ISOLATED = [
    *("unshare", "--map-root-user", "--net", "--pid", "--mount-proc", "--kill-child"),
    *("sh", "-c", 'PATH=$PATH:/usr/sbin:/sbin ip link set lo up && exec "$@"', "sh"),
]


def peers(arena: Arena, process: PeerProcess, mode: str) -> list[Peer]:
    shape = arena.shape("tiny")
    return [
        Peer(process, shape, mode == "compiled", layer_mixers(variant, "even", shape.layers))
        for variant in VARIANTS
    ]


def compile_peers(arena: Arena) -> None:
    with PeerProcess(Machine("cpu", 1)) as process:
        for peer in peers(arena, process, "compiled"):
            peer.compile()


def calibrate(arena: Arena, seeds: int) -> tuple[str, int]:
    """The mode in which an actor is done sooner, its start included, and a run's steps."""
    step_seconds, start_seconds = {}, {}
    for mode in PEERS:
        with PeerProcess(Machine("cpu", 1)) as process:
            times = [peer.train(Turn(4, 0)) for peer in peers(arena, process, mode)]
        steady = [statistics.median(each[1:]) for each in times]
        step_seconds[mode] = statistics.mean(steady)
        start_seconds[mode] = sum(each[0] for each in times) - sum(steady)
    run_seconds = 0.1 if arena.toy else RUN_SECONDS
    steps = {mode: max(round(run_seconds / step_seconds[mode]), 1) for mode in PEERS}
    actor_steps = len(VARIANTS) * seeds / arena.machine.threads * max(steps.values())
    best = min(PEERS, key=lambda mode: start_seconds[mode] + actor_steps * step_seconds[mode])
    return best, steps[best]


def time_ablate(arena: Arena, sweep: Path, runs: int) -> float:
    command = [arena.programs / "ablate", "run", sweep, "--slots", arena.machine.threads]
    environment = arena.environment()
    with tempfile.TemporaryDirectory() as folder:
        start = time.perf_counter()
        table = output_of([*command, "--dir", folder, "--format", "json"], environment)
        seconds = time.perf_counter() - start
    if sum(cell["n"] for cell in json.loads(table)) != runs:
        raise BenchError(f"ablate's table lacks some of the {runs} runs:\n{table}")
    return seconds


def time_ray(arena: Arena, settings: Json) -> tuple[float, Json]:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "settings.json").write_text(json.dumps(settings))
        # Without this file Ray asks three clouds' metadata addresses, even with statistics off.
        (folder / "ray_bootstrap_config.yaml").write_text("{}")
        environment = peer_environment(1) | {
            "HOME": name,
            "RAY_worker_niceness": "0",  # As ablate's engines have.
            "RAY_USAGE_STATS_ENABLED": "0",
            "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",  # On any system, this means loopback only.
        }
        command = [*ISOLATED, arena.ray_python, "-m", "peers.ray_tune", folder / "settings.json"]
        start = time.perf_counter()
        with (
            (folder / "log").open("w") as log,
            subprocess.Popen(
                list(map(str, command)), env=environment, stdout=subprocess.PIPE, stderr=log
            ) as ray,
        ):
            try:
                # Its time ends with its table, and so leaves out its shutdown.
                for line in ray.stdout or ():
                    if line.startswith(b'{"run_seconds"'):
                        seconds = time.perf_counter() - start
                        ray.communicate()
                        return seconds, json.loads(line)
            finally:
                ray.kill()
        raise BenchError(f"Ray Tune failed:\n{(folder / 'log').read_text()[-4000:]}")


def measure(arena: Arena) -> Iterator[Json]:
    if not arena.ray_python:
        raise BenchError("Ray is not installed; bench/run installs it")
    output_of([*ISOLATED, "true"])
    shape, seeds = arena.shape("tiny"), 2 if arena.toy else SEEDS
    runs = len(VARIANTS) * seeds
    compile_peers(arena)  # Ray will find the cache warm, so the choice of its mode must too.
    mode, steps = calibrate(arena, seeds)
    keys = {"variants": VARIANTS[1:], "placements": ["even"], "seeds": seeds}
    sweep = write_sweep(arena.folder("sweep"), shape, 1, {"steps": steps}, **keys)
    settings = {
        "shape": asdict(shape),
        "dataset": str(sweep.with_name("data")),
        "steps": steps,
        "compiled": mode == "compiled",
        "cores": arena.machine.threads,
        "variant": VARIANTS,
        "seed": list(range(seeds)),
    }
    own_times, ray_times, run_times = [], [], []
    for number in range(1, arena.sweep_rounds + 1):
        print(f"  round {number}, with {steps} steps a run", file=sys.stderr, flush=True)
        own_times.append(time_ablate(arena, sweep, runs))
        seconds, summary = time_ray(arena, settings)
        ray_times.append(seconds)
        run_times += summary["run_seconds"]
        ratio = statistics.median(ray_times) / statistics.median(own_times)
        note = f"a run takes the peer {statistics.median(run_times):.1f} s"
        rows = [
            {"contender": f"Ray Tune, {mode}, {summary['actors']} actors", "seconds": ray_times[:]},
            {"contender": "`ablate run`", "seconds": own_times[:]},
        ]
        title = f"{runs} runs of {steps} steps at `tiny`, in each round"
        yield findings([SPEED.judge(ratio, note)], {title: rows})
