"""Every variant against the dense reference: log-probabilities and all gradients."""

import json
import random
from pathlib import Path

import pytest
import torch
from safetensors.torch import load_file, save_file

from dense_reference import VARIANTS, DenseModel, model_config, write_random_model


def assert_matches(got, expected, score_error=1e-4, gradient_error=1e-3):
    for row, expected_row in zip(got[0], expected[0], strict=True):
        torch.testing.assert_close(row, expected_row, atol=score_error, rtol=0)
    assert got[1].keys() == expected[1].keys()
    for name, gradient in expected[1].items():
        bound = gradient_error * gradient.abs().max() + 1e-6
        assert (got[1][name] - gradient).abs().max() <= bound, name


def dense_score(model, sequences, skip=False):
    rows = [model.log_probabilities(ids, skip) for ids in sequences]
    parameters = model.parameters()
    gradients = torch.autograd.grad(
        -torch.cat(rows).mean(), list(parameters.values()), materialize_grads=True
    )
    return [row.detach() for row in rows], dict(zip(parameters, gradients, strict=True))


def random_sequences(rng, config, lengths):
    return [rng.choices(range(config["vocab_size"]), k=length + 1) for length in lengths]


def random_options(rng, variant):
    most = {
        "sliding_window": {"window": 70},
        "mamba2": {"expand": 3, "state": 40},
        "gated_deltanet": {"key_dim": 40, "value_dim": 40},
    }
    return {name: rng.randint(1, size) for name, size in most.get(variant, {}).items()}


def test_every_variant_has_a_reference():
    sources = (Path(__file__).parents[2] / "worker/engine/mixers").glob("*.cc")
    assert {source.stem for source in sources} == set(VARIANTS)


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("variant", VARIANTS)
def test_random_shapes(score, tmp_path, kernels, variant, seed):
    rng = random.Random(f"{variant} {seed}")
    kv_heads = rng.randint(1, 3)
    context = rng.randint(*[(2, 40), (41, 190), (193, 420)][seed])
    config = model_config(
        rng.sample([variant, "standard", rng.choice([variant, "standard"])], 3),
        heads=kv_heads * rng.randint(1, 3),
        kv_heads=kv_heads,
        head_dim=rng.choice([4, 6, 10, 16, 34, 64, 72]),
        ffn=rng.randint(1, 300),
        vocabulary=rng.randint(2, 700),
        context=context,
        qk_norm=seed == 1,
        tied=rng.random() < 0.5,
        options=random_options(rng, variant) if seed > 0 else None,
    )
    model = write_random_model(tmp_path / "model", config, seed)
    sequences = random_sequences(rng, config, [context] * 3 + [rng.randint(1, context), 1])
    got = score(tmp_path / "model", sequences, "--kernels", kernels)
    assert_matches(got, dense_score(model, sequences))


