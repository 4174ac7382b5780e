"""`ablate-engine check`: honest mixers pass, and each kind of fault is named."""

import functools
import re
import venv

import pytest

from dense_reference import VARIANTS
from python_mixers import SHAPE, WITH_PYTHON, by_name, case, example, mixer, run_check, with_status

WIDE = {"hidden": 320, "heads": 20}
KERNEL = "self.kernel = nn.Parameter(torch.randn(config.context, D) / 8)"


def custom_function(backward):
    top = f"""
        class Square(torch.autograd.Function):
            @staticmethod
            def forward(ctx, x):
                ctx.save_for_backward(x)
                return x * x

            @staticmethod
            def backward(ctx, gradient):
                (x,) = ctx.saved_tensors
                return {backward}
        """
    return mixer("return Square.apply(h)", top=top)


HONEST = {
    "standard": case(example("standard_attention"), heads=4, kv_heads=2),
    "qk_norm": case(example("standard_attention"), qk_norm=True, precision="bf16"),
    "window": case(example("sliding_window"), {"window": 5}, layers=3),
    "wide": case(example("sliding_window"), **WIDE),
    "needs its width": case(mixer("return h + self.w", "self.w = torch.ones(320)"), **WIDE),
    "crlf and bom": case("\ufeff" + mixer("return h  # é").replace("\n", "\r\n")),
    "fft": case(mixer("return fft_convolution(h, self.kernel, 2 * L)", KERNEL), context=300),
    "gated fft": case(mixer("return x * fft_convolution(h * x, self.kernel, 2 * L + 1)", KERNEL)),
    "global maximum": case(
        mixer("w = (h - h.max()).exp()\nreturn (w * x).cumsum(1) / w.cumsum(1)")
    ),
    "total less the rest": case(
        mixer("return h.sum(1, keepdim=True) - ahead(h).flip(1).cumsum(1).flip(1)")
    ),
    "dropout": case(mixer("return F.dropout(running_mean(h), 0.5, self.training)")),
    "embeddings": case(mixer("return running_mean(h * ablate_mixer.embeddings())")),
    "in place": case(mixer("x = x.clone().relu_()\nreturn h.add_(x)")),
    "recurrent": case(mixer("return self.r(h)[0]", "self.r = nn.RNN(D, D, batch_first=True)")),
    "experts": case(
        mixer(
            """
            out = h.clone()
            chosen = h[..., 0] > 0
            out[chosen] = self.expert(h[chosen] * h[chosen][:, :1]).to(h.dtype) + h[chosen]
            return out
            """,
            "self.expert = nn.Linear(D, D, bias=False)",
        )
    ),
    "top k": case(
        mixer(
            """
            scores = (h @ x.mT).tril()
            kept = (scores >= scores.topk(min(L, 3)).values[..., -1:]) * (scores > 0)
            return (scores * kept) @ h
            """
        )
    ),
    "lazy cache": case(
        mixer(
            """
            if len(self.ramp) < L:
                self.ramp = torch.arange(L, device=x.device)[:, None] / 9
            return h * self.ramp[:L]
            """,
            "self.register_buffer('ramp', torch.zeros(0), persistent=False)",
        )
    ),
    "own backward": case(custom_function("2 * x * gradient")),
    "prints": case(mixer("print('{')\nos.write(1, b'{')\nreturn h", "print(D)", "import os")),
}

