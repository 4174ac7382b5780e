"""A folder with a tokenizer gives the ids that `AutoTokenizer` gives for it."""

import json
import random
from pathlib import Path

import pytest
from awkward_text import MARK, adversarial_documents, llama_tokenizer
from tokenizers import Tokenizer, models, pre_tokenizers
from transformers import AutoTokenizer, PreTrainedTokenizerFast

END = "<|endoftext|>"
NAMES = ["<think>", "</think>", "[PAD]", "<img>", "<s>", "the", "x", END]
PLAIN = {"tokenizer_class": "PreTrainedTokenizerFast", "eos_token": END}


@pytest.fixture(scope="module")
def texts():
    rng = random.Random(0)
    pieces = [*NAMES, " ", " ", "\n", "a", "7"]
    named = ["".join(rng.choices(pieces, k=rng.randint(1, 12))) for _ in range(200)]
    return [*named, *adversarial_documents(200)]


@pytest.fixture
def folder(tmp_path):
    """It has a tokenizer of bytes, with two added tokens."""
    alphabet = sorted(pre_tokenizers.ByteLevel.alphabet())
    tokenizer = Tokenizer(models.BPE({token: id for id, token in enumerate(alphabet)}, []))
    tokenizer.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    tokenizer.add_special_tokens([END, "<s>"])
    (tmp_path / "model").mkdir()
    tokenizer.save(str(tmp_path / "model/tokenizer.json"))
    return tmp_path / "model"


def write(folder, **files):
    for name, content in files.items():
        (folder / f"{name}.json").write_text(json.dumps(content))


@pytest.fixture
def assert_same_ids(ablate, data, texts, tmp_path):
    """Also for the dataset that is made with the folder, whose tokenizer.json stands alone."""
    file = tmp_path / "texts.jsonl"
    file.write_text("".join(json.dumps({"text": text}) + "\n" for text in texts))

    def check(folder):
        theirs = AutoTokenizer.from_pretrained(folder)
        expected = theirs(texts, add_special_tokens=False).input_ids
        lines = ablate("tokenize", "--tokenizer", folder, file).stdout.splitlines()
        assert [json.loads(line) for line in lines] == expected

        dataset = data("prepare", file, "--tokenizer", folder).dataset
        stored = Tokenizer.from_file(f"{dataset['dir']}/tokenizer.json")
        assert [each.ids for each in stored.encode_batch(texts, False, False)] == expected
        assert dataset["vocabulary"] == len(theirs)
        config = json.loads(Path(dataset["dir"], "tokenizer_config.json").read_text())
        assert config["eos_token"] == theirs.eos_token
        return dataset

    return check


def token(content, **flags):
    return {"content": content, **flags}


CONFIGURATIONS = {
    "numbered": {
        "tokenizer_config": PLAIN
        | {"added_tokens_decoder": {"1000": token("the"), "258": token("<think>", special=True)}}
    },
    "other flags": {
        "tokenizer_config": PLAIN
        | {"added_tokens_decoder": {"257": token("<s>", lstrip=True, rstrip=True)}}
    },
    "roles": {
        "tokenizer_config": PLAIN | {"pad_token": "[PAD]", "eos_token": "<img>", "bos_token": "x"}
    },
    "typed role": {
        "tokenizer_config": PLAIN
        | {"mask_token": token("the", lstrip=True, single_word=True, __type="AddedToken")}
    },
    "own names": {
        "tokenizer_config": PLAIN
        | {"z_token": "<img>", "a_token": "the", "add_bos_token": False, "unk_token": "[PAD]"}
        | {"extra_special_tokens": {"open": "<think>", "close": "</think>"}}
    },
    "additional": {"tokenizer_config": PLAIN | {"additional_special_tokens": NAMES}},
    "extra": {"tokenizer_config": PLAIN | {"extra_special_tokens": NAMES[::-1]}},
    "older files": {
        "tokenizer_config": PLAIN,
        "special_tokens_map": {
            "eos_token": token("<img>", rstrip=True),
            "additional_special_tokens": ["</think>", "<think>"],
        },
        "added_tokens": {"the": 259, "[PAD]": 258, "<s>": 257},
    },
    "older files that do not count": {
        "tokenizer_config": PLAIN | {"added_tokens_decoder": {}},
        "special_tokens_map": {"pad_token": "[PAD]"},
        "added_tokens": {"the": 258},
    },
    "prefix space": {
        "tokenizer_config": {"tokenizer_class": "GPT2TokenizerFast", "add_prefix_space": True}
    },
}