@pytest.mark.parametrize("seed", range(4))
def test_all_variants_in_one_model_with_any_positions_and_biases(score, tmp_path, kernels, seed):
    rng = random.Random(seed)
    mixers = rng.sample([*VARIANTS, "rnd_emb_qk", "fixed_seq_qk"], len(VARIANTS) + 2)
    config = model_config(mixers, heads=4, context=70, qk_norm=seed % 2 == 1)
    config |= {"attention_bias": config["qk_norm"], "positions": ["none", "rotary"][seed // 2]}
    model = write_random_model(tmp_path / "model", config, seed)
    sequences = random_sequences(rng, config, [70, 70, 70, 9])
    for skip in (False, True):
        got = score(tmp_path / "model", sequences, "--kernels", kernels, *["--skip"] * skip)
        assert_matches(got, dense_score(model, sequences, skip))


@pytest.mark.parametrize("variant", ["mlp", "fixed_seq_qk"])
def test_skip_leaves_variant_layers_out(score, tmp_path, variant):
    config = model_config([variant, "standard", variant])
    model = write_random_model(tmp_path / "model", config, seed=0)
    sequences = random_sequences(random.Random(0), config, [20, 20])
    assert_matches(
        score(tmp_path / "model", sequences, "--skip"), dense_score(model, sequences, skip=True)
    )


@pytest.mark.parametrize("variant", ["standard", "approx", "nonapprox", "rnd_emb_qk"])
def test_scores_in_the_thousands_over_a_long_context(score, tmp_path, kernels, variant):
    config = model_config([variant], context=1100)
    model = write_random_model(tmp_path / "model", config, seed=0, qk_scale=30)
    sequences = random_sequences(random.Random(0), config, [1100, 1100])
    # Float32 rounds such a score by 1e-4, and with it each weight.
    got = score(tmp_path / "model", sequences, "--kernels", kernels)
    assert_matches(got, dense_score(model, sequences), score_error=3e-3, gradient_error=1e-2)


def with_keys_near_queries(folder, config):
    """Rewrites Gated DeltaNet's first layer so that q · k stays away from 0.

    With little in its state, a head gives about (q · k) v, and its norm turns that into a jump from
    -v to v. Near that jump even the float64 form moves by 0.2 once its projections are rounded.
    """
    file, prefix = folder / "model.safetensors", "model.layers.0.self_attn."
    tensors = {name: tensor.clone() for name, tensor in load_file(file).items()}
    q, k, taps = (tensors[f"{prefix}{name}.weight"] for name in ("q_proj", "k_proj", "conv1d"))
    k.mul_(0.5).add_(q)
    taps[len(q) : 2 * len(q)] = taps[: len(q)]
    save_file(tensors, file)
    return DenseModel(config, tensors)


@pytest.mark.parametrize("head_dim", [20, 128])
@pytest.mark.parametrize("variant", VARIANTS)
def test_bf16_stays_close(score, tmp_path, bf16_kernels, variant, head_dim):
    config = model_config(
        [variant, "standard"],
        heads=4,
        head_dim=head_dim,
        ffn=100,
        vocabulary=333,
        context=211,
        qk_norm=head_dim == 128,
        options={"window": 50} if variant == "sliding_window" else None,
    )
    model = write_random_model(tmp_path / "model", config, seed=0)
    if variant == "gated_deltanet":
        model = with_keys_near_queries(tmp_path / "model", config)
    sequences = random_sequences(random.Random(0), config, [211] * 3 + [64])
    rows, gradients = score(
        tmp_path / "model", sequences, "--precision", "bf16", "--kernels", bf16_kernels
    )
    expected_rows, expected_gradients = dense_score(model, sequences)
    errors = (torch.cat(rows) - torch.cat(expected_rows)).abs()
    assert 1e-4 < errors.mean() < 0.02
    assert errors.max() < 0.15
    for name, gradient in expected_gradients.items():
        assert (gradients[name] - gradient).norm() <= 0.05 * gradient.norm() + 1e-4, name


def test_a_vocabulary_past_16_bits_in_several_blocks(score, tmp_path, kernels):
    config = model_config(["standard"], vocabulary=70001, context=300)
    model = write_random_model(tmp_path / "model", config, seed=0)
    sequences = [[65536, 70000, *random_sequences(random.Random(0), config, [298])[0]]]
    assert_matches(
        score(tmp_path / "model", sequences, "--kernels", kernels), dense_score(model, sequences)
    )


def test_reference_vectors(score, test_data, kernels):
    folders = sorted((test_data / "vectors").iterdir())
    assert folders
    for folder in folders:
        sequences = [
            json.loads(line) for line in (folder / "tokens.jsonl").read_text().splitlines()
        ]
        expected = json.loads((folder / "expected.json").read_text())
        rows = torch.tensor(expected["logprobs"], dtype=torch.float64)
        gradients = load_file(folder / "gradients.safetensors")
        assert_matches(score(folder, sequences, "--kernels", kernels), (rows, gradients))
        skipped, _ = score(folder, sequences, "--kernels", kernels, "--skip")
        torch.testing.assert_close(
            torch.stack(skipped).tolist(), expected["logprobs_skip"], atol=1e-4, rtol=0
        )