# Each with the check that must fail, and a pattern for what it says.
FAULTY = {
    "no mask": (
        case(example("standard_attention").replace("is_causal=True", "is_causal=False")),
        "causality",
        "from position 1 on changed the output at position 0",
    ),
    "mask off by one": (
        case(example("sliding_window").replace("distance >= 0", "distance >= -1")),
        "causality",
        "output at position 0",
    ),
    "only in bf16": (
        case(mixer("return h + ahead(h) if x.dtype == torch.bfloat16 else h"), precision="bf16"),
        "bf16",
        "position",
    ),
    "layers in a plain list": (
        case(mixer("return self.heads[0](h)", "self.heads = [nn.Linear(D, D)]")),
        "loading",
        "heads holds parameters that would never be trained",
    ),
    "derived from a random buffer": (
        case(
            mixer(
                "return h[..., self.order][..., self.back]",
                "self.register_buffer('order', torch.randperm(D))\n"
                "self.back = self.order.argsort()",
            )
        ),
        "loading",
        "back is not stored",
    ),
    "too faint for a float": (
        case(mixer("return h + 1e-14 * ahead(h)")),
        "causality",
        "position 1",
    ),
    "faint and detached": (
        case(mixer("return h + 1e-5 * ahead(x).detach()")),
        "causality",
        "output at position 0",
    ),
    "faint beside an fft": (
        case(mixer("return fft_convolution(h, self.kernel, 2 * L) + 1e-5 * ahead(h)", KERNEL)),
        "causality",
        "position",
    ),
    "circular fft": (
        case(mixer("return fft_convolution(h, self.kernel, L)", KERNEL)),
        "causality",
        "position 0",
    ),
    "centred convolution": (
        case(mixer("return self.c(h.mT).mT", "self.c = nn.Conv1d(D, D, 3, padding=1)")),
        "causality",
        "position 0",
    ),
    "norm over time": (
        case(mixer("return h - h.mean(1, keepdim=True)")),
        "causality",
        "position 0",
    ),
    "batch norm": (
        case(mixer("return self.n(h.mT).mT", "self.n = nn.BatchNorm1d(D)")),
        "causality",
        "position 0.*training mode",
    ),
    "ranking over time": (
        case(mixer("return h * (h[..., :1] >= h[..., :1].sort(1).values[:, L // 2, None])")),
        "causality",
        "output at position",
    ),
    "one position": (
        case(
            mixer(
                "at = torch.arange(L, device=x.device)\nreturn h + ahead(h) * (at == 26)[:, None]"
            )
        ),
        "causality",
        "from position 27 on changed the output at position 26",
    ),
    "long sequences": (
        case(mixer("return h + ahead(h) * (L > 512)"), context=600),
        "causality",
        "of 600 positions",
    ),
    "training alone": (case(mixer("return h + ahead(h) * self.training")), "causality", "training"),
    "evaluation alone": (
        case(mixer("return h + ahead(h) * (not self.training)")),
        "causality",
        "evaluation",
    ),
    "closed gate": (
        case(mixer("return h + self.g * ahead(h)", "self.g = nn.Parameter(torch.zeros(()))")),
        "causality",
        "position 0",
    ),
    "next embedding": (
        case(mixer("return h + ahead(ablate_mixer.embeddings())")),
        "causality",
        "position 0",
    ),
    "one layer": (
        case(mixer("return h + ahead(h) * (self.config.layer == 2)"), layers=4),
        "causality",
        "config.layer = 2",
    ),
    "full width alone": (
        case(mixer("return h + ahead(h) * (D > 256)"), **WIDE),
        "causality",
        "position",
    ),
    "batch mean": (case(mixer("return h + 1e-9 * h.mean(0)")), "batch", r"position \d"),
    "flattened batch": (
        case(mixer("return h.flatten(0, 1).cumsum(0).view(B, L, D)")),
        "batch",
        "sequence 1 at position 0",
    ),
    "state": (
        case(
            mixer("out = h + self.last\nself.last = h.detach().mean()\nreturn out", "self.last = 0")
        ),
        "determinism",
        "position 0",
    ),
    "first call": (
        case(mixer("return h + seen.setdefault(L, h.detach().mean())", top="seen = {}")),
        "determinism",
        "state between calls",
    ),
    "changing buffer": (
        case(mixer("self.n.data += 1\nreturn h", "self.register_buffer('n', torch.zeros(()))")),
        "determinism",
        "forward changes n,",
    ),
    "unseeded": (
        case(mixer("return h * random.Random().random()", top="import random")),
        "determinism",
        "seed",
    ),
    "result changed in place": (
        case(
            mixer(
                """
                q = h.view(B, L, 2, -1).transpose(1, 2)
                out = F.scaled_dot_product_attention(q, q, q, is_causal=True).mul_(2)
                return out.transpose(1, 2).flatten(2)
                """
            )
        ),
        "gradients",
        "inplace",
    ),
    "detached queries": (
        case(example("standard_attention").replace("rotary(q),", "rotary(q).detach(),")),
        "gradients",
        "gradient of q_proj",
    ),
    "wrong backward": (case(custom_function("x * gradient")), "gradients", "gradient of inner"),
    "detached path": (case(mixer("return h + x.detach()")), "gradients", "gradient of the input"),
    "infinite gradient": (case(mixer("return h + (h - h).sqrt()")), "gradients", "not finite"),
    "error in backward": (
        case(custom_function("gradient.nothing")),
        "gradients",
        r'(?s)"error in backward", line \d+, in backward.*gradient.nothing.*AttributeError',
    ),
    "reentrant": (
        case(
            mixer(
                "return h + torch.utils.checkpoint.CheckpointFunction.apply(self.inner, False, h)",
                top="import torch.utils.checkpoint",
            )
        ),
        "gradients",
        "use_reentrant=False",
    ),
    "overflow": (
        case(mixer("return h * torch.ones_like(h).mul(3).cumsum(1).exp()")),
        "forward",
        r"position 2\d is not finite",
    ),
    "wrong shape": (case(mixer("return h[..., :3]")), "forward", r"not \[1, 40, 3\]"),
    "full context alone": (
        case(mixer("return h + self.kernel", KERNEL)),
        "forward",
        "length of 19",
    ),
    "error": (
        case(mixer("return h / self.missing")),
        "forward",
        r'(?s)File "error", line \d+, in forward\n +return h / self.missing.*AttributeError',
    ),
    "exit": (case(mixer("raise SystemExit(0)")), "forward", "SystemExit"),
    "syntax": (case("class Mixer(\n"), "loading", r'(?s)"syntax", line 1.*SyntaxError'),
    "no class": (case("mixer = 1\n"), "loading", "must define `class Mixer"),
    "misspelt option": (case(example("sliding_window"), {"windw": 3}), "loading", "'windw'"),
    "missing option": (case(mixer("return h", "config.depth")), "loading", "no 'depth'"),
    "complex parameter": (
        case(mixer("return h", "self.z = nn.Parameter(torch.ones(2, dtype=torch.cfloat))")),
        "loading",
        "must be float32",
    ),
    "no bf16": (
        case(mixer("return h.lerp(torch.zeros(D, device=x.device), 0.5)"), precision="bf16"),
        "bf16",
        "dtype",
    ),
}

