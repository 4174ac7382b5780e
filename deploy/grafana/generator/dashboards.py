"""Writes the dashboards' JSON to the folder that is its argument. scripts/dashboards runs it."""

import sys
from pathlib import Path

from grafana_foundation_sdk.cog.encoder import JSONEncoder
from grafana_foundation_sdk.models.dashboard import Dashboard
from panels import chart, choice, choices, figure, link, listing, page, stack

TOKENS = "suffix: tokens/s"
NATS = "suffix: nats"
SWEEP = 'sweep="$sweep"'
RUN = 'run="$run"'
CELL = "arm, grid, stage, tuned"
FILTERS = ("arm", "variant", "placement")


def metric(name: str, *matchers: str) -> str:
    return f"ablate_{name}{{" + ", ".join(['instance=~"$instance"', *matchers]) + "}"


def total(name: str, *matchers: str) -> str:
    return f"sum({metric(name, *matchers)})"


def quantile(share: float, name: str, by: str = "le", window: str = "$__rate_interval") -> str:
    buckets = metric(f"{name}_bucket")
    return f"histogram_quantile({share}, sum by ({by}) (rate({buckets}[{window}])))"


def recent(label: str, name: str) -> dict[str, str]:
    """A counter's rise in five minutes, with a line for each value of `label`."""
    return {"{{" + label + "}}": f"sum by ({label}) (increase({metric(name)}[5m]))"}


def labelled(series: str, *matchers: str) -> str:
    """Adds its sweep's labels to a series of each live run, and keeps the runs that match."""
    return f"{series} * on (instance, run) group_right () {metric('run_info', *matchers)}"


def cluster() -> Dashboard:
    speed = metric("run_tokens_per_second")
    disk = f"min({metric('disk_available_bytes')} / {metric('disk_size_bytes')})"
    progress = f"{metric('sweep_done_steps')} / {metric('sweep_target_steps')}"
    to_sweep = link("sweep", "sweep", "__field.labels.sweep")
    workers = (
        "max by (worker, host, device, device_model, state) "
        f"({metric('worker_silence_seconds')} * on (instance, worker) group_right () "
        f"{metric('worker_info')})"
    )
    waits = {
        "longest now": f"max({metric('queue_longest_wait_seconds')})",
        "median of the last hour's starts": quantile(0.5, "queue_wait_seconds", window="1h"),
    }
    calls = {"{{call}}": f"sum by (call) (rate({metric('call_duration_seconds_count')}[1m]))"}
    latency = {"{{call}}": quantile(0.99, "call_duration_seconds", by="le, call")}
    commits = {
        "median": quantile(0.5, "commit_duration_seconds"),
        "99th percentile": quantile(0.99, "commit_duration_seconds"),
    }
    room = {"available": metric("disk_available_bytes"), "database": metric("database_size_bytes")}
    gpu = "{{worker}} GPU {{gpu}}"
    gpu_memory = f"{metric('gpu_memory_used_bytes')} / {metric('gpu_memory_size_bytes')}"
    return page(
        "cluster",
        [],
        {
            "Now": [
                figure("Running", "short", total("runs", 'state="running"')),
                figure("Queued", "short", total("queue_depth")),
                figure("Ready workers", "short", total("workers", 'state="ready"')),
                figure("Free slots", "short", total("slots", 'state="free"')),
                figure("Throughput", TOKENS, f"sum({speed}) or 0 * {total('queue_depth')}"),
                figure("Disk left", "percentunit", disk),
            ],
            "Work": [
                chart("Progress of unfinished sweeps", "percentunit", {"{{sweep}}": progress})
                .min(0)
                .max(1)
                .data_links([to_sweep]),
                chart(
                    "Throughput by sweep",
                    TOKENS,
                    {"{{sweep}}": f"sum by (sweep) ({labelled(speed)})"},
                ).data_links([to_sweep]),
                stack("Runs", "state", metric("runs")),
                chart("Wait in the queue", "s", waits, span=8),
                chart(
                    "Failed attempts in 5 minutes",
                    "short",
                    recent("class", "attempt_failures_total"),
                    span=8,
                ),
            ],
            "Workers": [
                stack("Slots", "state", metric("slots")),
                stack("Workers", "state", metric("workers")),
                chart(
                    "Departures in 5 minutes",
                    "short",
                    recent("cause", "worker_departures_total"),
                    span=8,
                ),
                listing("Connected workers", workers, "silent for", "s"),
                chart("GPU use", "percentunit", {gpu: metric("gpu_utilization_ratio")}).min(0),
                chart("GPU memory in use", "percentunit", {gpu: gpu_memory}).min(0),
            ],
            "Coordinator": [
                chart("Calls", "reqps", calls),
                chart("Call latency, 99th percentile", "s", latency),
                chart("Commit latency", "s", commits),
                chart("Disk", "bytes", room),
            ],
        },
    )


