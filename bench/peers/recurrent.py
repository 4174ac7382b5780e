"""GLA, Mamba-2 and Gated DeltaNet in chunks, as a competent PyTorch user would write them.

Inside, heads are [batch, heads, chunks, positions, channels].
"""

import math
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

CHUNK = 64
EPSILON = 1e-5


def in_chunks(x: Tensor, heads: int) -> Tensor:
    if padding := -x.shape[1] % CHUNK:
        x = F.pad(x, (0, 0, 0, padding))
    by_head = torch.unflatten(x, 2, (heads, -1)).transpose(1, 2).contiguous()
    return torch.unflatten(by_head, 2, (-1, CHUNK))


def by_position(x: Tensor, length: int) -> Tensor:
    """To [batch, length, heads, channels]."""
    return x.flatten(2, 3).transpose(1, 2)[:, :length]


def pair_decays(sums: Tensor) -> Tensor:
    """From the running sums [..., N, 1] of log decays, each row's decay since each column."""
    return (sums - sums.mT).clamp(max=0).exp().tril()


def first_states(k: Tensor, v: Tensor, sums: Tensor) -> Tensor:
    """The state before each chunk, from one more product over the chunks and without a loop."""
    totals = sums[..., -1:, :]
    additions = (k * (totals - sums).exp()).mT @ v
    decays = pair_decays(totals.cumsum(2).permute(0, 1, 4, 2, 3))
    if sums.shape[-1] == 1:
        states = (decays[:, :, 0] @ additions.flatten(3)).view_as(additions)
    else:
        states = (decays @ additions.transpose(2, 3)).transpose(2, 3)
    return F.pad(states[:, :, :-1], (0, 0, 0, 0, 1, 0))


@torch.library.custom_op("peers::carry", mutates_args=())
def carry(maps: Tensor, additions: Tensor) -> Tensor:
    """The state before each chunk, where a chunk multiplies it by a matrix and adds one.

    It is one operation to the compiler, which would take minutes over the unrolled loop.
    """
    states = additions.new_zeros(additions.shape)
    for n in range(states.shape[2] - 1):
        states[:, :, n + 1] = maps[:, :, n] @ states[:, :, n] + additions[:, :, n]
    return states


def keep_for_carry(ctx: Any, inputs: tuple[Tensor, Tensor], output: Tensor) -> None:
    ctx.save_for_backward(inputs[0], output)


def carry_back(ctx: Any, d_states: Tensor) -> tuple[Tensor, Tensor]:
    maps, states = ctx.saved_tensors
    d_additions = carry(maps.mT.flip(2), d_states.flip(2)).flip(2)
    return d_additions @ states.mT, d_additions


carry.register_fake(lambda maps, additions: additions.new_empty(additions.shape))
carry.register_autograd(carry_back, setup_context=keep_for_carry)


class Convolution(nn.Conv1d):
    def __init__(self, channels: int, bias: bool) -> None:
        super().__init__(channels, channels, 4, padding=3, groups=channels, bias=bias)

    def forward(self, x: Tensor) -> Tensor:
        length = x.shape[1]
        if not torch.compiler.is_compiling():
            return F.silu(super().forward(x.mT)[..., :length].mT)
        # The compiler fuses these, and then needs no transposed copy.
        x, taps = F.pad(x, (0, 0, 3, 0)), self.weight[:, 0].T.contiguous()
        sums = x[:, 3:] * taps[3] + sum(x[:, j : j + length] * taps[j] for j in range(3))
        return F.silu(sums if self.bias is None else sums + self.bias)


class Decaying(nn.Module):
    def __init__(self, heads: int) -> None:
        super().__init__()
        self.heads = heads
        self.A_log = nn.Parameter(torch.empty(heads).uniform_(1, 16).log())
        self.dt_bias = nn.Parameter((0.001 * 100 ** torch.rand(heads)).expm1().log())