WARNED = {
    "no bf16 in float32": ((FAULTY["no bf16"][0][0], "float32"), "bf16"),
    "by length": (case(mixer("return h / L")), "forward"),
    "straight through": (
        case(mixer("return h + (h.sign() - h).detach()", "self.exact_gradients = False")),
        "gradients",
    ),
}


@pytest.fixture(scope="module")
def check(bin_dir, device):
    return functools.partial(run_check, bin_dir, device)


@pytest.fixture(scope="module")
def reports(check):
    """All in one process, since most of a small check's time goes to importing PyTorch."""
    others = {name: entry[0] for name, entry in (FAULTY | WARNED).items()}
    return by_name(check(others | HONEST))


@pytest.mark.parametrize("name", HONEST)
def test_an_honest_mixer_passes(reports, name):
    others = [found for found in reports[name]["checks"] if found["status"] != "passed"]
    # In bf16 a hard choice may really fall otherwise, which is worth the warning.
    allowed = {("bf16", "warning")} if name in ("top k", "experts") else set()
    assert {(found["check"], found["status"]) for found in others} <= allowed, others
    assert reports[name]["passed"]


@pytest.mark.parametrize("name", FAULTY)
def test_a_fault_is_named(reports, name):
    _, check, pattern = FAULTY[name]
    failed = with_status(reports[name], "failed")
    assert not reports[name]["passed"]
    assert re.search(pattern, failed.get(check, "")), failed


@pytest.mark.parametrize("name", WARNED)
def test_what_a_run_can_bear_is_a_warning(reports, name):
    assert reports[name]["passed"], reports[name]
    assert WARNED[name][1] in with_status(reports[name], "warning")


def test_a_leak_between_sequences_is_not_taken_for_one_from_the_future(reports):
    assert with_status(reports["batch mean"], "failed").keys() == {"batch"}


def test_parameters_are_counted_at_full_width_and_for_all_layers(reports):
    for name in ("standard", "qk_norm", "wide"):
        assert reports[name]["mixer_parameters"] == reports[name]["standard_parameters"]
    assert reports["window"]["parameters"] == 3 * (4 * 16 * 16 + 3 * 16)
    assert reports["dropout"]["mixer_parameters"] == 16 * 16 + 16
    assert (reports["standard"]["has_map"], reports["window"]["has_map"]) == (True, False)


def test_built_in_variants_pass_without_python(check):
    cases = {name: (SHAPE | {"layer_mixers": [name]}, "bf16") for name in VARIANTS}
    found = by_name(check(cases, WITH_PYTHON | {"ABLATE_PYTHON": "/nowhere"}))
    assert found.keys() == cases.keys()
    for report in found.values():
        assert len(with_status(report, "passed")) == 8, report
        assert report["parameters"] == 0


def test_a_missing_python_is_no_verdict(check):
    result = check({"a": HONEST["window"]}, WITH_PYTHON | {"ABLATE_PYTHON": "/nowhere"})
    assert (result.returncode, result.stdout) == (1, "")
    assert "/nowhere, from ABLATE_PYTHON, is missing" in result.stderr


def test_another_pytorch_is_refused_before_it_is_loaded(check, tmp_path):
    venv.create(tmp_path, symlinks=True)
    environment = WITH_PYTHON | {"ABLATE_PYTHON": str(tmp_path)}
    assert "has no PyTorch" in check({"a": HONEST["window"]}, environment).stderr
    package = next(tmp_path.glob("lib/python*/site-packages")) / "torch"
    package.mkdir()
    (package / "__init__.py").touch()
    (package / "version.py").write_text("__version__ = '2.4.1+cpu'\ncuda = None\n")
    result = check({"a": HONEST["window"]}, environment)
    assert result.returncode == 1
    assert "PyTorch 2.4.1 without CUDA, which does not match the engine's" in result.stderr
