"""A peer that computed something else would make the benchmark's ratios meaningless."""

import sys
from pathlib import Path

import pytest
import torch

from peers import mixers, recurrent
from peers.decoder import Decoder, GatedBlock
from shapes import Shape, layer_mixers

sys.path.append(str(Path(__file__).parent.parent / "engine"))
from dense_reference import VARIANTS, model_config, write_random_model  # noqa: E402

SHAPE = Shape(hidden=16, ffn=24, layers=4, heads=2, kv_heads=2, vocabulary=50, batch=3, context=20)


def counterparts(peer):
    """Each parameter of the peer, with the names of the reference's tensors that it stacks."""
    pairs = {peer.embedding.weight: ["model.embed_tokens.weight"]}
    pairs[peer.loss.norm.weight] = ["model.norm.weight"]
    for number, block in enumerate(peer.blocks):
        layer = f"model.layers.{number // 2}."
        norm, part = ("post_attention", "mlp") if number % 2 else ("input", "self_attn")
        for name, parameter in block.named_parameters():
            own = name.removeprefix("mixer.")
            module, _, kind = own.partition(".")
            if own != name and not module.startswith("qkv"):
                pairs[parameter] = [f"{layer}{part}.{own}"]
            elif module == "norm":
                pairs[parameter] = [f"{layer}{norm}_layernorm.weight"]
            else:
                stacked = module.split("_") if isinstance(block, GatedBlock) else module
                stacked = "o" if module == "out" else stacked
                pairs[parameter] = [f"{layer}{part}.{each}_proj.{kind}" for each in stacked]
    return pairs


@pytest.mark.parametrize(
    ("variant", "placement", "qk_scale"),
    [(variant, placement, 1) for variant in VARIANTS for placement in ("uniform", "even")]
    + [("nonapprox", "uniform", 40)],
)
def test_peer_has_the_loss_and_gradients_of_the_reference(
    variant, placement, qk_scale, tmp_path, monkeypatch
):
    monkeypatch.setattr(mixers, "TILE_ROWS", 8)
    monkeypatch.setattr(mixers, "SCAN_CHUNK", 6)
    monkeypatch.setattr(mixers, "WINDOW", 7)
    monkeypatch.setattr(mixers, "WINDOW_BLOCK", 4)
    monkeypatch.setattr(recurrent, "CHUNK", 6)
    monkeypatch.setattr(torch.compiler, "is_compiling", lambda: placement == "even")
    layers = layer_mixers(variant, placement, SHAPE.layers)
    config = model_config(layers, options={"window": 7})
    reference = write_random_model(tmp_path / "model", config, seed=1, qk_scale=qk_scale)
    peer = Decoder(SHAPE, layers, config["rope_theta"]).double()
    pairs = counterparts(peer)
    assert sorted(sum(pairs.values(), [])) == sorted(reference.parameters())
    with torch.no_grad():
        for parameter, names in pairs.items():
            parameter.copy_(torch.cat([reference.tensors[name] for name in names]))
        for name in {"model.fixed_embeddings", "model.fixed_tokens"} & set(reference.tensors):
            peer.fixed.copy_(reference.tensors[name])

    size = (SHAPE.batch, SHAPE.context + 1)
    windows = torch.randint(SHAPE.vocabulary, size, generator=torch.Generator().manual_seed(0))
    expected = -torch.cat([reference.log_probabilities(ids) for ids in windows]).mean()
    loss = peer(windows)
    (expected + loss).backward()

    assert loss.item() == pytest.approx(expected.item(), abs=1e-6)
    for parameter, names in pairs.items():
        gradient = torch.cat([reference.tensors[name].grad for name in names])
        torch.testing.assert_close(parameter.grad, gradient, rtol=1e-4, atol=1e-6)
