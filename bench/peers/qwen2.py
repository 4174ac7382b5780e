"""transformers' Qwen2, the peer of the standard model."""

import torch
from transformers import Qwen2Config, Qwen2ForCausalLM

from peers.training import Trainer
from shapes import Shape


def qwen2_trainer(shape: Shape, compiled: bool) -> Trainer:
    config = Qwen2Config(
        vocab_size=shape.vocabulary,
        hidden_size=shape.hidden,
        intermediate_size=shape.ffn,
        num_hidden_layers=shape.layers,
        num_attention_heads=shape.heads,
        num_key_value_heads=shape.kv_heads,
        max_position_embeddings=shape.context,
        tie_word_embeddings=True,
        use_cache=False,
    )
    model = Qwen2ForCausalLM(config).train()
    torch.compiler.reset()  # Or earlier shapes would count against the limit on recompiling.
    forward = torch.compile(model, dynamic=False) if compiled else model
    # Compiled, transformers would build a dense mask, and attention would skip no masked tile.
    causal = {"full_attention": None}
    return Trainer(model, lambda ids: forward(ids, attention_mask=causal, labels=ids).loss)
