"""`recurrence` and `short_convolution` for Python variants: in plain PyTorch, and in the engine."""

import json
import random
import shutil
import sys

import pytest
import torch
from ablate_mixer import Cache, recurrence, rotary, short_convolution

from dense_recurrent import convolve, recur
from dense_reference import model_config, write_random_model
from python_mixers import by_name, case, example, mixer, run_check, with_status
from test_variants import assert_matches, random_sequences


def in_parts(function, lengths, *inputs):
    cache = Cache()
    parts = zip(*(x.split(lengths, 1) for x in inputs), strict=True)
    return torch.cat([function(*part, cache=cache) for part in parts], 1)


def assert_same_function(got, expected, inputs):
    weights = torch.randn_like(expected)
    torch.testing.assert_close(got, expected)
    torch.testing.assert_close(
        *(torch.autograd.grad(out, inputs, weights, retain_graph=True) for out in (got, expected))
    )


@pytest.mark.parametrize("seed", range(8))
def test_the_plain_recurrence_is_its_definition(seed):
    rng = random.Random(seed)
    torch.manual_seed(seed)
    delta_rule, by_row, key_heads = bool(seed & 1), seed & 2, 1 if seed & 4 else 3
    length, keys = rng.randint(34, 80), rng.randint(2, 5)
    q, k = torch.randn(2, 2, length, key_heads, keys).double() / keys
    v = torch.randn(2, length, 3, 4).double()
    log_decay = -torch.rand(2, length, 3, *[keys] * bool(by_row)).double()
    log_decay[:, rng.randrange(length), 0] = -1e30
    inputs = [x.requires_grad_() for x in (q, k, v, log_decay, torch.rand(2, length, 3).double())]

    def dense(q, k, v, log_decay, strength):
        log_decay, strength = log_decay.reshape(length, 3, -1), strength[..., None]
        if delta_rule:
            return recur(q, k, v, log_decay, strength)
        return recur(q, k, strength * v, log_decay)

    def ours(*parts, cache=None):
        return recurrence(*parts, delta_rule=delta_rule, cache=cache)

    expected = torch.stack([dense(*sequence) for sequence in zip(*inputs, strict=True)])
    assert_same_function(ours(*inputs), expected, inputs)
    assert_same_function(in_parts(ours, [length - 3, 1, 2], *inputs), expected, inputs)


def test_the_plain_convolution_is_its_definition():
    x, weight, bias = inputs = [
        torch.randn(shape, dtype=torch.float64, requires_grad=True)
        for shape in ((2, 9, 5), (5, 1, 4), (5,))
    ]

    def ours(part, cache=None):
        return short_convolution(part, weight, bias, cache=cache)

    tensors = {"conv1d.weight": weight, "conv1d.bias": bias}
    expected = torch.stack([convolve(sequence, tensors) for sequence in x])
    assert_same_function(ours(x), expected, inputs)
    assert_same_function(in_parts(ours, [1, 5, 1, 2], x), expected, inputs)


def test_rotary_positions_start_anywhere():
    x = torch.randn(2, 3, 9, 4)
    torch.testing.assert_close(rotary(x[:, :, 5:], start=5), rotary(x)[:, :, 5:])


@pytest.mark.parametrize(
    ("function", "shapes", "named"),
    [
        (recurrence, [(2, 5, 3, 4), (2, 5, 3, 6), (2, 5, 3, 4)], r"k \[2, 5, 3, 6\]"),
        (recurrence, [(2, 5, 2, 4), (2, 5, 2, 4), (2, 5, 4, 4)], "H or 1"),
        (recurrence, [(2, 5, 4)] * 3, r"v \[2, 5, 4\]"),
        (recurrence, [(2, 5, 3, 4)] * 3 + [(2, 3, 5)], r"log_decay \[2, 3, 5\]"),
        (recurrence, [(2, 5, 3, 4)] * 3 + [(2, 5, 3), (2, 5, 1)], r"strength \[2, 5, 1\]"),
        (short_convolution, [(2, 5, 6), (6, 6, 4)], r"weight \[6, 6, 4\]"),
        (short_convolution, [(2, 5, 6), (6, 1, 4), (5,)], r"bias \[5\]"),
    ],
)
def test_wrong_shapes_are_named(function, shapes, named):
    with pytest.raises(ValueError, match=named):
        function(*map(torch.zeros, shapes))


# The engine takes no float64, so the second result is plain PyTorch's.
EVERY_FORM = mixer(
    """
    if B == 2 and not compared:
        with torch.enable_grad():
            compare_all(x.device)
    return h
    """,
    top="""
    import itertools
    compared = []

    def compare(function, *inputs, **named):
        results = []
        for dtype in (torch.float32, torch.float64):
            leaves = [x.detach().to(dtype).requires_grad_() for x in inputs]
            out = function(*leaves, **named)
            assert ("Unchanged" in out.grad_fn.name()) == (dtype == torch.float32)
            out *= 2
            results.append([out, *torch.autograd.grad(out.sin().sum(), leaves)])
        torch.testing.assert_close(*results, atol=1e-3, rtol=1e-3, check_dtype=False)

    def compare_all(device):
        compared.append(True)
        if torch.is_autocast_enabled(device.type):
            return
        draw = lambda *shape: torch.rand(*shape, 2, device=device)[..., 0]  # With gaps.
        forms = itertools.product((False, True), (1, 3), range(3), ([], [5]))
        for rule, heads, given, rows in forms:
            q, k = (draw(2, 7, heads, 5) - 0.5 for _ in range(2))
            optional = [-draw(2, 7, 3, *rows), draw(2, 7, 3)][:given]
            compare(ablate_mixer.recurrence, q, k, draw(2, 7, 3, 6), *optional, delta_rule=rule)
        for taps in (1, 2, 9):
            compare(ablate_mixer.short_convolution, draw(2, 7, 5), draw(5, 1, taps), draw(5))
    """,
)


def test_the_engines_operations_take_every_form_that_the_plain_ones_do(bin_dir, device):
    (report,) = by_name(run_check(bin_dir, device, {"all": case(EVERY_FORM, context=2)})).values()
    assert with_status(report, "failed") == {}


def test_the_example_is_gated_deltanet(score, tmp_path, kernels, monkeypatch):
    monkeypatch.setenv("ABLATE_PYTHON", sys.prefix)
    config = model_config(["gated_deltanet"] * 2, head_dim=12, context=150)
    write_random_model(tmp_path / "built_in", config, seed=0)
    own = shutil.copytree(tmp_path / "built_in", tmp_path / "own")
    python = {"layer_mixers": ["python"] * 2, "python_parameters": 0}
    python["variant_options"] = {"max_strength": 1}
    (own / "config.json").write_text(json.dumps(config | python))
    (own / "mixer.py").write_text(example("deltanet_variation"))
    sequences = random_sequences(random.Random(0), config, [150, 150, 37, 1])
    got = score(own, sequences, "--kernels", kernels, "--allow-code")
    assert_matches(got, score(tmp_path / "built_in", sequences, "--kernels", kernels))
