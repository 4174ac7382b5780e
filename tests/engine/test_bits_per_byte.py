"""`val_bits_per_byte`, against the size of the text that the tokens were made from."""

import json
import math

import pytest
from tokenizers import Tokenizer, models, normalizers, pre_tokenizers, trainers

from engine import attempt_spec, write_dataset
from training_runs import Run

END = "<|endoftext|>"
DOCUMENTS = [
    "The caf\u00e9 is shut.",
    "\u65e5\u672c   two  spaces\nand a line",
    "a <b> c \U0001f600",
    "x",
] * 5


def of_bytes():
    tokenizer = Tokenizer(models.BPE())
    tokenizer.pre_tokenizer = pre_tokenizers.Sequence(
        [pre_tokenizers.Digits(), pre_tokenizers.ByteLevel(add_prefix_space=False)]
    )
    alphabet = pre_tokenizers.ByteLevel.alphabet()
    trainer = trainers.BpeTrainer(vocab_size=280, special_tokens=[END], initial_alphabet=alphabet)
    tokenizer.train_from_iterator(DOCUMENTS, trainer)
    tokenizer.add_tokens(["<b>", "\u65e5"])
    return tokenizer


def of_characters(by_normalizer):
    """As Llama 2's, in its two spellings. Most characters fall back to bytes."""
    tokens = [END, *(f"<0x{byte:02X}>" for byte in range(256)), "\u2581", "a", "\u2581a", "\u00e9"]
    vocabulary = {token: number for number, token in enumerate(tokens)}
    tokenizer = Tokenizer(models.BPE(vocabulary, [("\u2581", "a")], byte_fallback=True))
    if by_normalizer:
        steps = [normalizers.Prepend("\u2581"), normalizers.Replace(" ", "\u2581")]
        tokenizer.normalizer = normalizers.Sequence(steps)
    else:
        tokenizer.pre_tokenizer = pre_tokenizers.Metaspace(prepend_scheme="first", split=False)
    return tokenizer


@pytest.mark.parametrize(
    "make",
    [of_bytes, lambda: of_characters(False), lambda: of_characters(True)],
    ids=["bytes", "metaspace", "normalizer"],
)
def test_it_is_all_the_nats_over_the_texts_bytes(bin_dir, device, tmp_path, make):
    tokenizer = make()
    end = tokenizer.token_to_id(END)
    ids = [each for text in DOCUMENTS for each in (end, *tokenizer.encode(text).ids)]
    vocabulary = tokenizer.get_vocab_size()
    write_dataset(tmp_path / "data", vocabulary, ids, ids)
    tokenizer.save(str(tmp_path / "data/tokenizer.json"))
    (tmp_path / "data/tokenizer_config.json").write_text(json.dumps({"eos_token": END}))
    model = {"hidden": 8, "ffn": 8, "heads": 2, "context": 16, "vocabulary": vocabulary}
    model["layer_mixers"] = ["mlp", "standard"]
    spec = attempt_spec(
        tmp_path / "data", tmp_path / "run", model, {"steps": 1, "batch": 1}, {"device": device}
    )
    metrics = Run(bin_dir / "ablate-engine", spec).succeed().metrics

    size = len("".join(DOCUMENTS).encode())
    for ending in ("", "_skip"):
        bits = metrics["val_loss" + ending] * (len(ids) - 1) / math.log(2)
        assert metrics["val_bits_per_byte" + ending] == pytest.approx(bits / size, rel=1e-12)
