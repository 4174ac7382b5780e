"""Folders that `transformers` saved, against its own forward pass."""

import json
import re
import shutil
from pathlib import Path

import pytest
import torch
from safetensors.torch import load_file, save_file
from tokenizers import ByteLevelBPETokenizer

IDS = [5, 0, 96, 17, 17, 3, 42, 64, 8, 1, 77, 30] * 3
SHAPE = {
    "vocab_size": 97,
    "hidden_size": 48,
    "intermediate_size": 40,
    "num_hidden_layers": 2,
    "num_attention_heads": 4,
    "num_key_value_heads": 2,
    "max_position_embeddings": 64,
}
# The settings, the stored precision and the size of a shard.
MODELS = {
    "llama": ({"rms_norm_eps": 1e-2, "head_dim": 6}, torch.float16, "20KB"),
    "qwen2": ({"tie_word_embeddings": True}, torch.bfloat16, "1GB"),
    "qwen3": ({"rms_norm_eps": 1e-2, "head_dim": 32}, torch.bfloat16, "20KB"),
}
INDEX = "model.safetensors.index.json"


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    """For each type, its folder and the log-probabilities of IDS."""
    from transformers import AutoConfig, AutoModelForCausalLM

    results = {}
    for kind, (settings, dtype, shard_size) in MODELS.items():
        torch.manual_seed(0)
        config = AutoConfig.for_model(kind, **SHAPE, **settings, rope_theta=500.0)
        model = AutoModelForCausalLM.from_config(config).requires_grad_(False)
        for name, tensor in model.named_parameters():
            tensor.copy_(tensor.normal_("norm" in name, 0.2).to(dtype))
        ids = torch.tensor(IDS)
        scores = model(ids[None, :-1]).logits[0].log_softmax(-1).gather(1, ids[1:, None])
        folder = tmp_path_factory.mktemp(kind)
        model.to(dtype).save_pretrained(folder, max_shard_size=shard_size)
        results[kind] = folder, scores[:, 0].tolist()
    return results


@pytest.fixture
def tokens(tmp_path):
    (tmp_path / "tokens").write_text(json.dumps(IDS))
    return tmp_path / "tokens"


def edit(path, change):
    content = json.loads(path.read_text())
    change(content)
    path.write_text(json.dumps(content))


def assert_scores(result, expected):
    assert result.returncode == 0, result.stderr
    assert json.loads(result.stdout) == pytest.approx(expected, abs=1e-4)


def test_each_type_scores_as_in_transformers(run_score, saved, tokens, kernels):
    assert (saved["llama"][0] / INDEX).exists()
    for folder, expected in saved.values():
        assert_scores(run_score(folder, tokens, "--kernels", kernels), expected)


def test_what_older_versions_wrote(run_score, saved, tokens, tmp_path):
    folder = shutil.copytree(saved["qwen2"][0], tmp_path / "old")
    old = {"rope_theta": 500, "rope_scaling": None, "sliding_window": 32768}
    edit(folder / "config.json", lambda config: config.pop("rope_parameters", None))
    edit(folder / "config.json", lambda config: config.update(old))
    tensors = load_file(folder / "model.safetensors")
    tensors["lm_head.weight"] = tensors.pop("model.embed_tokens.weight")
    tensors["model.layers.0.self_attn.rotary_emb.inv_freq"] = torch.ones(6)
    save_file({name: t.clone() for name, t in tensors.items()}, tmp_path / "weights")
    (tmp_path / "weights").replace(folder / "model.safetensors")
    assert_scores(run_score(folder, tokens), saved["qwen2"][1])


def configure(**changes):
    return lambda folder: edit(folder / "config.json", lambda config: config.update(changes))


def scores_in_transformers(folder):
    from transformers import AutoModelForCausalLM

    model = AutoModelForCausalLM.from_pretrained(folder, dtype=torch.float32).requires_grad_(False)
    ids = torch.tensor(IDS)
    return model(ids[None, :-1]).logits[0].log_softmax(-1).gather(1, ids[1:, None])[:, 0].tolist()


def rewrite_tensors(folder, change):
    tensors = change(load_file(folder / "model.safetensors"))
    save_file({name: t.clone() for name, t in tensors.items()}, folder / "new", {"format": "pt"})
    (folder / "new").replace(folder / "model.safetensors")


