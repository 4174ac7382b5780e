"""What the check counts as a Python variant's FLOPs, and the model's keys that it must follow."""

import pytest

from python_mixers import SHAPE, by_name, case, example, mixer, run_check, with_status

D, L = SHAPE["hidden"], SHAPE["context"]
INNER = 2 * L * D * D  # Of the Linear that every `mixer` has.
LONG = 1100  # A pass of this length runs on shapes without values.
ROUTED = mixer(
    """
    chosen = x[..., 0] > -100
    return h.index_put((chosen,), self.inner(h[chosen]))
    """
)
OWN_ROTARY = mixer("return h * (torch.arange(L)[:, None] / self.config.rope_theta**0.1).cos()")


def with_method(body):
    return mixer("return h") + f"\n    def flops(self, length):\n        return {body}\n"


COUNTS = {
    "causal attention is half a map": (
        case(example("standard_attention"), kv_heads=1),
        4 * L * D * (D + D // 2) + 2 * L * L * D,
    ),
    "so it is without values": (
        case(example("standard_attention"), context=LONG),
        8 * LONG * D * D + 2 * LONG * LONG * D,
    ),
    "a tensor may be made without a device": (
        case(mixer("return h / torch.arange(1, L + 1)[:, None]"), context=LONG),
        2 * LONG * D * D,
    ),
    "autocast may be given the device of x": (
        case(
            mixer(
                """
                with torch.autocast(device_type=x.device.type, enabled=False):
                    assert not torch.is_autocast_enabled(x.device.type)
                    return self.inner(h.float())
                """
            ),
            context=LONG,
        ),
        2 * 2 * LONG * D * D,
    ),
    "a recurrence and a convolution cost their definitions": (
        case(example("deltanet_variation"), context=LONG),
        2 * LONG * ((4 * D + 2 * 2) * D + 4 * 2 * D + 3 * 4 * D),
    ),
    "a mask saves nothing": (case(example("sliding_window")), 8 * L * D * D + 4 * L * L * D),
    "each layer is counted": (
        case(mixer("return self.inner(h) if self.config.layer else h"), layers=3),
        5 * INNER,
    ),
    "embeddings and convolutions": (
        case(
            mixer(
                "return h + self.conv(F.pad(ablate_mixer.embeddings().mT, (2, 0))).mT",
                "self.conv = nn.Conv1d(D, D, 3, groups=D)",
            )
        ),
        INNER + 2 * L * D * 3,
    ),
    "what depends on values": (case(ROUTED), 2 * INNER),
    "its own count": (case(with_method("7 * length"), layers=2), 14 * L),
}
UNCOUNTED = {
    "values at a length that has none": (case(ROUTED, context=LONG), "nonzero"),
    "a count that is none": (case(with_method("float('nan')")), "must return a finite number"),
}
IGNORED = {
    "own rotary": (case(OWN_ROTARY, positions="none"), "config.model_positions"),
    "biases by qk_norm": (case(example("sliding_window"), qkv_bias=False), "config.model_qkv_bias"),
}
FOLLOWED = {
    "own rotary where it belongs": case(OWN_ROTARY),
    "the library's rotary": case(example("sliding_window"), positions="none"),
    "a default under a key's name": case(
        mixer("return h", "assert getattr(config, 'qkv_bias', 5) == config.positions"),
        {"positions": 5},
    ),
}


@pytest.fixture(scope="module")
def reports(bin_dir, device):
    cases = {name: model for name, (model, _) in (COUNTS | UNCOUNTED | IGNORED).items()}
    return by_name(run_check(bin_dir, device, cases | FOLLOWED))


@pytest.mark.parametrize("name", COUNTS)
def test_it_counts_the_matrix_products(reports, name):
    assert reports[name].get("flops") == COUNTS[name][1], reports[name]


@pytest.mark.parametrize("name", UNCOUNTED)
def test_a_variant_without_a_count_passes_and_says_why(reports, name):
    assert reports[name]["passed"] and "flops" not in reports[name]
    assert UNCOUNTED[name][1] in reports[name]["flops_fault"]


@pytest.mark.parametrize("name", IGNORED)
def test_a_variant_that_would_pass_over_a_key_fails(reports, name):
    assert IGNORED[name][1] in with_status(reports[name], "failed")["loading"]


@pytest.mark.parametrize("name", FOLLOWED)
def test_others_pass(reports, name):
    assert with_status(reports[name], "failed") == {}
