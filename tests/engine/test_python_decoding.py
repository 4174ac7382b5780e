"""What the check makes of a Python variant's `decode_step`, and of the size of its cache."""

import re
import textwrap

import pytest

from python_mixers import (
    SHAPE,
    by_name,
    cached_attention,
    case,
    example,
    mixer,
    run_check,
    with_status,
)

D, L = SHAPE["hidden"], SHAPE["context"]
LONG = 1100  # Costs at this length come from shapes without values.
ATTENTION = cached_attention()
DELTA = example("deltanet_variation")
# Two heads with K = 4 and V = 8, and three positions of the convolution's 32 channels, in float32.
DELTA_BYTES = 4 * (2 * 4 * 8 + 3 * 32)


def stepping(step, forward="return h.cumsum(1)"):
    body = textwrap.indent(textwrap.dedent(step).strip("\n"), " " * 8)
    method = "    def decode_step(self, x, cache):\n        h = self.inner(x)\n"
    return f"{mixer(forward)}\n{method}{body}\n"


def summing(load='cache.get("sum", 0)', store='cache["sum"] = out[:, -1:]'):
    return stepping(f"out = {load} + h.cumsum(1)\n{store}\nreturn out")


def changed(source, old, new):
    assert old in source
    return source.replace(old, new)


RIGHT = {
    "attention": (case(ATTENTION, layers=2, kv_heads=1), 2 * 2 * L * D),
    "attention without values": (case(ATTENTION, context=LONG), 2 * 2 * LONG * D),
    "the delta rule": (case(DELTA, precision="bf16"), DELTA_BYTES),
    "a context of one": (case(DELTA, context=1), DELTA_BYTES),
    "no state": (case(stepping("return h", "return h")), 0),
    "embeddings, and a state that changes in place": (
        case(
            stepping(
                """
                h = (h * ablate_mixer.embeddings()).float()
                if cache.length:
                    return cache["sum"].add_(h)
                cache["sum"] = h.sum(1, keepdim=True)
                return h.cumsum(1)
                """,
                "return (h * ablate_mixer.embeddings()).cumsum(1)",
            )
        ),
        4 * D,
    ),
    "rounding inside": (
        case(
            stepping(
                'return cache.append("h", h.bfloat16()).float().cumsum(1)[:, cache.length :]',
                "return h.bfloat16().float().cumsum(1)",
            )
        ),
        2 * L * D,
    ),
}
WRONG = {
    "positions that start again": (
        case(changed(ATTENTION, ", start=cache.length", "")),
        r"position 1, .* from the full pass's.* positions count on",
    ),
    "a mask for one query": (case(changed(ATTENTION, "cache.length == 0", "True")), "position 1,"),
    "no mask for the prompt": (
        case(changed(ATTENTION, "cache.length == 0", "False")),
        "position 0, .* in a first step of length 32",
    ),
    "a convolution without its past": (
        case(changed(DELTA, "weight, cache=cache", "weight")),
        "position 1,",
    ),
    "a cache that forgets late": (
        case(
            stepping(
                """
                cache["h"] = cache.append("h", h)[:, -280:] if cache.length else h
                return cache["h"].cumsum(1)[:, -x.shape[1] :]
                """
            ),
            context=300,
        ),
        "position 292,",
    ),
    "state in the mixer": (
        case(summing("(self.sum if cache.length else 0)", "self.sum = out[:, -1:]")),
        "keep all state in the cache",
    ),
    "sequences in another order": (
        case(
            summing(
                '(cache["sum"].flip(0) if cache.length else 0)',
                'cache["sum"] = out[:, -1:].flip(0)',
            )
        ),
        "copied in another order",
    ),
    "sequences in another dimension": (
        case(summing("0", 'cache["sum"] = out[None, :, -1]')),
        r"cache\['sum'\] is \[1, 2, 16\].* first dimension",
    ),
    "a number in the cache": (case(summing("0", 'cache["n"] = 1')), "cache.length is the number"),
    "an attribute of the cache": (case(summing("0", "cache.sum = out")), "cache.sum = out"),
    "a state in the result": (case(stepping("return h, cache")), "decode_step must return"),
    "not finite": (case(stepping("return h * torch.nan")), "position 0, .* not finite"),
}
OTHERS = {
    "no step": case(
        mixer("return h") + "\n    def step(self, x, state):\n        raise ValueError\n"
    ),
    "not in bf16": case(
        summing(store='cache["sum"] = out[:, -1:]\nassert x.dtype == torch.float32'),
        precision="bf16",
    ),
    "values at a length that has none": case(
        summing(store='cache["sum"] = out[:, -1:]\nout.sum().item()'), context=LONG
    ),
}


@pytest.fixture(scope="module")
def reports(bin_dir, device):
    cases = {name: model for name, (model, _) in (RIGHT | WRONG).items()}
    return by_name(run_check(bin_dir, device, cases | OTHERS))


@pytest.mark.parametrize("name", RIGHT)
def test_a_right_step_passes_and_its_cache_is_measured(reports, name):
    assert with_status(reports[name], "failed") == {}
    assert "decoding" in with_status(reports[name], "passed")
    assert reports[name].get("cache_bytes") == RIGHT[name][1], reports[name]


@pytest.mark.parametrize("name", WRONG)
def test_a_wrong_step_is_named(reports, name):
    failed = with_status(reports[name], "failed")
    assert failed.keys() == {"decoding"} and not reports[name]["passed"]
    assert re.search(WRONG[name][1], failed["decoding"]), failed


def test_a_method_called_step_is_the_variants_own(reports):
    assert reports["no step"]["passed"] and "cache_bytes" not in reports["no step"]
    assert "decoding" not in [found["check"] for found in reports["no step"]["checks"]]


def test_a_step_is_tried_in_bf16(reports):
    assert with_status(reports["not in bf16"], "failed").keys() == {"bf16"}


def test_a_cache_without_a_size_passes_and_says_why(reports):
    report = reports["values at a length that has none"]
    assert report["passed"] and "cache_bytes" not in report
    assert "item()" in report["cache_bytes_fault"]
