"""A PyTorch decoder with any of the variants, which transformers does not have.

Q, K and V share a product where they share an input, as do the gate and the up projection. The
fixed stream rides along as the batch's first sequence, up to the last variant layer.
"""

from collections.abc import Callable, Sequence

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from peers import mixers
from peers.recurrent import RECURRENT
from shapes import Shape

EPSILON = 1e-6
FIXED_STREAM_VARIANTS = ("rnd_emb_qk", "fixed_seq_qk")
Mix = Callable[[Tensor, Tensor, Tensor], Tensor]
MIXES: dict[str, Mix] = {
    "standard": mixers.softmax_attention,
    "approx": mixers.taylor_attention,
    "nonapprox": mixers.running_softmax,
    "rnd_emb_qk": mixers.shared_map_attention,
    "fixed_seq_qk": mixers.shared_map_attention,
    "static_emb_qk": mixers.softmax_attention,
    "sliding_window": mixers.window_attention,
    "gated_attention": mixers.softmax_attention,
}


def rotate(x: Tensor, turns: Tensor) -> Tensor:
    cos, sin = turns
    low, high = x.chunk(2, -1)
    return torch.cat([low * cos - high * sin, high * cos + low * sin], -1)


class GatedBlock(nn.Module):
    def __init__(self, hidden: int, width: int) -> None:
        super().__init__()
        self.norm = nn.RMSNorm(hidden, EPSILON)
        self.gate_up = nn.Linear(hidden, 2 * width, bias=False)
        self.down = nn.Linear(width, hidden, bias=False)

    def forward(self, h: Tensor) -> Tensor:
        gate, up = self.gate_up(self.norm(h)).chunk(2, -1)
        return h + F.linear(F.silu(gate) * up, self.down.weight)


class AttentionBlock(nn.Module):
    def __init__(self, shape: Shape, variant: str, ends_stream: bool) -> None:
        super().__init__()
        self.heads, self.mix, self.ends_stream = shape.heads, MIXES[variant], ends_stream
        self.reads_stream = variant in FIXED_STREAM_VARIANTS
        self.reads_embeddings = variant == "static_emb_qk"
        self.rotates = variant != "nonapprox"
        self.norm = nn.RMSNorm(shape.hidden, EPSILON)
        if self.reads_stream or self.reads_embeddings:
            self.qk = nn.Linear(shape.hidden, 2 * shape.hidden)
            self.v = nn.Linear(shape.hidden, shape.hidden)
        else:
            self.qkv = nn.Linear(shape.hidden, 3 * shape.hidden)
        gated = variant == "gated_attention"
        self.g = nn.Linear(shape.hidden, shape.hidden, bias=False) if gated else None
        self.out = nn.Linear(shape.hidden, shape.hidden, bias=False)

    def forward(self, h: Tensor, embeddings: Tensor | None, turns: Tensor) -> Tensor:
        x = self.norm(h)
        if self.reads_stream or self.reads_embeddings:
            q, k = self.qk(x[:1] if self.reads_stream else self.norm(embeddings)).chunk(2, -1)
            if self.ends_stream:
                h, x = h[1:], x[1:]
            v = self.v(x)
        else:
            q, k, v = self.qkv(x).chunk(3, -1)
        q, k, v = (each.unflatten(2, (self.heads, -1)).transpose(1, 2) for each in (q, k, v))
        if self.rotates:
            q, k = rotate(q, turns), rotate(k, turns)
        mixed = self.mix(q, k, v).transpose(1, 2).flatten(2)
        if self.g is not None:
            mixed = mixed * self.g(x).sigmoid()
        return h + F.linear(mixed, self.out.weight)


class RecurrentBlock(nn.Module):
    def __init__(self, shape: Shape, variant: str) -> None:
        super().__init__()
        self.norm = nn.RMSNorm(shape.hidden, EPSILON)
        self.mixer = RECURRENT[variant](shape.hidden, shape.heads)

    def forward(self, h: Tensor) -> Tensor:
        mixed: Tensor = self.mixer(self.norm(h))
        return h + mixed


class Loss(nn.Module):
    def __init__(self, hidden: int) -> None:
        super().__init__()
        self.norm = nn.RMSNorm(hidden, EPSILON)

    def forward(self, h: Tensor, table: Tensor, targets: Tensor) -> Tensor:
        return F.cross_entropy(F.linear(self.norm(h), table).flatten(0, 1), targets)


class Decoder(nn.Module):
    """Maps windows of context + 1 ids to their mean loss. It has no grouped queries."""

    turns: Tensor
    fixed: Tensor

    def __init__(self, shape: Shape, layer_mixers: Sequence[str], rope_theta: float = 1e6) -> None:
        super().__init__()
        hidden = shape.hidden
        streamed = [n for n, name in enumerate(layer_mixers) if name in FIXED_STREAM_VARIANTS]
        self.has_stream = bool(streamed)
        self.embedding = nn.Embedding(shape.vocabulary, hidden)
        self.blocks = nn.ModuleList()
        for layer, name in enumerate(layer_mixers):
            if name == "mlp":
                self.blocks.append(GatedBlock(hidden, round((4 * hidden + 3) / 3)))
            elif name in RECURRENT:
                self.blocks.append(RecurrentBlock(shape, name))
            else:
                self.blocks.append(AttentionBlock(shape, name, [layer] == streamed[-1:]))
            self.blocks.append(GatedBlock(hidden, shape.ffn))
        self.loss = Loss(hidden)
        for name, parameter in self.named_parameters():
            if parameter.dim() == 2:
                nn.init.normal_(parameter, std=0.02)
            elif name.endswith(".bias"):
                nn.init.zeros_(parameter)

        half = hidden // shape.heads // 2
        angles = torch.arange(shape.context)[:, None] * rope_theta ** (-torch.arange(half) / half)
        self.register_buffer("turns", torch.stack([angles.cos(), angles.sin()]))
        if "fixed_seq_qk" in layer_mixers:
            self.register_buffer("fixed", torch.randint(shape.vocabulary, (shape.context,)))
        elif streamed:
            self.register_buffer("fixed", 0.02 * torch.randn(shape.context, hidden))

    def compile_blocks(self) -> None:
        """Equal blocks share their code, whichever layer or model they are in."""
        torch._dynamo.config.recompile_limit = 64
        torch._dynamo.config.fail_on_recompile_limit_hit = True
        for block in (*self.blocks, self.loss):
            block.compile(fullgraph=True, dynamic=False)

    def forward(self, windows: Tensor) -> Tensor:
        h = embeddings = self.embedding(windows[:, :-1])
        if self.has_stream:
            stream = self.fixed if self.fixed.is_floating_point() else self.embedding(self.fixed)
            h = torch.cat([stream[None], h])
        for block in self.blocks:
            if isinstance(block, AttentionBlock):
                # A view, or the first layer would be compiled apart for having one tensor twice.
                source = embeddings.view_as(h) if block.reads_embeddings else None
                h = block(h, source, self.turns)
            else:
                h = block(h)
        loss: Tensor = self.loss(h, self.embedding.weight, windows[:, 1:].flatten())
        return loss
