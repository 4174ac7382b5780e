"""A Python variant means what it means in PyTorch, or `check` fails it by name."""

import re

import pytest

from python_mixers import by_name, case, example, mixer, run_check, with_status

ATTENTION = """
    q = h.view(B, L, 2, -1).transpose(1, 2)
    return {call}.transpose(1, 2).flatten(2)
    """
SCRIPTED = """
    @torch.jit.script
    def attend(q: torch.Tensor) -> torch.Tensor:
        turned = ablate_mixer.rotary(q)
        return F.scaled_dot_product_attention(turned, turned, q, is_causal=True)
    """


def two_layers(forward="return h", init="", top="", **shape):
    return case(mixer(forward, init, top), layers=2, context=8, **shape)


def blocks(*names):
    return "\n".join(
        f"self.{name} = nn.ModuleDict(dict(q_proj=nn.Linear(D, D), v_proj=nn.Linear(D, 3)))"
        for name in names
    )


# Version 1 gave these their meaning, so they keep their runs' ids.
UNCHANGED = {
    "a counter for its log": two_layers(
        "self.n += 1\nself.mean = 0.9 * self.mean + h.mean().item()\nreturn h",
        "self.n, self.mean = 0, 0.0",
    ),
    "standard": case(example("standard_attention"), layers=2, context=8),
    "own values": two_layers(init="self.inner.weight.data *= 2\nself.c = nn.Conv1d(D, D, 2)"),
    "empty": two_layers(init="self.w = nn.Parameter(torch.empty(D, D))"),
    "tied": two_layers(init="self.b = nn.Linear(D, D)\nself.b.weight = self.inner.weight"),
    "halves": two_layers(init="self.a, self.b = map(nn.Parameter, torch.rand(D, 2).unbind(1))"),
    "seeds in vain": two_layers(top="torch.manual_seed(0)"),
    "seeded constant": two_layers("return h * C", top="torch.manual_seed(0); C = torch.rand(16)"),
    "own generator": two_layers(
        "return h * self.c", "self.c = torch.rand(D, generator=torch.Generator().manual_seed(1))"
    ),
    "the time": two_layers(init="self.born = time.perf_counter()", top="import time"),
    "known mark": two_layers(init="self.inner.weight._no_weight_decay = True"),
    "mark on a vector": two_layers(init="self.inner.bias._optim = {'weight_decay': 0.0}"),
    "unrelated marks": two_layers(init="self.inner.weight._no_reinit = self.no_decay = True"),
    "ambiguous ends": two_layers(init=blocks("near", "far")),
    "exact name first": two_layers(init=blocks("near") + "\nself.q_proj = nn.Linear(D, D)"),
    "weight norm": two_layers(init="nn.utils.weight_norm(self.inner)"),
    "cache of constants": two_layers(
        "return h * ramps.setdefault(L, torch.arange(L, device=x.device)[:, None] / 8)",
        top="ramps = {}",
    ),
    "statistics in a global": two_layers("seen.append(L)\nreturn h", top="seen = []"),
    "notes in config": two_layers("return h * self.config.n", "config.n = config.layer + 1"),
    "draws in vain": two_layers("return h * (random.random() < 2)", top="import random"),
    "scripted function": two_layers(ATTENTION.format(call="attend(q)"), top=SCRIPTED),
    "scripted module": two_layers(
        "return self.gate(h)",
        "self.gate = torch.jit.script(Gate())",
        """
        class Gate(nn.Module):
            def forward(self, x):
                return x * x.sigmoid() + 1
        """,
    ),
}

CORRECTED = {
    "copied": two_layers(init="self.b = copy.deepcopy(self.inner)", top="import copy"),
    "kept in a buffer": two_layers(init="self.register_buffer('w', self.inner.weight.data * 1)"),
    "reset": two_layers(init="self.inner.reset_parameters()"),
    "seeded file": two_layers(init="self.c = nn.Conv1d(D, D, 2)", top="torch.manual_seed(0)"),
    "seeded numpy": two_layers(
        init="self.w = nn.Parameter(torch.tensor(np.random.rand(D)).float())",
        top="import numpy as np; np.random.seed(0)",
    ),
    "nested": two_layers(init=blocks("near")),
    "optim": two_layers(init="self.inner.weight._optim = {'weight_decay': 0}"),
    "other spelling": two_layers(init="self.inner.weight.no_wd = True"),
    "marked module": two_layers(init="self.inner._no_weight_decay = True"),
    "keywords": two_layers(init="self.no_weight_decay_keywords = lambda: {'nner'}"),
    "second layer alone": two_layers(init="self.inner.weight.no_decay = config.layer == 1"),
}

KEEP = "if self.config.layer == 0:\n    {} = h\n"

