"""The variants' token mixing, as a competent PyTorch user would write it.

Each function takes and returns heads as [batch, heads, length, head size].
"""

import math

import torch
import torch.nn.functional as F
from torch import Tensor

TILE_ROWS = 256
SCAN_CHUNK = 32
WINDOW = 256
WINDOW_BLOCK = 128


def row_tiles(length: int) -> list[tuple[int, int]]:
    """A tile of rows needs only the keys up to its end, which saves nearly half of a map."""
    return [(start, min(start + TILE_ROWS, length)) for start in range(0, length, TILE_ROWS)]


def softmax_attention(q: Tensor, k: Tensor, v: Tensor) -> Tensor:
    return F.scaled_dot_product_attention(q, k, v, is_causal=True)


def window_attention(q: Tensor, k: Tensor, v: Tensor) -> Tensor:
    """Fused attention on blocks of queries, each with a view of the keys that it can reach."""
    first = softmax_attention(q[:, :, :WINDOW], k[:, :, :WINDOW], v[:, :, :WINDOW])
    rest = q.shape[2] - WINDOW
    if rest <= 0:
        return first
    reach = WINDOW + WINDOW_BLOCK

    def blocks(x: Tensor, positions: int) -> Tensor:
        padded = F.pad(x.flatten(0, 1), (0, 0, 0, -rest % WINDOW_BLOCK))
        return padded.unfold(1, positions, WINDOW_BLOCK).mT

    visible = q.new_ones((WINDOW_BLOCK, reach), dtype=torch.bool).triu(1).tril(WINDOW)
    later = F.scaled_dot_product_attention(
        blocks(q[:, :, WINDOW:], WINDOW_BLOCK), blocks(k, reach), blocks(v, reach), visible
    )
    return torch.cat([first, later.flatten(1, 2)[:, :rest].unflatten(0, q.shape[:2])], 2)


def taylor_attention(q: Tensor, k: Tensor, v: Tensor) -> Tensor:
    """In tiles, which up to a context of thousands take fewer FLOPs than the recurrent form."""
    q, k, v = (q / math.sqrt(q.shape[-1])).contiguous(), k.contiguous(), v.contiguous()
    tiles = []
    for start, end in row_tiles(q.shape[2]):
        shifted = q[:, :, start:end] @ k[:, :, :end].mT + 1
        weights = (shifted.square() + 1).tril(start)  # Twice 1 + s + s²/2.
        tiles.append(weights @ v[:, :, :end] / weights.sum(-1, keepdim=True))
    return torch.cat(tiles, 2)


def shared_map_attention(q: Tensor, k: Tensor, v: Tensor) -> Tensor:
    """Q and K are of one sequence. Their map weighs the whole batch's values in one product."""
    batch, heads, length, size = v.shape
    q, k = (q[0] / math.sqrt(size)).contiguous(), k[0].contiguous()
    values = v.permute(1, 2, 0, 3).reshape(heads, length, batch * size)
    tiles = []
    for start, end in row_tiles(length):
        mask = q.new_full((end - start, end), -math.inf).triu(start + 1)
        weights = torch.baddbmm(mask, q[:, start:end], k[:, :end].mT).softmax(-1)
        tiles.append(weights @ values[:, :end])
    return torch.cat(tiles, 1).view(heads, length, batch, size).permute(2, 0, 1, 3)


def running_softmax(q: Tensor, k: Tensor, v: Tensor) -> Tensor:
    """A scan in chunks, with a running maximum so that scores in the thousands are safe."""
    length, size = v.shape[2:]
    scores = (F.silu(q) * k).sum(-1) / math.sqrt(size)
    if padding := -length % SCAN_CHUNK:
        scores, v = F.pad(scores, (0, padding)), F.pad(v, (0, 0, 0, padding))
    peaks = scores.detach().cummax(-1).values.unflatten(2, (-1, SCAN_CHUNK))
    scores, v = scores.unflatten(2, (-1, SCAN_CHUNK)), v.unflatten(2, (-1, SCAN_CHUNK))

    weights = (scores[..., None, :] - peaks[..., None]).clamp(max=0).exp().tril()
    sums, totals = weights @ v, weights.sum(-1, keepdim=True)

    # What the earlier chunks add, on the scale of each chunk's first row and then of every row.
    first, last = peaks[..., 0], peaks[..., -1]
    earlier = (last[..., None, :] - first[..., None]).clamp(max=0).exp().tril(-1)
    rescale = (first[..., None] - peaks).exp()[..., None]
    sums = sums + rescale * (earlier @ sums[..., -1, :])[..., None, :]
    totals = totals + rescale * (earlier @ totals[..., -1, :])[..., None, :]
    return torch.div(sums, totals).flatten(2, 3)[:, :, :length]
