"""Seeded texts on which tokenizers differ, and a vocabulary of Llama 2's kind for them."""

import functools
import json
import random

from tokenizers import Tokenizer, models, normalizers, trainers

MARK = "\u2581"

FRAGMENTS = [
    *["the", " the", "The", "a", "x", "_", "don't", "DON'T", "we'll", "'s", "'S", "'\u017f", "'"],
    *["0", "7", "2024", "3.14", "\u00bd", "\u00b2", "\u0663", "\u2167", "\U00011de0"],
    *["-", "--", ".", "?!", "<", "|", ">", "\\", '"', "$", "[", "]"],
    *["<|endoftext|>", "<|padding|>", "<|im_end|>", "<|endoftext", "<mask>", "<m"],
    *["<s>", "</s>", "<0x41>", MARK],
    # White space, and what only looks like it.
    *[" ", " ", " ", "  ", "   ", " " * 25, "\t", "\n", "\n\n", "\r", "\r\n", "\v", "\f"],
    *"\x85\xa0\u1680\u2000\u2001\u2028\u2029\u202f\u3000\u180e\u200b\u200d\ufeff\x1c\x1f",
    # Bytes that some vocabularies lack.
    *"\0\x04\x06\x13\x14\x16\x1d\x7f\xad\U00040000\U00080000\U000c0000\U0010ffff\ufffd",
    # Marks to reorder, pairs to compose, and characters that NFC replaces.
    *"e\u00e9\u0301\u0323\u0307\u0334\u0338\u0344\u0345\u212b\u2126\u0958\u0f73\ufb2c\u1e9b",
    *"\u1100\u1161\u11a7\u11a8\uac00\uac01\u09c7\u09be\u0dd9\u0dcf\u0dca\u304b\u3099\u4e2d\uf900",
    # Marks and pairs that are newer than the library's NFC tables.
    *"\u0897\u1df6\u1ac0\U00011935\U00011930\U000105d2\U0001611e",
    *["\U0001f600", "\U0001f469\u200d\U0001f4bb", "\u24b6", "\u0627\u0644", "\u0416"],
]


def adversarial_documents(count: int) -> list[str]:
    rng = random.Random(0)
    documents = ["", *FRAGMENTS]
    for _ in range(count):
        # A few fragments at a time, so that rare ones meet.
        pool = rng.sample(FRAGMENTS, rng.choice([2, 4, 8, len(FRAGMENTS)]))
        documents.append("".join(rng.choices(pool, k=rng.randint(1, 24))))
    return documents


@functools.cache
def llama_vocabulary() -> tuple[dict[str, int], list[tuple[str, str]]]:
    """It lacks the rarer characters, and its merges cross every kind of border."""
    learner = Tokenizer(models.BPE())
    learner.normalizer = normalizers.Replace(" ", MARK)
    trainer = trainers.BpeTrainer(vocab_size=1500, limit_alphabet=80, show_progress=False)
    learner.train_from_iterator(adversarial_documents(1500), trainer)
    learned = json.loads(learner.to_str())["model"]["vocab"]
    tokens = ["<unk>", "<s>", "</s>", *(f"<0x{byte:02X}>" for byte in range(256))]
    tokens += [token for token in learned if token not in tokens and "<0x" not in token]
    ids = {token: id for id, token in enumerate(tokens)}
    # As in a converted SentencePiece model, every way to make a token of two others is a merge.
    splits = [(token[:at], token[at:]) for token in tokens[259:] for at in range(1, len(token))]
    return ids, [(left, right) for left, right in splits if left in ids and right in ids]


def llama_tokenizer() -> Tokenizer:
    """As Llama 2's published tokenizer.json is built."""
    model = models.BPE(*llama_vocabulary(), unk_token="<unk>", fuse_unk=True, byte_fallback=True)
    tokenizer = Tokenizer(model)
    steps = [normalizers.Prepend(MARK), normalizers.Replace(" ", MARK)]
    tokenizer.normalizer = normalizers.Sequence(steps)
    tokenizer.add_special_tokens(["<unk>", "<s>", "</s>"])
    return tokenizer
