"""`ablate generate`, with a tokenizer whose tokens are single bytes."""

import json

import pytest
import torch
from safetensors.torch import load_file, save_file
from tokenizers import Tokenizer, decoders, models, pre_tokenizers

from dense_reference import model_config, write_random_model

END = 256


@pytest.fixture(scope="module")
def tokenizer():
    alphabet = sorted(pre_tokenizers.ByteLevel.alphabet())
    made = Tokenizer(models.BPE({token: id for id, token in enumerate(alphabet)}, []))
    made.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    made.decoder = decoders.ByteLevel()
    made.add_special_tokens(["<|endoftext|>"])
    return made


@pytest.fixture
def make(tmp_path, tokenizer):
    def write(mixers, **shape):
        config = model_config(mixers, vocabulary=260, tied=False, **shape)
        model = write_random_model(tmp_path / "model", config, seed=1)
        tokenizer.save(str(tmp_path / "model/tokenizer.json"))
        return model

    return write


@pytest.fixture
def generate(client, tmp_path):
    return lambda *arguments, **options: client(
        "generate", tmp_path / "model", *arguments, **options
    )


def likeliest(model, prompt, count, skip=False):
    ids = list(prompt)
    for _ in range(count):
        ids.append(model.logits(ids, skip)[-1].argmax().item())
    return ids[len(prompt) :]


@pytest.mark.parametrize("variant", ["approx", "nonapprox", "fixed_seq_qk", "mamba2"])
def test_greedy_ids_until_the_context_is_full(make, generate, tokenizer, variant):
    model = make([variant, "standard", variant], heads=4, context=24)
    result = generate("--prompt", "né", "--ids")
    assert json.loads(result.stdout) == likeliest(model, tokenizer.encode("né").ids, 22)
    assert "after 22 tokens: the model's context is full" in result.stderr


def test_skip_a_new_document_and_the_models_own_end_token(make, generate, tmp_path):
    expected = likeliest(make(["mlp", "standard"]), [END], 6, skip=True)
    result = generate("--skip", "--ids", "--max-tokens", 6)
    assert json.loads(result.stdout) == expected
    assert "--max-tokens" in result.stderr

    ends = {"eos_token_id": [END, expected[2]]}
    (tmp_path / "model/generation_config.json").write_text(json.dumps(ends))
    result = generate("--skip", "--ids")
    assert (json.loads(result.stdout), result.stderr) == (expected[:2], "")


def test_sampled_bytes_become_the_text_that_tokenizers_gives(make, generate, tokenizer, tmp_path):
    make(["standard"], context=3000)
    (tmp_path / "model/tokenizer_config.json").write_text('{"eos_token": "\\u010d"}')
    # The end token is now the carriage return. This makes it, and the former one, never come.
    weights = load_file(tmp_path / "model/model.safetensors")
    weights["model.embed_tokens.weight"][:, 0] = 50
    weights["lm_head.weight"] = torch.zeros(260, 16)
    weights["lm_head.weight"][[END, tokenizer.token_to_id("\u010d")], 0] = -100
    save_file({name: t.clone() for name, t in weights.items()}, tmp_path / "weights")
    (tmp_path / "weights").replace(tmp_path / "model/model.safetensors")

    options = ["--prompt", "a", "--top-k", 259, "--max-tokens", 2500]
    ids = json.loads(generate(*options, "--seed", 1, "--ids").stdout)
    text = generate(*options, "--seed", 1).stdout
    assert len(ids) == 2500
    assert text == tokenizer.decode(ids) + "\n"
    assert {1, 2, 3} <= {len(c.encode()) for c in text if c != "\ufffd"}
    assert generate(*options, "--seed", 2).stdout != text


def test_llama_2s_kind_of_tokenizer_decodes_as_in_tokenizers(generate, tmp_path):
    names = ["<s>", "</s>", "\u2581", "a", "\u2581a", "<0x0A>", "<0xC3>", "<0xA9>"]
    ids = {name: id for id, name in enumerate(names)}
    made = Tokenizer(models.BPE(ids, [("\u2581", "a")], byte_fallback=True))
    made.pre_tokenizer = pre_tokenizers.Metaspace(prepend_scheme="first", split=False)
    steps = [decoders.Replace("\u2581", " "), decoders.ByteFallback(), decoders.Fuse()]
    made.decoder = decoders.Sequence([*steps, decoders.Strip(" ", left=1)])
    folder = tmp_path / "model"
    write_random_model(folder, model_config(["standard"], vocabulary=8, tied=False), seed=1)
    made.save(str(folder / "tokenizer.json"))
    (folder / "tokenizer_config.json").write_text('{"tokenizer_class": "LlamaTokenizer"}')
    # Each token of this chain is followed by the next.
    chain = [0, 4, 6, 7, 2, 3, 5, 1]
    weights = {name: t.clone() for name, t in load_file(folder / "model.safetensors").items()}
    weights["model.embed_tokens.weight"] = 1000 * torch.eye(8, 16)
    weights["model.norm.weight"].fill_(1)
    weights["lm_head.weight"].zero_()[chain[1:], chain[:-1]] = 1
    save_file(weights, tmp_path / "weights")
    (tmp_path / "weights").replace(folder / "model.safetensors")

    assert generate().stdout == made.decode(chain[1:-1]) + "\n" == "a\u00e9 a\n\n"
    assert generate("--prompt", "a\u00e9").stdout == " a\n\n"


def test_what_is_refused(make, generate, tmp_path):
    make(["standard"], context=4)
    long = generate("--prompt", "abcde", check=False)
    assert (long.returncode, long.stdout) == (2, "")
    assert "the prompt has 5 tokens" in long.stderr
    (tmp_path / "model/tokenizer.json").unlink()
    missing = generate("--prompt", "a", check=False)
    assert missing.returncode == 2
    assert "tokenizer.json" in missing.stderr
