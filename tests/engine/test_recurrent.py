"""The recurrent mixers at extreme decays, beside transformers' layers, and as they start."""

import json
import math
import random

import pytest
import torch
from safetensors.torch import load_file, save_file
from torch.utils.flop_counter import FlopCounterMode

from dense_recurrent import RECURRENT
from dense_reference import DenseModel, model_config, write_random_model
from test_variants import assert_matches, dense_score, random_sequences

MIXER = "model.layers.0.self_attn."


@pytest.mark.parametrize("variant", RECURRENT)
def test_decays_from_none_to_total(score, tmp_path, kernels, variant):
    config = model_config([variant], heads=4, kv_heads=4, context=333)
    write_random_model(tmp_path / "model", config, seed=0)
    file = tmp_path / "model/model.safetensors"
    tensors = {name: tensor.clone() for name, tensor in load_file(file).items()}
    if variant == "gla":
        tensors[MIXER + "gk_proj.1.bias"].view(-1, 4)[:] = torch.tensor([40, -1e6, -200, 0])
        tensors[MIXER + "gk_proj.1.weight"][3::4] *= 1000
    else:
        tensors[MIXER + "A_log"].view(-1, 4)[:] = torch.tensor([-20, 20, 3, 8])
        # Its heads' last rows give the step, so the last head mostly keeps all or forgets all.
        tensors[MIXER + ("in_proj.weight" if variant == "mamba2" else "a_proj.weight")][-1] *= 30
    save_file(tensors, file)
    sequences = random_sequences(random.Random(0), config, [333, 65])
    got = score(tmp_path / "model", sequences, "--kernels", kernels)
    assert_matches(got, dense_score(DenseModel(config, tensors), sequences))


def transformers_layer(variant):
    """For a width of 32 in two heads, with the variant's default options."""
    from transformers.models.mamba2 import modeling_mamba2 as mamba
    from transformers.models.olmo_hybrid import modeling_olmo_hybrid as olmo

    if variant == "mamba2":
        sizes = {"num_heads": 4, "head_dim": 16, "state_size": 16, "n_groups": 1, "chunk_size": 16}
        return mamba.Mamba2Mixer(mamba.Mamba2Config(hidden_size=32, **sizes), 0)
    config = olmo.OlmoHybridConfig(
        hidden_size=32,
        num_attention_heads=2,
        linear_num_key_heads=2,
        linear_num_value_heads=2,
        linear_key_head_dim=8,
        linear_value_head_dim=16,
        linear_allow_neg_eigval=False,
    )
    return olmo.OlmoHybridGatedDeltaNet(config, 0)


@pytest.mark.parametrize("variant", ["gated_deltanet", "mamba2"])
def test_it_is_transformers_layer(score, tmp_path, kernels, variant, monkeypatch):
    layer = transformers_layer(variant)

    def mix(x, tensors, _):
        in_float32 = {name: tensor.float() for name, tensor in tensors.items()}
        out = torch.func.functional_call(layer, in_float32, x[None].float(), strict=True)
        return out[0].double()

    monkeypatch.setitem(RECURRENT, variant, mix)
    config = model_config([variant], head_dim=16, context=150)
    model = write_random_model(tmp_path / "model", config, seed=0)
    sequences = random_sequences(random.Random(0), config, [150, 37])
    got = score(tmp_path / "model", sequences, "--kernels", kernels)
    assert_matches(got, dense_score(model, sequences), score_error=1e-5, gradient_error=1e-5)


@pytest.mark.parametrize(("variant", "least_rate"), [("gated_deltanet", 0.01), ("mamba2", 1)])
def test_initial_values_and_what_decays(new_run, variant, least_rate):
    def weights(**recipe):
        run = new_run(variant, steps=1, warmup=1, lr=1e-12, **recipe)
        run.spec["run"]["model"] |= {"hidden": 128, "heads": 64, "kv_heads": 64}
        stored = run.succeed().weights
        return {name.removeprefix(MIXER): stored[name] for name in stored if MIXER in name}

    def assert_uniform(values, low, high):
        shares = ((values.flatten() - low) / (high - low)).sort().values
        assert 0 < shares[0] < shares[-1] < 1
        assert (shares - torch.linspace(0, 1, len(shares))).abs().max() < 2 / len(shares) ** 0.5

    start = weights()
    assert_uniform(start["A_log"].exp(), least_rate, 16)
    assert_uniform(start["dt_bias"].exp().log1p().log(), math.log(0.001), math.log(0.1))
    assert_uniform(start["conv1d.weight"], -0.5, 0.5)
    if variant == "mamba2":
        assert start["D"].unique().tolist() == [1]
    for name, decayed in weights(weight_decay=5e11).items():
        expected = start[name] * (0.5 if decayed.dim() > 1 else 1)
        torch.testing.assert_close(decayed, expected, atol=1e-9, rtol=1e-5, msg=name)


@pytest.mark.parametrize(
    ("variant", "options"),
    [("gla", {}), ("mamba2", {"expand": 3, "state": 5}), ("gated_deltanet", {"value_dim": 6})],
)
def test_plan_counts_the_products_of_the_definition(lab, bin_dir, tmp_path, variant, options):
    if not (bin_dir / "ablate").exists():
        pytest.skip("this build has the engine alone")
    config = model_config([variant], options=options)
    model = write_random_model(tmp_path / "model", config, seed=0)
    with FlopCounterMode(display=False) as counter:
        model.logits(range(20))
    sweep = lab.sweep(
        variants=[variant],
        placements=["uniform"],
        **({"options": {variant: options}} if options else {}),
        baseline=False,
        model={"hidden": 16, "ffn": 24, "layers": 1, "heads": 2, "context": 20},
    )
    planned = json.loads(lab.ablate("plan", sweep, "--format", "json").stdout)[0]
    head = 2 * 20 * 16 * config["vocab_size"]
    assert planned["prefill_flops"] == counter.get_total_flops() - head
