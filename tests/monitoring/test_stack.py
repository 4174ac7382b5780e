"""deploy/ and scripts/monitor, with the real Prometheus."""

import contextlib
import json
import math
import os
import re
import shutil
import signal
import subprocess
import time
import urllib.parse
from pathlib import Path

import pytest

from support.lab import Process, is_alive, suspend, until
from support.scraping import address, fetch, needs_prometheus, page

ROOT = Path(__file__).resolve().parents[2]
DEPLOY = ROOT / "deploy"
DASHBOARDS = {
    file.stem: json.loads(file.read_text()) for file in (DEPLOY / "grafana/dashboards").iterdir()
}


@contextlib.contextmanager
def started_monitor(lab, environment):
    command = [ROOT / "scripts/monitor", "--prometheus", "127.0.0.1:0", "--data", "monitor"]
    process = Process(command, lab.path, environment, lab.path / "monitor")
    try:
        yield process
    finally:
        with contextlib.suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()


@pytest.fixture
def monitor(lab):
    """Starts scripts/monitor, with a script that records its environment in place of Grafana."""
    grafana = lab.path / "tools" / "grafana"
    grafana.parent.mkdir()
    grafana.write_text("#!/bin/sh\nenv >part && mv part grafana.env\nexec sleep 600\n")
    grafana.chmod(0o755)
    environment = os.environ | {"PATH": f"{grafana.parent}:{os.environ['PATH']}"}
    with started_monitor(lab, environment) as process:
        yield process


class Prometheus:
    def __init__(self, url):
        self.url = url

    def ask(self, path, **parameters):
        reply = fetch(f"{self.url}/api/v1/{path}?{urllib.parse.urlencode(parameters)}")
        return json.loads(reply)["data"]

    def has_data(self, expression):
        results = self.ask("query", query=expression)["result"]
        return any(math.isfinite(float(result["value"][1])) for result in results)

    def choose(self, board):
        """The value that each variable of a dashboard has at first, or None if one has none yet."""
        chosen = {"__rate_interval": "1m"}
        for variable in board["templating"]["list"]:
            if variable["type"] != "query":
                continue
            series, label = re.fullmatch(r"label_values\((.*), (\w+)\)", variable["query"]).groups()
            values = self.ask(f"label/{label}/values", **{"match[]": fill(series, chosen)})
            if not values:
                return None
            chosen[variable["name"]] = variable.get("allValue") or values[0]
        return chosen


def fill(expression, chosen):
    return re.sub(r"\$(\w+)", lambda name: chosen[name[1]], expression)


def expressions(board):
    return [target["expr"] for panel in board["panels"] for target in panel.get("targets", [])]


@needs_prometheus
def test_every_query_of_the_dashboards_has_data_while_a_sweep_runs(lab, monitor):
    lab.server("--metrics", "127.0.0.1:0")
    worker = lab.worker("worker", "--freeze-timeout", 600)
    url = until(lambda: re.search(r"Prometheus is at (\S+),", monitor.stderr), pause=0.1)[1]
    prometheus = Prometheus(url)
    # A rate needs a scrape from before the run starts.
    until(lambda: prometheus.has_data(f'up{{instance="{address(lab)}"}} == 1'), pause=0.2)
    lab.remote("submit", lab.sweep(train={"steps": 100_000, "eval_every": 2}))
    until(lambda: "ablate_run_val_loss{" in page(lab), pause=0.05)

    # The time left needs two scrapes with steps between them, and no more steps than that.
    engine = worker.member("train")
    suspend(engine)
    until(lambda: prometheus.has_data("ablate_run_train_loss"), pause=0.2)
    step = lab.column("SELECT max(step) FROM runs")
    os.kill(engine, signal.SIGCONT)
    until(lambda: lab.column("SELECT max(step) FROM runs") > step)
    suspend(engine)

    assert set(DASHBOARDS) == {"cluster", "sweep", "run"}
    deadline = time.monotonic() + 60
    for board in DASHBOARDS.values():
        chosen = until(lambda board=board: prometheus.choose(board), pause=0.2)
        for expression in (fill(each, chosen) for each in expressions(board)):
            while not prometheus.has_data(expression) and "ablate_gpu_" not in expression:
                assert time.monotonic() < deadline, f"there is no data for {expression}"
                time.sleep(0.5)

    rules = prometheus.ask("rules")["groups"][0]["rules"]
    known = prometheus.ask("label/__name__/values")
    assert {name for r in rules for name in re.findall(r"ablate_\w+", r["query"])} <= set(known)

    settings = dict(re.findall(r"^(\w+)=(.*)", (lab.path / "grafana.env").read_text(), re.M))
    assert settings["ABLATE_PROMETHEUS_URL"] == url
    assert settings["GF_SERVER_HTTP_ADDR"] == "127.0.0.1"
    for kind in ("dashboards", "datasources"):
        (file,) = Path(settings["GF_PATHS_PROVISIONING"], kind).glob("*.yml")
        assert re.search(r"\$(ABLATE_\w+)", file.read_text())[1] in settings
    assert Path(settings["ABLATE_DASHBOARDS"], "cluster.json").exists()
    family = monitor.family()
    monitor.send(signal.SIGTERM)
    assert monitor.wait() == 143
    assert not any(map(is_alive, family))


@needs_prometheus
@pytest.mark.skipif(bool(shutil.which("grafana")), reason="Grafana is installed")
def test_without_grafana_it_says_so(lab):
    with started_monitor(lab, os.environ) as process:
        until(lambda: "Grafana is not on the PATH" in process.stderr, pause=0.1)
        assert "waiting for a coordinator with --metrics in ablate-runs" in process.stderr
        process.ctrl_c()
        assert process.wait() == 130
        assert not process.family()


@needs_prometheus
@pytest.mark.parametrize("check", ["check config prometheus.yml", "test rules alerts_test.yml"])
def test_promtool_passes(check):
    subprocess.run(["promtool", *check.split()], cwd=DEPLOY / "prometheus", check=True)


def test_the_dashboards_are_what_the_sdk_builds(tmp_path):
    subprocess.run([ROOT / "scripts/dashboards", tmp_path], check=True)
    built = {file.stem: json.loads(file.read_text()) for file in tmp_path.iterdir()}
    assert built == DASHBOARDS, "run scripts/dashboards"


@pytest.mark.parametrize("name", sorted(DASHBOARDS))
def test_panels_have_units_and_room_and_their_links_lead_somewhere(name):
    text = json.dumps(DASHBOARDS[name])
    assert "${DS_" not in text
    links = re.findall(r'"/d/ablate-(\w+)\?[^"]*&var-(\w+)=', text)
    assert links
    for target, variable in links:
        assert DASHBOARDS[target]["uid"] == f"ablate-{target}"
        assert variable in [each["name"] for each in DASHBOARDS[target]["templating"]["list"]]

    squares = []
    for panel in DASHBOARDS[name]["panels"]:
        assert panel["type"] == "row" or '"unit"' in json.dumps(panel["fieldConfig"])
        x, y, w, h = (panel["gridPos"][key] for key in "xywh")
        assert x + w <= 24
        squares += [(x + right, y + down) for right in range(w) for down in range(h)]
    assert len(squares) == len(set(squares))
