"""/metrics of the real coordinator, with scripts in place of the engine."""

import json
import math
import re
import shutil
import signal
import socket
import subprocess
import sys
from pathlib import Path

import pytest

from support.hosts import pretend_gpus
from support.lab import ONE_RUN, until
from support.scraping import address, needs_prometheus, page, parse, scrape
from support.scripted import HELD, use_engine

METRICS = ("--metrics", "127.0.0.1:0")
AWKWARD = 'a "b" \\n {c}, 注意'
POINTS = """
    begin()
    points = {"train_loss": 2.5, "grad_norm": "NaN", "lr": 0.001, "tokens_per_second": 4000}
    emit("progress", step=7, metrics=points)
    await_file("go")
    finish()
"""


def live_run(lab, name="tiny"):
    """Holds a run at step 7, and returns its id."""
    use_engine(lab, POINTS)
    lab.server(*METRICS)
    lab.worker(slots=2)
    lab.remote("submit", lab.sweep(**ONE_RUN, name=name))
    until(lambda: "ablate_run_train_loss{" in page(lab))
    return lab.column("SELECT run FROM runs")[0]


def test_counters_are_there_from_the_start_at_zero(lab):
    server = lab.server(*METRICS)
    assert f"http://{address(lab)}/metrics" in server.stderr
    assert "warning" not in server.stderr
    samples = scrape(lab)
    assert all(name.startswith(("ablate_", "exposer_")) for name in samples)
    counters = {name: value for name, value in samples.items() if "_total" in name}
    assert set(counters.values()) == {0}
    for kind in ("crashed", "out_of_memory", "refused", "lost"):
        assert f'ablate_attempt_failures_total{{class="{kind}"}}' in counters
    assert 0 < samples["ablate_disk_available_bytes"] < samples["ablate_disk_size_bytes"]


def test_a_live_run_has_series_until_it_ends(lab):
    run = live_run(lab)
    text = page(lab)
    samples = parse(text)
    wanted = {"step": 7, "target_steps": 20, "train_loss": 2.5, "learning_rate": 0.001}
    for name, value in (wanted | {"tokens_per_second": 4000, "attempt": 1}).items():
        assert samples[f'ablate_run_{name}{{run="{run}"}}'] == value
    assert math.isnan(samples[f'ablate_run_gradient_norm{{run="{run}"}}'])
    assert samples['ablate_slots{state="busy"}'] == samples['ablate_slots{state="free"}'] == 1
    assert samples['ablate_call_duration_seconds_count{call="report"}'] > 0
    assert samples["ablate_commit_duration_seconds_count"] > 0
    for file in {lab.connect_file, *lab.dir.glob("connect*.json")}:
        assert json.loads(file.read_text())["token"] not in text

    (lab.path / "go").touch()
    lab.remote("wait", "tiny")
    assert not re.search(f"{run}|tiny", page(lab))


@needs_prometheus
def test_promtool_passes_the_metrics_whatever_a_sweep_is_called(lab):
    live_run(lab, name=AWKWARD)
    text = page(lab)
    assert f"sweep={json.dumps(AWKWARD, ensure_ascii=False)}" in text
    check = subprocess.run(
        ["promtool", "check", "metrics"], input=text, capture_output=True, encoding="utf-8"
    )
    assert (check.returncode, check.stdout, check.stderr) == (0, "", "")


def test_failures_are_counted_by_class(lab):
    use_engine(
        lab,
        """
        begin()
        seed, first = spec["run"]["seed"], spec["attempt"] == 1
        if seed == 3:
            await_file("never")
        finish(["refused", "diverged", "crashed" if first else "succeeded"][seed])
        """,
    )
    lab.server(*METRICS, "--lease", 4)
    worker = lab.worker(slots=4)
    lab.remote("submit", lab.sweep(**ONE_RUN, seeds=4))
    until(lambda: sum(v for name, v in scrape(lab).items() if "runs_ended" in name) == 3, pause=0.1)
    worker.kill()
    until(lambda: scrape(lab)['ablate_workers{state="ready"}'] == 0, pause=0.1)

    samples = scrape(lab)
    stored = dict(lab.sql("SELECT outcome, count(*) FROM attempts GROUP BY 1"))
    for kind in ("crashed", "refused", "lost"):
        assert samples[f'ablate_attempt_failures_total{{class="{kind}"}}'] == stored[kind]
    assert samples["ablate_attempts_started_total"] == sum(stored.values())
    assert samples['ablate_worker_departures_total{cause="lost"}'] >= 1
    for state in ("succeeded", "diverged", "failed", "queued"):
        assert samples[f'ablate_runs{{state="{state}"}}'] == 1


