"""Gated DeltaNet whose write strength reaches `max_strength`: a file to copy and change.

Above 1, a write can flip what the state holds for its key. At 1 this is `gated_deltanet`.
"""

import math

import torch
import torch.nn.functional as F
from ablate_mixer import Cache, Config, recurrence, short_convolution
from torch import nn


class Mixer(nn.Module):
    def __init__(self, config: Config) -> None:
        super().__init__()
        self.max_strength = getattr(config, "max_strength", 2)
        self.heads = heads = config.heads
        keys, values = heads * (config.head_dim // 2), heads * config.head_dim
        self.widths = [keys, keys, values]
        self.q_proj, self.k_proj, self.v_proj, self.g_proj, self.a_proj, self.b_proj = (
            nn.Linear(config.hidden, n, bias=False) for n in (*self.widths, values, heads, heads)
        )
        channels = sum(self.widths)
        self.conv1d = nn.Conv1d(channels, channels, 4, groups=channels, bias=False)
        self.A_log = nn.Parameter(torch.empty(heads).uniform_(0.01, 16).log())
        steps = torch.empty(heads).uniform_(math.log(0.001), math.log(0.1)).exp()
        self.dt_bias = nn.Parameter(steps.expm1().log())
        self.o_norm = nn.RMSNorm(config.head_dim, 1e-5)
        self.o_proj = nn.Linear(values, config.hidden, bias=False)

    def forward(self, x: torch.Tensor, cache: Cache | None = None) -> torch.Tensor:
        qkv = torch.cat([self.q_proj(x), self.k_proj(x), self.v_proj(x)], 2)
        qkv = short_convolution(qkv, self.conv1d.weight, cache=cache)
        q, k, v = (part.unflatten(2, (self.heads, -1)) for part in qkv.split(self.widths, 2))
        q, k = (each * (each.square().sum(3, keepdim=True) + 1e-6).rsqrt() for each in (q, k))
        log_decay = -self.A_log.exp() * F.softplus(self.a_proj(x) + self.dt_bias)
        strength = self.max_strength * self.b_proj(x).float().sigmoid()
        q = q / math.sqrt(q.shape[3])
        heads = recurrence(q, k, v, log_decay, strength, delta_rule=True, cache=cache)
        gated = self.o_norm(heads.float()).flatten(2) * F.silu(self.g_proj(x))
        out: torch.Tensor = self.o_proj(gated)
        return out

    decode_step = forward
