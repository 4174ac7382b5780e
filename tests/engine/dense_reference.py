"""The model straight from its definition: float64, whole L x L maps, no shared code."""

import json
import math

import torch
import torch.nn.functional as F
from safetensors.torch import save_file

from dense_recurrent import RECURRENT, recurrent_shapes


def rms_norm(x, gain):
    return x * gain / (x.square().mean(-1, keepdim=True) + 1e-6).sqrt()


def pair_scores(q, k, rotate):
    return rotate(q) @ rotate(k).mT / math.sqrt(q.shape[-1])


def token_scores(q, k, rotate):
    scores = (F.silu(q) * k).sum(-1) / math.sqrt(q.shape[-1])
    return scores[:, None, :].expand(-1, q.shape[1], -1)


def softmax_weights(s):
    return causal(s, -math.inf).softmax(-1)


def taylor_weights(s):
    weights = causal(1 + s + s * s / 2, 0)
    return weights / weights.sum(-1, keepdim=True)


def causal(square, fill):
    return square.masked_fill(torch.ones(square.shape[-2:]).triu(1).bool(), fill)


# What feeds Q and K, how they give scores, and how those become a map. `mlp` has none.
ATTENTION = {
    "standard": ("input", pair_scores, softmax_weights),
    "approx": ("input", pair_scores, taylor_weights),
    "nonapprox": ("input", token_scores, softmax_weights),
    "rnd_emb_qk": ("fixed", pair_scores, softmax_weights),
    "fixed_seq_qk": ("fixed", pair_scores, softmax_weights),
    "static_emb_qk": ("embeddings", pair_scores, softmax_weights),
    "sliding_window": ("input", pair_scores, softmax_weights),
    "gated_attention": ("input", pair_scores, softmax_weights),
}
VARIANTS = [*ATTENTION, "mlp", *RECURRENT]


def options_of(config, variant):
    return config.get("variant_options", {}) if variant != "standard" else {}


