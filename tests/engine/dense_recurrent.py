"""The recurrent mixers straight from their definitions, a position at a time.

Each function takes one sequence [L, D] and the layer's tensors by their names under `self_attn.`.
"""

import math

import torch
import torch.nn.functional as F


def recur(q, k, v, log_decay, beta=None):
    """All are [L, heads, channels], of which a size of 1 stands for all. `beta`: the delta rule."""
    q, k = (each.expand(-1, v.shape[1], -1)[:, :, None] for each in (q, k))
    state = v.new_zeros(v.shape[1], k.shape[3], v.shape[2])
    strengths = [None] * len(v) if beta is None else beta[..., None]
    outputs = []
    for query, key, value, decay, strength in zip(
        q, k, v[:, :, None], log_decay.exp()[..., None], strengths, strict=True
    ):
        state = decay * state
        written = value if strength is None else strength * (value - key.bmm(state))
        state = state + key.mT.bmm(written)
        outputs.append(query.bmm(state))
    return torch.stack(outputs)[:, :, 0]


def convolve(x, tensors):
    weight, bias = tensors["conv1d.weight"], tensors.get("conv1d.bias")
    return F.silu(F.conv1d(F.pad(x.T, (3, 0)), weight, bias, groups=len(weight))).T


def rms(x):
    return x / (x.square().mean(-1, keepdim=True) + 1e-5).sqrt()


def unit(x):
    return x / (x.square().sum(-1, keepdim=True) + 1e-6).sqrt()


def project(x, tensors, kinds):
    return [F.linear(x, tensors[f"{kind}_proj.weight"]) for kind in kinds]


def gated_output(heads, gate, tensors):
    gated = (tensors["o_norm.weight"] * rms(heads)).flatten(1) * F.silu(gate)
    return F.linear(gated, tensors["o_proj.weight"])


def gla(x, tensors, heads):
    q, k, v, gate = project(x, tensors, "qkvg")
    low_rank = F.linear(x, tensors["gk_proj.0.weight"])
    g = F.logsigmoid(F.linear(low_rank, tensors["gk_proj.1.weight"], tensors["gk_proj.1.bias"]))
    q, k, v, g = (each.unflatten(1, (heads, -1)) for each in (q, k, v, g))
    return gated_output(recur(q / math.sqrt(q.shape[2]), k, v, g / 16), gate, tensors)


def gated_deltanet(x, tensors, heads):
    *qkv, gate, a, b = project(x, tensors, "qkvgab")
    qkv = convolve(torch.cat(qkv, 1), tensors).split([each.shape[1] for each in qkv], 1)
    q, k, v = (each.unflatten(1, (heads, -1)) for each in qkv)
    g = -tensors["A_log"].exp() * F.softplus(a + tensors["dt_bias"])
    out = recur(unit(q) / math.sqrt(q.shape[2]), unit(k), v, g[..., None], b.sigmoid()[..., None])
    return gated_output(out, gate, tensors)


def mamba2(x, tensors, _):
    inner, heads = len(tensors["norm.weight"]), len(tensors["D"])
    state = (len(tensors["conv1d.bias"]) - inner) // 2
    z, w, delta = F.linear(x, tensors["in_proj.weight"]).split([inner, inner + 2 * state, heads], 1)
    values, b, c = convolve(w, tensors).split([inner, state, state], 1)
    values = values.unflatten(1, (heads, -1))
    step = F.softplus(delta + tensors["dt_bias"])[..., None]
    out = recur(c[:, None], b[:, None], step * values, -tensors["A_log"].exp()[:, None] * step)
    gated = (out + tensors["D"][:, None] * values).flatten(1) * F.silu(z)
    return F.linear(tensors["norm.weight"] * rms(gated), tensors["out_proj.weight"])


RECURRENT = {"gla": gla, "mamba2": mamba2, "gated_deltanet": gated_deltanet}


def recurrent_shapes(variant, hidden, heads, options):
    size = hidden // heads
    if variant == "mamba2":
        inner = options.get("expand", 2) * hidden
        convolved = inner + 2 * options.get("state", size)
        return {
            "in_proj.weight": (inner + convolved + inner // size, hidden),
            "conv1d.weight": (convolved, 1, 4),
            "conv1d.bias": (convolved,),
            "norm.weight": (inner,),
            "out_proj.weight": (hidden, inner),
        } | dict.fromkeys(["A_log", "dt_bias", "D"], (inner // size,))
    keys = heads * options.get("key_dim", size // 2)
    values = heads * options.get("value_dim", size)
    rows = {"q": keys, "k": keys, "v": values, "g": values}
    shapes = {"o_norm.weight": (values // heads,), "o_proj.weight": (hidden, values)}
    if variant == "gla":
        shapes["gk_proj.0.weight"] = (16, hidden)
        shapes |= {"gk_proj.1.weight": (keys, 16), "gk_proj.1.bias": (keys,)}
    else:
        rows |= {"a": heads, "b": heads}
        shapes["conv1d.weight"] = (2 * keys + values, 1, 4)
        shapes |= {"A_log": (heads,), "dt_bias": (heads,)}
    return shapes | {f"{kind}_proj.weight": (count, hidden) for kind, count in rows.items()}
