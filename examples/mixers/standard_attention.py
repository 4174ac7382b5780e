"""The built-in `standard` in PyTorch: a file to copy and change. See docs/own-variant.md.

Its tensors have the built-in's names, so one seed gives both the same start and the same losses.
"""

import torch
import torch.nn.functional as F
from ablate_mixer import Config, rotary
from torch import nn


class Mixer(nn.Module):
    def __init__(self, config: Config) -> None:
        super().__init__()
        self.head_dim = config.head_dim
        width = config.heads * config.head_dim
        kv_width = config.kv_heads * config.head_dim
        self.q_proj = nn.Linear(config.hidden, width, bias=config.model_qkv_bias)
        self.k_proj = nn.Linear(config.hidden, kv_width, bias=config.model_qkv_bias)
        self.v_proj = nn.Linear(config.hidden, kv_width, bias=config.model_qkv_bias)
        self.o_proj = nn.Linear(width, config.hidden, bias=False)
        self.q_norm, self.k_norm = (
            nn.RMSNorm(config.head_dim, config.norm_epsilon) if config.qk_norm else nn.Identity()
            for _ in range(2)
        )

    def split(self, x: torch.Tensor) -> torch.Tensor:
        """[B, L, H * dh] to [B, H, L, dh]."""
        return torch.unflatten(x, 2, (-1, self.head_dim)).transpose(1, 2)

    def queries_and_keys(self, x: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        q = self.q_norm(self.split(self.q_proj(x)))
        k = self.k_norm(self.split(self.k_proj(x)))
        return rotary(q), rotary(k)

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        q, k = self.queries_and_keys(x)
        v = self.split(self.v_proj(x))
        mixed = F.scaled_dot_product_attention(q, k, v, is_causal=True, enable_gqa=True)
        out: torch.Tensor = self.o_proj(mixed.transpose(1, 2).flatten(2))
        return out

    def attention_map(self, x: torch.Tensor) -> torch.Tensor:
        """Optional, for the indicators: each head's weights, [B, H, L, L]."""
        q, k = self.queries_and_keys(x)
        scores = q @ k.repeat_interleave(q.shape[1] // k.shape[1], 1).mT * self.head_dim**-0.5
        future = torch.ones_like(scores[0, 0], dtype=torch.bool).triu(1)
        weights: torch.Tensor = scores.masked_fill(future, -torch.inf).softmax(-1)
        return weights