FIRST_CONTEXT = "original_max_position_embeddings"
LLAMA_3 = {"rope_type": "llama3", "factor": 8.0, "low_freq_factor": 1.0, "high_freq_factor": 4.0}
YARN = {"rope_type": "yarn", "factor": 4.0, "rope_theta": 500.0}
SCALINGS = {
    "llama 3": {"rope_parameters": LLAMA_3 | {"rope_theta": 500.0, FIRST_CONTEXT: 32}},
    "llama 3 of version 4": {
        "rope_parameters": None,
        "rope_theta": 5e5,
        "rope_scaling": LLAMA_3 | {FIRST_CONTEXT: 16},
    },
    "first context at the top": {"rope_parameters": YARN | {FIRST_CONTEXT: 32}, FIRST_CONTEXT: 16},
    "both keys": {"rope_scaling": {"type": "linear", "factor": 2.0}},
    "yarn": {"rope_parameters": YARN | {FIRST_CONTEXT: 16}},
    "yarn with a gain": {"rope_parameters": YARN | {"attention_factor": 0.8, "beta_fast": 4.0}},
    "yarn unrounded": {
        "rope_parameters": YARN | {"truncate": False, "mscale": 2.0, "mscale_all_dim": 0.5}
    },
}


@pytest.mark.parametrize("name", SCALINGS)
def test_rotary_scaling(name, run_score, saved, tokens, tmp_path, kernels):
    original, unscaled = saved["qwen3"]
    folder = shutil.copytree(original, tmp_path / "scaled")
    configure(**SCALINGS[name])(folder)
    expected = scores_in_transformers(folder)
    assert expected != pytest.approx(unscaled, abs=1e-2)
    assert_scores(run_score(folder, tokens, "--kernels", kernels), expected)


def test_settings_that_change_nothing(run_score, saved, tokens, tmp_path):
    folder = shutil.copytree(saved["qwen2"][0], tmp_path / "model")
    window = {"use_sliding_window": True, "sliding_window": 4, "max_window_layers": 2}
    configure(**window, layer_types=None, hidden_act="swish", rope_scaling={})(folder)
    assert_scores(run_score(folder, tokens), scores_in_transformers(folder))


@pytest.mark.parametrize("sign", [1, -1])
def test_a_stored_head_counts_although_the_config_says_tied(
    sign, run_score, saved, tokens, tmp_path
):
    folder = shutil.copytree(saved["qwen2"][0], tmp_path / "model")
    table = "model.embed_tokens.weight"
    rewrite_tensors(folder, lambda old: old | {"lm_head.weight": sign * old[table].float()})
    gradients = tmp_path / "gradients.safetensors"
    assert_scores(
        run_score(folder, tokens, "--gradients", gradients), scores_in_transformers(folder)
    )
    assert ("lm_head.weight" in load_file(gradients)) == (sign == -1)


def test_a_tensor_of_a_shard_counts_although_the_index_omits_it(run_score, saved, tokens, tmp_path):
    folder = shutil.copytree(saved["llama"][0], tmp_path / "model")
    omitted = "model.layers.0.input_layernorm.weight"  # Its shard has others.
    edit(folder / INDEX, lambda index: index["weight_map"].pop(omitted))
    assert scores_in_transformers(folder) == pytest.approx(saved["llama"][1], abs=1e-4)
    assert_scores(run_score(folder, tokens), saved["llama"][1])


RENAMINGS = {
    "compiled": lambda name: f"_orig_mod.{name}",
    "parallel and compiled": lambda name: f"module._orig_mod.{name}",
    "in a Lightning module": lambda name: f"model.{name}",
    "after PEFT": lambda name: f"base_model.model.{name}",
    "layer by layer": lambda name: re.sub(
        r"layers\.\d\.", r"\g<0>_fsdp_wrapped_module._checkpoint_wrapped_module._orig_mod.", name
    ),
    "without the outer model": lambda name: name.removeprefix("model."),
}


@pytest.mark.parametrize("how", RENAMINGS)
def test_names_as_other_tools_save_them(how, run_score, saved, tokens, tmp_path):
    original, expected = saved["qwen2"]
    folder = shutil.copytree(original, tmp_path / "model")
    rewrite_tensors(folder, lambda old: old | {"lm_head.weight": old["model.embed_tokens.weight"]})
    rewrite_tensors(folder, lambda old: {RENAMINGS[how](name): t for name, t in old.items()})
    assert_scores(run_score(folder, tokens), expected)