@pytest.mark.parametrize("name", CONFIGURATIONS)
def test_the_files_beside_tokenizer_json(name, folder, assert_same_ids):
    write(folder, **CONFIGURATIONS[name])
    assert_same_ids(folder)


@pytest.mark.parametrize("named_padding", [True, False])
def test_stored_truncation_and_padding_are_turned_off(named_padding, folder, assert_same_ids):
    used = Tokenizer.from_file(str(folder / "tokenizer.json"))
    used.enable_truncation(4)
    used.enable_padding(length=32)
    used.save(str(folder / "tokenizer.json"))
    write(folder, tokenizer_config=PLAIN | ({"pad_token": END} if named_padding else {}))
    assert_same_ids(folder)


@pytest.mark.parametrize(
    ("model_type", "settings"),
    [
        (None, {}),
        ("llama", {"legacy": False}),
        ("llama", {"legacy": True}),
        ("llama", {"add_prefix_space": False}),
        ("llama", {"added_tokens_decoder": {"1": token("<s>", normalized=True, special=True)}}),
        ("llama", {"tokenizer_class": "PreTrainedTokenizerFast", "eos_token": "</s>"}),
        ("mistral", {"legacy": False, "eos_token": "</s>"}),
    ],
)
def test_llama_2_and_mistral(model_type, settings, folder, assert_same_ids):
    llama_tokenizer().save(str(folder / "tokenizer.json"))
    write(folder, tokenizer_config={"tokenizer_class": "LlamaTokenizer"} | settings)
    if model_type:
        write(folder, config={"model_type": model_type})
    assert_same_ids(folder)


def test_files_that_add_nothing_leave_the_digest_as_it_is(folder, assert_same_ids, data, tmp_path):
    alone = data("prepare", tmp_path / "texts.jsonl", "--tokenizer", folder).dataset
    text = (folder / "tokenizer.json").read_bytes()
    loaded = PreTrainedTokenizerFast(tokenizer_file=str(folder / "tokenizer.json"), eos_token=END)
    loaded.save_pretrained(folder)
    (folder / "tokenizer.json").write_bytes(text)
    assert assert_same_ids(folder)["digest"] == alone["digest"]

    numbered = {"256": token(END, special=True), "257": token("<s>", normalized=False)}
    config = {"tokenizer_class": "GPT2Tokenizer", "added_tokens_decoder": numbered}
    write(folder, tokenizer_config=config | {"additional_special_tokens": ["<s>"]})
    assert assert_same_ids(folder)["digest"] == alone["digest"]
    assert Path(alone["dir"], "tokenizer.json").read_bytes() == text


@pytest.mark.parametrize(
    ("config", "cause"),
    [
        ({"split_special_tokens": True}, '"split_special_tokens" is not supported'),
        ({"added_tokens_decoder": {"first": token("x")}}, '"first" in "added_tokens_decoder"'),
        ({"pad_token": 3}, "3 is not a token"),
        ([], "must hold a JSON object"),
    ],
)
def test_a_configuration_is_refused_by_name(config, cause, ablate, folder):
    write(folder, tokenizer_config=config)
    result = ablate("tokenize", "--tokenizer", folder, "-", input="a", check=False)
    assert (result.returncode, result.stdout) == (2, "")
    assert cause in result.stderr


@pytest.mark.parametrize("unknown", [None, END])
@pytest.mark.parametrize("kind", ["bytes", "characters", "some fallback"])
def test_text_that_a_vocabulary_cannot_encode_is_refused(kind, unknown, data, tmp_path):
    tokens = [END, "a", "\u0120", MARK, "<0xD0>"]
    ids = {name: id for id, name in enumerate(tokens)}
    model = models.BPE(ids, [], unk_token=unknown, byte_fallback=kind == "some fallback")
    tokenizer = Tokenizer(model)
    last = pre_tokenizers.ByteLevel if kind == "bytes" else pre_tokenizers.Metaspace
    tokenizer.pre_tokenizer = last()
    tokenizer.save(str(tmp_path / "tokenizer.json"))
    text = "".join(random.Random(0).choices("a ", k=4000))
    (tmp_path / "known.txt").write_text(text)
    (tmp_path / "other.txt").write_text(text + "\u0416")
    data("prepare", "known.txt", "--tokenizer", "tokenizer.json")
    result = data("prepare", "other.txt", "--tokenizer", "tokenizer.json", check=False)
    assert result.returncode == 2
    assert "cannot encode the character U+0416" in result.stderr
