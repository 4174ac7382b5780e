"""Reads from HTTP servers that a test has started on loopback."""

import json
import re
import shutil
import urllib.request

import pytest

needs_prometheus = pytest.mark.skipif(
    not (shutil.which("prometheus") and shutil.which("promtool")),
    reason="prometheus and promtool are not installed",
)


def fetch(url):
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    with direct.open(url, timeout=60) as response:
        return response.read().decode()


def address(lab):
    return json.loads((lab.dir / "metrics.json").read_text())[0]["targets"][0]


def page(lab):
    return fetch(f"http://{address(lab)}/metrics")


def parse(text):
    """Each series' value, by its text."""
    return {name: float(value) for name, value in re.findall(r"^([^#].*) (\S+)$", text, re.M)}


def scrape(lab):
    return parse(page(lab))