def test_a_tensor_under_two_names_is_refused(run_score, saved, tokens, tmp_path):
    folder = shutil.copytree(saved["qwen2"][0], tmp_path / "model")
    rewrite_tensors(folder, lambda old: old | {"module.model.norm.weight": torch.ones(48)})
    result = run_score(folder, tokens)
    assert result.returncode == 2
    assert "model.norm.weight under two names" in result.stderr


def move_norm_to(shard):
    change = {"model.norm.weight": shard}
    return lambda folder: edit(folder / INDEX, lambda index: index["weight_map"].update(change))


def first_shard(folder):
    return min(folder.glob("model-*.safetensors"))


def replace_shard(change):
    return lambda folder: first_shard(folder).write_bytes(change(first_shard(folder).read_bytes()))


def oversize_header(folder):
    with first_shard(folder).open("wb") as file:
        file.write((100_000_001).to_bytes(8, "little"))
        file.truncate(100_000_100)


FAULTS = {
    'scaling of type "dynamic"': configure(rope_parameters={"rope_type": "dynamic", "factor": 8}),
    "low_freq_factor must be given": configure(rope_scaling={"rope_type": "llama3", "factor": 8}),
    "one set of parameters": configure(rope_parameters={"full_attention": {"rope_theta": 9}}),
    "is_causal = false": configure(is_causal=False),
    "per_layer_config": configure(per_layer_config={"1": {"rms_norm_eps": 0.5}}),
    "use_sliding_window = true": configure(use_sliding_window=True, max_window_layers=1),
    "transformers_weights": configure(transformers_weights="other.safetensors"),
    "merge_and_unload": lambda folder: (folder / "adapter_config.json").write_text("{}"),
    "sliding_attention": configure(layer_types=["full_attention", "sliding_attention"]),
    "attention_bias = true": configure(attention_bias=True),
    "rms_norm_eps must be a number": configure(rms_norm_eps="small"),
    "neither model.safetensors nor": lambda folder: (folder / INDEX).unlink(),
    "no weight_map": lambda folder: (folder / INDEX).write_text("[]"),
    "must be a file of this folder": move_norm_to("../model.safetensors"),
    "absent.safetensors": move_norm_to("absent.safetensors"),
    "cut short": replace_shard(lambda content: content[:-1]),
    "git lfs pull": replace_shard(lambda _: b"version https://git-lfs.github.com/spec/v1\n"),
    "the limit is 100000000": oversize_header,
}


def test_a_bad_folder_is_refused_with_its_cause(run_score, saved, tokens, tmp_path):
    for number, (cause, damage) in enumerate(FAULTS.items()):
        folder = shutil.copytree(saved["llama"][0], tmp_path / str(number))
        damage(folder)
        result = run_score(folder, tokens)
        assert result.returncode == 2, cause
        assert str(folder) in result.stderr
        assert cause in result.stderr


def test_a_tokenizer_of_qwens_class_gives_its_ids(ablate, bin_dir, tmp_path):
    if not (bin_dir / "ablate").exists():
        pytest.skip("this build has the engine alone")
    from transformers import Qwen2TokenizerFast

    texts = [
        "<|im_start|>user\nI'LL pay $1,234.50!\r\n\r\n  <think>e\u0301 \u4e2d\u6587<|im_end|>\n",
        *(Path(__file__).parents[2] / "docs/models.md").read_text().split("\n\n"),
    ]
    trained = ByteLevelBPETokenizer()
    trained.train_from_iterator(texts, vocab_size=900, min_frequency=1, show_progress=False)
    trained.save_model(str(tmp_path))
    qwen = Qwen2TokenizerFast.from_pretrained(tmp_path)
    qwen.add_tokens(["<|im_start|>", "<|im_end|>"], special_tokens=True)
    qwen.add_tokens(["<think>"])
    qwen.save_pretrained(tmp_path / "qwen")

    (tmp_path / "texts.jsonl").write_text("".join(json.dumps({"text": t}) + "\n" for t in texts))
    result = ablate("tokenize", "--tokenizer", tmp_path / "qwen", tmp_path / "texts.jsonl")
    assert [json.loads(line) for line in result.stdout.splitlines()] == qwen(texts)["input_ids"]
