"""Mixers in Python for the tests, and how to have the engine check them with this Python."""

import json
import os
import re
import subprocess
import sys
import tempfile
import textwrap
from pathlib import Path

from engine import attempt_spec

EXAMPLES = Path(__file__).parents[2] / "examples" / "mixers"
WITH_PYTHON = os.environ | {"ABLATE_PYTHON": sys.prefix}
SHAPE = {"hidden": 16, "ffn": 8, "heads": 2, "context": 40, "vocabulary": 8}

TEMPLATE = """\
import torch
import torch.nn.functional as F
from torch import nn

import ablate_mixer
{top}

def running_mean(x):
    return x.cumsum(1) / torch.arange(1, x.shape[1] + 1, device=x.device)[:, None]


def ahead(x):
    return F.pad(x[:, 1:], (0, 0, 0, 1))


def fft_convolution(x, kernel, size):
    spectrum = torch.fft.rfft(x.float(), size, 1) * torch.fft.rfft(kernel[: x.shape[1]], size, 0)
    return torch.fft.irfft(spectrum, size, 1)[:, : x.shape[1]]


class Mixer(nn.Module):
    def __init__(self, config):
        super().__init__()
        self.config = config
        D = config.hidden
        self.inner = nn.Linear(D, D)
{init}

    def forward(self, x):
        B, L, D = x.shape
        h = self.inner(x)
{forward}
"""


def example(name):
    return (EXAMPLES / f"{name}.py").read_text()


def cached_attention():
    """`standard_attention.py` with the method that the manual gives it."""
    manual = (EXAMPLES.parents[1] / "docs/own-variant.md").read_text()
    (method,) = re.findall(r"^def decode_step.*?(?=^```)", manual, re.MULTILINE | re.DOTALL)
    return example("standard_attention") + "\n" + textwrap.indent(method, "    ")


def mixer(forward, init="", top=""):
    """A file's text. `forward` starts from h, a projection of x."""

    def block(text, depth):
        return textwrap.indent(textwrap.dedent(text).strip("\n"), " " * depth)

    return TEMPLATE.format(top=block(top, 0), init=block(init, 8), forward=block(forward, 8))


def python_model(source, layer_mixers, options=None):
    """The fields of a run's model that say what its variant is."""
    return {
        "layer_mixers": layer_mixers,
        "python": {"source": source, "parameters": 0},
        "variant_options": options or {},
    }


def case(source, options=None, layers=1, precision="float32", **shape):
    return SHAPE | shape | python_model(source, ["python"] * layers, options), precision


def run_check(bin_dir, device, cases, environment=WITH_PYTHON, folders=None):
    """One process checks them all. `folders` has the neighbours' folder by a case's name."""
    lines = ""
    for name, (model, precision) in cases.items():
        recipe = {"steps": 1, "batch": 1, "precision": precision}
        spec = attempt_spec(Path("data"), Path("run"), model, recipe, {})["run"] | {"format": 1}
        folder = str((folders or {}).get(name, ""))
        lines += json.dumps({"name": name, "spec": spec, "folder": folder}) + "\n"
    with tempfile.NamedTemporaryFile("w") as file:
        print(lines, file=file, flush=True)
        command = [bin_dir / "ablate-engine", "check", file.name, "--device", device]
        command += ["--threads", "1"]
        return subprocess.run(command, capture_output=True, text=True, env=environment, timeout=600)


def by_name(result):
    assert result.returncode == 0, result.stderr
    return {report["name"]: report for report in map(json.loads, result.stdout.splitlines())}


def with_status(report, status):
    return {
        found["check"]: found["detail"] for found in report["checks"] if found["status"] == status
    }
