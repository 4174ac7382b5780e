"""Mixers in Python for the tests, and the environment in which the engine finds this Python."""

import os
import sys
import textwrap
from pathlib import Path

EXAMPLES = Path(__file__).parents[2] / "examples" / "mixers"
WITH_PYTHON = os.environ | {"ABLATE_PYTHON": sys.prefix}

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