def test_the_address_outlives_a_restart_but_not_the_option(lab):
    server = lab.server(*METRICS)
    first = address(lab)
    host, port = first.split(":")
    with socket.create_connection((host, port)):  # A client that never speaks holds up nobody.
        assert scrape(lab)
        server.send(signal.SIGTERM)
        assert server.wait() == 0
    server = lab.server(*METRICS)
    assert address(lab) == first
    server.kill()
    lab.server()
    assert not (lab.dir / "metrics.json").exists()


def test_run_serves_them_too(lab):
    use_engine(lab, HELD)
    process = lab.start("run", lab.sweep(**ONE_RUN), *METRICS)
    until(lambda: "Metrics are at" in process.stderr)
    assert f"http://{address(lab)}/metrics" in process.stderr
    until(lambda: "ablate_run_train_loss{" in page(lab))
    (lab.path / "go").touch()
    assert process.wait() == 0
    assert not (lab.dir / "metrics.json").exists()


def test_a_bad_address_is_refused_before_anything_is_stored(lab):
    assert "--metrics 9470: give HOST:PORT" in (
        lab.ablate("run", lab.sweep(), "--metrics", "9470", code=2).stderr
    )
    assert not lab.dir.exists()
    with socket.create_server(("127.0.0.1", 0)) as holder:
        taken = f"127.0.0.1:{holder.getsockname()[1]}"
        refusal = lab.ablate("server", "--dir", lab.dir, "--metrics", taken, code=2).stderr
    assert f"--metrics {taken}: Address already in use" in refusal
    assert not (lab.dir / "results.db").exists()


def test_serving_beyond_loopback_gets_a_warning(lab, namespace):
    namespace.run("ip", "link", "set", "dev", "lo", "up")
    server = lab.server("--metrics", "0.0.0.0:0", wrapper=namespace.wrapper)
    assert "warning: the metrics need no token" in server.stderr


@pytest.mark.skipif(not shutil.which("g++"), reason="there is no compiler for the stand-in")
def test_gpu_use_comes_from_nvml_where_there_is_one(lab, namespace):
    library = lab.path / "libnvidia-ml.so.1"
    source = Path(__file__).with_name("stand_in_nvml.c")
    subprocess.run(["g++", "-xc", "-shared", "-fPIC", "-o", library, source], check=True)
    pretend_gpus(lab, namespace)
    use_engine(lab, HELD, gpus=4)
    visible = {"CUDA_VISIBLE_DEVICES": "1,GPU-cc,MIG-dd,7"}
    inside = {"wrapper": namespace.wrapper}
    lab.server(*METRICS, **inside)
    with_library = visible | {"LD_LIBRARY_PATH": str(lab.path)}
    worker = lab.worker(slots=4, env=with_library, **inside)
    broken = lab.worker("other", env=with_library | {"STAND_IN_FAILS": "1"}, **inside)

    def gpus():
        reader = f"""if True:
            from http.client import HTTPConnection
            server = HTTPConnection("{address(lab)}")
            server.request("GET", "/metrics")
            print(server.getresponse().read().decode())"""
        text = namespace.run(sys.executable, "-c", reader)
        found = re.findall(r'^ablate_gpu_(\w+)\{.*gpu="(.*)"\} (\S+)', text, re.M)
        return {(gpu, name): float(value) for name, gpu, value in found}

    assert until(gpus, pause=1) == {
        ("1", "utilization_ratio"): 0.2,
        ("1", "memory_used_bytes"): 2 << 30,
        ("1", "memory_size_bytes"): 80 << 30,
        ("GPU-cc", "utilization_ratio"): 0.3,
        ("GPU-cc", "memory_used_bytes"): 3 << 30,
        ("GPU-cc", "memory_size_bytes"): 80 << 30,
        ("MIG-dd", "memory_used_bytes"): 4 << 30,
        ("MIG-dd", "memory_size_bytes"): 80 << 30,
    }
    until(lambda: "the use of the GPUs will not be shown" in broken.stderr)
    until(lambda: "2 workers" in lab.remote("watch", "--once", **inside).stdout, pause=0.5)
    assert "GPU 25%, 9.66 GB of 258 GB" in lab.remote("watch", "--once", **inside).stdout
    worker.send(signal.SIGTERM)
    assert worker.wait() == 0
    assert not gpus()