class DenseModel:
    def __init__(self, config, tensors):
        self.config = config
        self.tensors = {
            name: tensor.double().requires_grad_("fixed" not in name)
            if tensor.is_floating_point()
            else tensor
            for name, tensor in tensors.items()
        }
        self.heads = config["num_attention_heads"]
        self.head_dim = config["hidden_size"] // self.heads
        self.maps = {}  # Each attention layer's scores and weights in the latest pass.

    def linear(self, x, name):
        return F.linear(x, self.tensors[name + ".weight"], self.tensors.get(name + ".bias"))

    def gated_mlp(self, x, prefix):
        gated = F.silu(self.linear(x, prefix + "gate_proj")) * self.linear(x, prefix + "up_proj")
        return self.linear(gated, prefix + "down_proj")

    def rotate(self, x):
        if self.config.get("positions") == "none":
            return x
        half = self.head_dim // 2
        rates = self.config["rope_theta"] ** (-torch.arange(half).double() / half)
        turns = torch.exp(1j * torch.arange(x.shape[1])[:, None] * rates)
        turned = torch.complex(x[..., :half], x[..., half:]) * turns
        return torch.cat([turned.real, turned.imag], -1)

    def project(self, x, prefix, kind):
        heads = self.linear(x, f"{prefix}{kind}_proj").unflatten(1, (-1, self.head_dim))
        if self.config["qk_norm"] and kind != "v":
            heads = rms_norm(heads, self.tensors[f"{prefix}{kind}_norm.weight"])
        return heads.repeat_interleave(self.heads // heads.shape[1], 1).transpose(0, 1)

    def layer(self, index, variant, streams):
        prefix = f"model.layers.{index}."
        mixer = prefix + "self_attn."
        gain = self.tensors[prefix + "input_layernorm.weight"]
        x = rms_norm(streams["input"], gain)
        if variant == "mlp":
            mixed = self.gated_mlp(x, mixer)
        elif variant in RECURRENT:
            own = {n.removeprefix(mixer): t for n, t in self.tensors.items() if n.startswith(mixer)}
            mixed = RECURRENT[variant](x, own, self.heads)
        else:
            source, score, weigh = ATTENTION[variant]
            q, k = (self.project(rms_norm(streams[source], gain), mixer, kind) for kind in "qk")
            scores = score(q, k, self.rotate)
            if variant == "sliding_window":
                window = options_of(self.config, variant).get("window", 256)
                scores = scores.masked_fill(torch.ones(len(x), len(x)).tril(-window) > 0, -math.inf)
            weights = weigh(scores)
            self.maps[index] = scores.detach(), weights.detach()
            heads = (weights @ self.project(x, mixer, "v")).transpose(0, 1).flatten(1)
            if variant == "gated_attention":
                heads = heads * self.linear(x, mixer + "g_proj").sigmoid()
            mixed = self.linear(heads, mixer + "o_proj")
        h = streams["input"] + mixed
        x = rms_norm(h, self.tensors[prefix + "post_attention_layernorm.weight"])
        return h + self.gated_mlp(x, prefix + "mlp.")

    def logits(self, ids, skip=False):
        """For one sequence."""
        table = self.tensors["model.embed_tokens.weight"]
        # Each fixed stream under the name of the variant that reads it, and last the input.
        starts = {}
        if "model.fixed_embeddings" in self.tensors:
            starts["rnd_emb_qk"] = self.tensors["model.fixed_embeddings"][: len(ids)]
        if "model.fixed_tokens" in self.tensors:
            starts["fixed_seq_qk"] = table[self.tensors["model.fixed_tokens"][: len(ids)]]
        starts["input"] = table[torch.as_tensor(ids)]
        states = starts
        for index, variant in enumerate(self.config["layer_mixers"]):
            if skip and variant != "standard":
                continue
            fixed = states.get(variant)
            states = {
                name: self.layer(
                    index, variant, {"input": h, "embeddings": starts[name], "fixed": fixed}
                )
                for name, h in states.items()
            }
        head = self.tensors.get("lm_head.weight", table)
        return rms_norm(states["input"], self.tensors["model.norm.weight"]) @ head.T

    def log_probabilities(self, ids, skip=False):
        ids = torch.as_tensor(ids)
        return self.logits(ids[:-1], skip).log_softmax(-1).gather(1, ids[1:, None])[:, 0]

    def parameters(self):
        return {name: tensor for name, tensor in self.tensors.items() if tensor.requires_grad}


def parameter_shapes(config):
    hidden = config["hidden_size"]
    head_dim = hidden // config["num_attention_heads"]
    kv = head_dim * config["num_key_value_heads"]

    def gated(width):
        return {
            "gate_proj.weight": (width, hidden),
            "up_proj.weight": (width, hidden),
            "down_proj.weight": (hidden, width),
        }

    rows = {"q": hidden, "k": kv, "v": kv, "o": hidden}
    attention = {f"{kind}_proj.weight": (count, hidden) for kind, count in rows.items()}
    if config["qk_norm"]:
        attention |= {f"{kind}_norm.weight": (head_dim,) for kind in "qk"}
    if config.get("attention_bias", not config["qk_norm"]):
        attention |= {f"{kind}_proj.bias": (rows[kind],) for kind in "qkv"}
    matched = gated(math.floor(sum(map(math.prod, attention.values())) / (3 * hidden) + 0.5))

    def mixer_shapes(variant):
        if variant in RECURRENT:
            heads = config["num_attention_heads"]
            return recurrent_shapes(variant, hidden, heads, options_of(config, variant))
        if variant == "gated_attention":
            return attention | {"g_proj.weight": (hidden, hidden)}
        return matched if variant == "mlp" else attention

    shapes = {
        "model.embed_tokens.weight": (config["vocab_size"], hidden),
        "model.norm.weight": (hidden,),
    }
    if not config["tie_word_embeddings"]:
        shapes["lm_head.weight"] = (config["vocab_size"], hidden)
    for index, variant in enumerate(config["layer_mixers"]):
        layer = {f"{name}_layernorm.weight": (hidden,) for name in ("input", "post_attention")}
        layer |= {
            "mlp." + name: shape for name, shape in gated(config["intermediate_size"]).items()
        }
        layer |= {"self_attn." + name: shape for name, shape in mixer_shapes(variant).items()}
        shapes |= {f"model.layers.{index}.{name}": shape for name, shape in layer.items()}
    return shapes


def write_random_model(folder, config, seed, qk_scale=1):
    """With weights large enough for every path to matter. Returns the same model in float64."""
    generator = torch.Generator().manual_seed(seed)
    tensors = {}
    for name, shape in parameter_shapes(config).items():
        noise = torch.randn(shape, generator=generator)
        if len(shape) == 2:
            tensors[name] = noise / math.sqrt(shape[1])
        elif name.endswith(("conv1d.weight", "A_log", "dt_bias")):
            tensors[name] = 0.5 * noise - 2 * name.endswith("dt_bias")
        else:
            tensors[name] = 0.2 * noise + ("norm" in name)
        if "q_proj" in name or "k_proj" in name:
            tensors[name] *= qk_scale
    context = config["max_position_embeddings"]
    if "rnd_emb_qk" in config["layer_mixers"]:
        tensors["model.fixed_embeddings"] = 0.2 * torch.randn(
            context, config["hidden_size"], generator=generator
        )
    if "fixed_seq_qk" in config["layer_mixers"]:
        tensors["model.fixed_tokens"] = torch.randint(
            config["vocab_size"], (context,), generator=generator
        )
    folder.mkdir()
    save_file(tensors, folder / "model.safetensors")
    (folder / "config.json").write_text(json.dumps(config))
    return DenseModel(config, tensors)


def model_config(
    mixers,
    heads=2,
    kv_heads=2,
    head_dim=8,
    ffn=24,
    vocabulary=50,
    context=20,
    qk_norm=False,
    tied=True,
    options=None,
):
    return {
        "model_type": "ablate",
        "hidden_size": heads * head_dim,
        "intermediate_size": ffn,
        "num_hidden_layers": len(mixers),
        "num_attention_heads": heads,
        "num_key_value_heads": kv_heads,
        "vocab_size": vocabulary,
        "max_position_embeddings": context,
        "rope_theta": 1e4,
        "tie_word_embeddings": tied,
        "qk_norm": qk_norm,
        "layer_mixers": mixers,
    } | ({"variant_options": options} if options else {})