def sweep() -> Dashboard:
    def by_run(series: str) -> str:
        chosen = labelled(series, SWEEP, *(f'{name}=~"${name}"' for name in FILTERS))
        return f"max by (run, {CELL}, seed) ({chosen})"

    def curves(name: str) -> dict[str, str]:
        return {"{{arm}} {{grid}} {{tuned}} seed {{seed}}": by_run(metric(name))}

    def runs(states: str) -> str:
        return total("sweep_runs", SWEEP, f'state=~"{states}"')

    done, target = metric("sweep_done_steps", SWEEP), metric("sweep_target_steps", SWEEP)
    left = f"max(({target} - {done}) / (deriv({done}[10m]) > 0))"
    speed = f"sum({labelled(metric('run_tokens_per_second'), SWEEP)})"
    progress = by_run(f"({metric('run_step')} / {metric('run_target_steps')})")
    live = [
        chart("Training loss", NATS, curves("run_train_loss")),
        chart("Validation loss, with train.eval_every", NATS, curves("run_val_loss")),
        chart("Gradient norm", "none", curves("run_gradient_norm"), span=8),
        chart("Throughput", TOKENS, curves("run_tokens_per_second"), span=8),
        chart("Checkpoint age", "s", curves("run_checkpoint_age_seconds"), span=8),
    ]
    info = metric("run_info", SWEEP)
    return page(
        "sweep",
        [
            choice("sweep", "Sweep", metric("sweep_target_steps")),
            *(choices(name, name.capitalize(), info) for name in FILTERS),
        ],
        {
            "While it had unfinished runs": [
                figure("Progress", "percentunit", f"sum({done}) / sum({target})"),
                figure("Time left", "s", left),
                figure("Succeeded", "short", runs("succeeded")),
                figure("Diverged or failed", "short", runs("diverged|failed")),
                figure("Queued", "short", runs("queued")),
                figure("Throughput", TOKENS, speed),
                stack("Runs", "state", metric("sweep_runs", SWEEP)),
                listing("Live runs", progress, "progress", "percentunit")
                .span(16)
                .data_links([link("run", "run", "__data.fields.run")]),
            ],
            "Runs": [each.data_links([link("run", "run", "__field.labels.run")]) for each in live],
        },
    )


def run() -> Dashboard:
    def value(name: str) -> str:
        return f"max({metric(f'run_{name}', RUN)})"

    step = metric("run_step", RUN)
    left = f"max(({metric('run_target_steps', RUN)} - {step}) / (deriv({step}[5m]) > 0))"
    places = f"max by (sweep, {CELL}, seed, worker) ({labelled(metric('run_attempt', RUN), RUN)})"
    ages = {
        "since a checkpoint": value("checkpoint_age_seconds"),
        "since a step": value("progress_age_seconds"),
    }
    losses = {"training": value("train_loss"), "validation": value("val_loss")}
    on_worker = f" and on (instance, worker) {metric('run_info', RUN)}"
    return page(
        "run",
        [choice("run", "Run", metric("run_info"))],
        {
            "While it ran": [
                figure("Step", "none", value("step")),
                figure("Progress", "percentunit", f"{value('step')} / {value('target_steps')}"),
                figure("Time left", "s", left),
                figure("Training loss", NATS, value("train_loss")),
                figure("Attempt", "none", value("attempt")),
                figure("Checkpoint age", "s", value("checkpoint_age_seconds")),
                listing("Where it belongs", places, "attempt", "none")
                .height(4)
                .data_links([link("sweep", "sweep", "__data.fields.sweep")]),
            ],
            "Training": [
                chart("Loss", NATS, losses, span=8),
                chart("Gradient norm", "none", {"norm": value("gradient_norm")}, span=8),
                chart("Learning rate", "sci", {"rate": value("learning_rate")}, span=8),
                chart("Throughput", TOKENS, {"speed": value("tokens_per_second")}, span=8),
                chart("Step", "none", {"step": value("step")}, span=8),
                chart("Time", "s", ages, span=8),
            ],
            "All GPUs of rank 0's worker": [
                chart(
                    "GPU use",
                    "percentunit",
                    {"GPU {{gpu}}": metric("gpu_utilization_ratio") + on_worker},
                ).min(0),
                chart(
                    "GPU memory in use",
                    "bytes",
                    {"GPU {{gpu}}": metric("gpu_memory_used_bytes") + on_worker},
                ).min(0),
            ],
        },
    )


def main(folder: Path) -> None:
    encoder = JSONEncoder(sort_keys=True, indent=1)
    for build in (cluster, sweep, run):
        (folder / f"{build.__name__}.json").write_text(encoder.encode(build()) + "\n")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
