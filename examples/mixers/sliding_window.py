"""Attention in which a position sees the last `window` positions, itself included."""

import torch
import torch.nn.functional as F
from ablate_mixer import Config, rotary
from torch import nn


class Mixer(nn.Module):
    def __init__(self, config: Config) -> None:
        super().__init__()
        self.window = getattr(config, "window", 16)
        if not isinstance(self.window, int) or self.window < 1:
            raise ValueError(f"window must be a whole number from 1, not {self.window!r}")
        self.head_dim = config.head_dim
        width = config.heads * config.head_dim
        kv_width = config.kv_heads * config.head_dim
        self.q_proj = nn.Linear(config.hidden, width, bias=not config.qk_norm)
        self.k_proj = nn.Linear(config.hidden, kv_width, bias=not config.qk_norm)
        self.v_proj = nn.Linear(config.hidden, kv_width, bias=not config.qk_norm)
        self.o_proj = nn.Linear(width, config.hidden, bias=False)
        self.q_norm, self.k_norm = (
            nn.RMSNorm(config.head_dim, config.norm_epsilon) if config.qk_norm else nn.Identity()
            for _ in range(2)
        )

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        q, k, v = (
            project(x).unflatten(2, (-1, self.head_dim)).transpose(1, 2)  # [B, H, L, dh]
            for project in (self.q_proj, self.k_proj, self.v_proj)
        )
        q, k = rotary(self.q_norm(q)), rotary(self.k_norm(k))
        positions = torch.arange(x.shape[1], device=x.device)
        distance = positions[:, None] - positions
        visible = (distance >= 0) & (distance < self.window)
        mixed = F.scaled_dot_product_attention(q, k, v, attn_mask=visible, enable_gqa=True)
        out: torch.Tensor = self.o_proj(mixed.transpose(1, 2).flatten(2))
        return out