# Each with the check that must fail, and a pattern for what it says.
REFUSED = {
    "global": (
        two_layers(KEEP.format("kept['h']") + "return h + kept.get('h', h)", top="kept = {}"),
        "loading",
        r"share state, through kept\['h'\]",
    ),
    "global without a default": (
        two_layers(KEEP.format("kept['h']") + "return h + kept['h']", top="kept = {}"),
        "loading",
        "share state",
    ),
    "class attribute behind a closed gate": (
        two_layers(
            KEEP.format("Mixer.first") + "return h + self.g * getattr(Mixer, 'first', h)",
            "self.g = nn.Parameter(torch.zeros(()))",
            hidden=320,
            heads=20,
        ),
        "loading",
        "through Mixer.first",
    ),
    "installed module": (
        two_layers(KEEP.format("ablate_mixer.kept") + "return h + ablate_mixer.kept"),
        "loading",
        "share state",
    ),
    "config": (
        two_layers(KEEP.format("self.config.h") + "return h + getattr(self.config, 'h', h)"),
        "loading",
        "share state, through config",
    ),
    "the first layer in a list": (
        two_layers(
            "return self.first[0].inner(h)", "made.append(self)\nself.first = made[:1]", "made = []"
        ),
        "loading",
        "share state, through made",
    ),
    "counted layers": (
        two_layers("return h * self.n", "self.n = next(count)", "count = iter(range(1, 99))"),
        "loading",
        "share state",
    ),
    "one module for all layers": (
        two_layers(init="self.b = ONE", top="ONE = nn.Linear(16, 16)"),
        "loading",
        "share the parameter b.weight",
    ),
    "view of a parameter": (
        two_layers(init="self.turned = self.inner.weight.T"),
        "loading",
        "turned shares memory with the parameter inner.weight",
    ),
    "one memory": (
        two_layers(init="self.b = nn.Parameter(self.inner.weight.data[1:])"),
        "loading",
        "shares memory",
    ),
    "random and not persistent": (
        two_layers(init="self.register_buffer('r', torch.rand(D), persistent=False)"),
        "loading",
        "self.r is not stored",
    ),
    "copy in a list": (
        two_layers(init="self.w = [self.inner.weight.detach().clone()]"),
        "loading",
        r"self.w\[0\] is not stored",
    ),
    "random number in a closure": (
        two_layers(init="r = random.random()\nself.f = lambda: r", top="import random"),
        "loading",
        "self.f.* is not stored",
    ),
    "random global": (two_layers(top="R = torch.rand(3)"), "loading", "R is not stored"),
    "own learning rate": (
        two_layers(init="self.inner.bias._optim = {'weight_decay': 0.0, 'lr': 0.001}"),
        "loading",
        r"inner.bias has _optim\['lr'\] = 0.001",
    ),
    "own decay": (two_layers(init="self.inner.weight.wd_mul = 2"), "loading", "wd_mul = 2"),
    "hook after accumulation": (
        two_layers(init="self.inner.weight.register_post_accumulate_grad_hook(print)"),
        "loading",
        "inner.weight has a hook",
    ),
    "schedule": (
        two_layers("self.n += self.training\nreturn h * (1 + (self.n > 5000))", "self.n = 0"),
        "determinism",
        "n counts them",
    ),
    "schedule in a buffer": (
        two_layers(
            "self.t += 1\nreturn h * (self.t // 1000 + 1)",
            "self.register_buffer('t', torch.tensor(0), persistent=False)",
        ),
        "determinism",
        "t counts them",
    ),
    "schedule in a global": (
        case(mixer("global STEP\nSTEP += 1\nreturn h * (STEP < 3000)", top="STEP = 0")),
        "determinism",
        "STEP counts them",
    ),
    "functional dropout": (two_layers("return F.dropout(h, 0.01)"), "determinism", "dropout"),
    "attention dropout": (
        two_layers(
            ATTENTION.format(call="F.scaled_dot_product_attention(q, q, q, None, 0.1, True)")
        ),
        "determinism",
        "random in evaluation",
    ),
    "dropout made in forward": (
        two_layers(
            "return h + self.g * nn.Dropout(0.5 * self.config.layer)(h)",
            "self.g = nn.Parameter(torch.zeros(()))",
        ),
        "determinism",
        "config.layer = 1, its output is random",
    ),
    "rarely dropped layer": (
        two_layers("return h * (random.random() > 0.05)", top="import random"),
        "determinism",
        "random in evaluation",
    ),
}


@pytest.fixture(scope="module")
def reports(bin_dir, device):
    refused = {name: entry[0] for name, entry in REFUSED.items()}
    return by_name(run_check(bin_dir, device, UNCHANGED | CORRECTED | refused))


@pytest.mark.parametrize("name", UNCHANGED | CORRECTED)
def test_only_a_corrected_variant_has_the_new_version(reports, name):
    assert with_status(reports[name], "failed") == {}
    assert reports[name]["version"] == (2 if name in CORRECTED else 1)
    assert reports[name]["modules"] == {}


@pytest.mark.parametrize("name", REFUSED)
def test_what_would_mean_something_else_is_named(reports, name):
    _, check, pattern = REFUSED[name]
    failed = with_status(reports[name], "failed")
    assert not reports[name]["passed"]
    assert re.search(pattern, failed.get(check, "")), failed
    assert "Traceback" not in failed[check]


def test_it_says_how_many_initial_values_are_standard_attentions(reports):
    expected = {"standard": 1, "nested": 0.25, "exact name first": 0.25, "ambiguous ends": 0}
    assert {name: reports[name]["shared_initial_values"] for name in expected} == expected