class Gla(nn.Module):
    def __init__(self, hidden: int, heads: int) -> None:
        super().__init__()
        self.heads, self.widths = heads, [hidden // 2, hidden // 2, hidden, hidden]
        self.qkvg = nn.Linear(hidden, 3 * hidden, bias=False)
        self.gk_proj = nn.Sequential(nn.Linear(hidden, 16, bias=False), nn.Linear(16, hidden // 2))
        self.o_norm = nn.RMSNorm(hidden // heads, EPSILON)
        self.o_proj = nn.Linear(hidden, hidden, bias=False)

    def forward(self, x: Tensor) -> Tensor:
        q, k, v, gate = self.qkvg(x).split(self.widths, 2)
        g = F.logsigmoid(self.gk_proj(x)) / 16
        q, k, v, g = (in_chunks(each, self.heads) for each in (q, k, v, g))
        q, sums = q / math.sqrt(q.shape[-1]), g.cumsum(3)
        # One product a chunk, which is the fastest form. It overflows at extreme decays.
        centred = sums - sums[..., CHUNK // 2, None, :].detach()
        pairs = ((q * centred.exp()) @ (k * (-centred).exp()).mT).tril()
        out = pairs @ v + (q * sums.exp()) @ first_states(k, v, sums)
        gated = self.o_norm(by_position(out, x.shape[1])).flatten(2) * F.silu(gate)
        return F.linear(gated, self.o_proj.weight)


class Mamba2(Decaying):
    def __init__(self, hidden: int, heads: int) -> None:
        super().__init__(2 * heads)
        self.inner, self.state = 2 * hidden, hidden // heads
        convolved = self.inner + 2 * self.state
        self.widths = [self.inner, convolved, self.heads]
        self.in_proj = nn.Linear(hidden, sum(self.widths), bias=False)
        self.conv1d = Convolution(convolved, bias=True)
        self.D = nn.Parameter(torch.ones(self.heads))
        self.norm = nn.RMSNorm(self.inner, EPSILON)
        self.out_proj = nn.Linear(self.inner, hidden, bias=False)

    def forward(self, x: Tensor) -> Tensor:
        z, w, delta = self.in_proj(x).split(self.widths, 2)
        values, k, q = self.conv1d(w).split([self.inner, self.state, self.state], 2)
        steps = F.softplus(delta + self.dt_bias)
        sums = in_chunks(-self.A_log.exp() * steps, self.heads).cumsum(3)
        q, k = in_chunks(q, 1), in_chunks(k, 1)
        v = in_chunks(values, self.heads) * in_chunks(steps, self.heads)
        out = (q @ k.mT * pair_decays(sums)) @ v + (q * sums.exp()) @ first_states(k, v, sums)
        skipped = self.D[:, None] * values.unflatten(2, (self.heads, -1))
        gated = (skipped + by_position(out, x.shape[1])).flatten(2) * F.silu(z)
        return F.linear(self.norm(gated), self.out_proj.weight)


class GatedDeltaNet(Decaying):
    def __init__(self, hidden: int, heads: int) -> None:
        super().__init__(heads)
        self.hidden = hidden
        self.qkvgab = nn.Linear(hidden, 3 * hidden + 2 * heads, bias=False)
        self.conv1d = Convolution(2 * hidden, bias=False)
        self.o_norm = nn.RMSNorm(hidden // heads, EPSILON)
        self.o_proj = nn.Linear(hidden, hidden, bias=False)

    def forward(self, x: Tensor) -> Tensor:
        hidden, heads = self.hidden, self.heads
        qkv, gate, a, b = self.qkvgab(x).split([2 * hidden, hidden, heads, heads], 2)
        q, k, v = self.conv1d(qkv).split([hidden // 2, hidden // 2, hidden], 2)
        g = -self.A_log.exp() * F.softplus(a + self.dt_bias)
        q, k, v, g, beta = (in_chunks(each, heads) for each in (q, k, v, g, b.sigmoid()))
        q, k = (each * (each.square().sum(-1, keepdim=True) + 1e-6).rsqrt() for each in (q, k))
        q, sums = q / math.sqrt(q.shape[-1]), g.cumsum(3)
        decays, totals = pair_decays(sums), sums[..., -1:, :]
        targets, readers = torch.linalg.solve_triangular(
            (beta * k) @ k.mT * decays,
            beta * torch.cat([v, k * sums.exp()], -1),
            upper=False,
            unitriangular=True,
        ).split([v.shape[-1], k.shape[-1]], -1)

        keys = (k * (totals - sums).exp()).mT
        fading = totals.exp() * torch.eye(k.shape[-1], device=k.device)
        states = carry(fading - keys @ readers, keys @ targets)
        out = (q @ k.mT * decays) @ (targets - readers @ states) + (q * sums.exp()) @ states
        gated = self.o_norm(by_position(out, x.shape[1])).flatten(2) * F.silu(gate)
        return F.linear(gated, self.o_proj.weight)


RECURRENT = {"gla": Gla, "mamba2": Mamba2, "gated_deltanet": GatedDeltaNet}
