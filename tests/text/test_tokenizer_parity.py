"""`ablate tokenize` gives the ids that the `tokenizers` library gives."""

import functools
import json
import random
import unicodedata
from pathlib import Path

import pytest
from awkward_text import MARK, adversarial_documents, llama_tokenizer
from huggingface_hub import hf_hub_download
from tokenizers import Tokenizer, models, pre_tokenizers, trainers

ROOT = Path(__file__).resolve().parents[2]
HUB = {"gpt2": "openai-community/gpt2", "smollm2": "HuggingFaceTB/SmolLM2-135M-Instruct"}


@functools.cache
def download(name):
    try:
        return Path(hf_hub_download(HUB[name], "tokenizer.json"))
    except Exception as error:
        pytest.skip(f"cannot download the tokenizer of {HUB[name]}: {error}")


@pytest.fixture(params=["pythia", *HUB])
def published(request):
    if request.param in HUB:
        return download(request.param)
    return request.getfixturevalue("test_data") / "data/tokenizers/pythia/tokenizer.json"


@pytest.fixture
def assert_parity(ablate, tmp_path):
    """Compares the ids of `documents`, which `files` hold if there are any."""

    def check(tokenizer, documents, files=None):
        if files is None:
            files = [tmp_path / "documents.jsonl"]
            files[0].write_text("".join(json.dumps({"text": text}) + "\n" for text in documents))
        lines = ablate("tokenize", "--tokenizer", tokenizer, *files).stdout.splitlines()
        library = Tokenizer.from_file(str(tokenizer))
        encodings = library.encode_batch_fast(documents, add_special_tokens=False)
        for text, line, encoding in zip(documents, lines, encodings, strict=True):
            ours, theirs = json.loads(line), encoding.ids
            if ours != theirs:
                pairs = zip([*ours, None], [*theirs, None], strict=False)
                at = next(i for i, (a, b) in enumerate(pairs) if a != b)
                pytest.fail(f"{text[:200]!a}, id {at}: {ours[at:][:8]} != {theirs[at:][:8]}")

    return check


def read_documents(files):
    return [file.read_bytes().decode("utf-8-sig").replace("\r\n", "\n") for file in files]


def test_novel_and_wikipedia(published, assert_parity, test_data):
    corpus = test_data / "data/corpus"
    files = [corpus / "gutenberg/pride_and_prejudice.txt", corpus / "wikitext-2/wiki.valid.raw"]
    assert_parity(published, read_documents(files), files)


def test_source_code(published, assert_parity):
    files = sorted((ROOT / "common").rglob("*.cc"))
    assert files
    assert_parity(published, read_documents(files), files)


def encodable(tokenizer, documents):
    """Without the characters of which the vocabulary lacks a byte, as SmolLM2's does."""
    vocabulary = Tokenizer.from_file(str(tokenizer)).get_vocab()
    spell = pre_tokenizers.ByteLevel(add_prefix_space=False, use_regex=False).pre_tokenize_str
    lacking = {c for c in set("".join(documents)) if set(spell(c)[0][0]) - vocabulary.keys()}
    return [text.translate(dict.fromkeys(map(ord, lacking))) for text in documents]


def test_adversarial_unicode(published, assert_parity):
    assert_parity(published, encodable(published, adversarial_documents(10000)))


def test_adversarial_file_that_is_read_in_parts(published, assert_parity, tmp_path):
    file = tmp_path / "long.txt"
    text = "".join(encodable(published, adversarial_documents(30000)))
    file.write_bytes(text.replace("\0", "").encode())
    assert_parity(published, read_documents([file]), [file])


def test_huge_words(published, assert_parity):
    rng = random.Random(0)
    size = 100_000
    runs = [unit * size for unit in [" ", "\n", "a", "7", "=", "\u4e2d"]]
    letters = "".join(rng.choices("etaoinshr", k=size))
    assert_parity(published, [*runs, letters, "e" + "\u0301\u0323" * size])


@pytest.fixture(scope="module")
def small_vocabulary():
    """A tokenizer.json whose merges cross every kind of border, so that a wrong cut shows."""
    tokenizer = Tokenizer(models.BPE())
    tokenizer.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False, use_regex=False)
    trainer = trainers.BpeTrainer(
        vocab_size=3000,
        special_tokens=["<|endoftext|>"],
        initial_alphabet=pre_tokenizers.ByteLevel.alphabet(),
        show_progress=False,
    )
    tokenizer.train_from_iterator(adversarial_documents(3000), trainer)
    return tokenizer.to_str()


def byte_level(add_prefix_space=False, use_regex=True):
    flags = {"add_prefix_space": add_prefix_space, "use_regex": use_regex, "trim_offsets": True}
    return {"type": "ByteLevel", **flags}


def sequence(*steps, last=None):
    steps = [*steps, last or byte_level(use_regex=False)]
    return {"pre_tokenizer": {"type": "Sequence", "pretokenizers": steps}}


def split(pattern, behavior="Isolated", invert=False, kind="Regex"):
    return {"type": "Split", "pattern": {kind: pattern}, "behavior": behavior, "invert": invert}


def digits(individual):
    return {"type": "Digits", "individual_digits": individual}


def added(*flags, contents=("<mask>", "<m", "the", "e\u0301", "x")):
    names = ["single_word", "lstrip", "rstrip", "normalized", "special"]
    settings = {name: name in flags for name in names}
    tokens = [{"id": 9000 + i, "content": text, **settings} for i, text in enumerate(contents)]
    return {"added_tokens": tokens, "normalizer": {"type": "NFC"}}


QWEN = (
    r"(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}| ?[^\s\p{L}\p{N}]+[\r\n]*"
    r"|\s*[\r\n]+|\s+(?!\S)|\s+"
)
BEHAVIORS = ["Isolated", "Removed", "Contiguous", "MergedWithPrevious", "MergedWithNext"]
FEATURES = {
    "prefix space": {"pre_tokenizer": byte_level(add_prefix_space=True)},
    "prefix space after digits": sequence(digits(True), last=byte_level(add_prefix_space=True)),
    "runs of digits": sequence(digits(False)),
    "qwen": sequence(split(QWEN)),
    "llama 3": sequence(split(QWEN.replace(r"|\p{N}|", r"|\p{N}{1,3}|"))),
    "literal": sequence(split(".", kind="String"), split("[", "Removed", kind="String")),
    "anchors": sequence(split(r"^\S|\d$|(?<=a).")),
    **{
        f"{behavior} invert={invert}": sequence(split(r"[\s\-]|\p{Lu}", behavior, invert))
        for behavior in BEHAVIORS
        for invert in [False, True]
    },
    **{f"added {flag}": added(flag) for flag in ["single_word", "lstrip", "rstrip", "normalized"]},
    "added with every flag": added("single_word", "lstrip", "rstrip", "normalized", "special"),
    "added white space": added("rstrip", contents=["\n", "a"]),
    "ignore merges": {"model": {"ignore_merges": True, "merges": []}},
    "unknown": {"without": "a'\u0120", "model": {"unk_token": "<|endoftext|>"}},
    "fused": {"without": "a'\u0120", "model": {"unk_token": "<|endoftext|>", "fuse_unk": True}},
}


@pytest.fixture
def edited(small_vocabulary, tmp_path):
    """Writes the small tokenizer with some settings changed, and `without` some tokens."""

    def write(model=None, without="", **changes):
        config = json.loads(small_vocabulary) | {"pre_tokenizer": byte_level()} | changes
        bpe, gone = config["model"], set(without)
        bpe["vocab"] = {token: id for token, id in bpe["vocab"].items() if token not in gone}
        bpe["merges"] = [pair for pair in bpe["merges"] if gone.isdisjoint(pair)]
        bpe.update(model or {})
        path = tmp_path / "tokenizer.json"
        path.write_text(json.dumps(config))
        return path

    return write


@pytest.mark.parametrize("feature", FEATURES)
def test_feature(feature, edited, assert_parity):
    assert_parity(edited(**FEATURES[feature]), adversarial_documents(3000))


def metaspace(scheme, split):
    step = {"type": "Metaspace", "replacement": MARK, "prepend_scheme": scheme, "split": split}
    return {"normalizer": None, "pre_tokenizer": step}


def after_digits(scheme):
    last = metaspace(scheme, split=False)["pre_tokenizer"]
    return {"normalizer": None} | sequence(digits(True), last=last)


def llama_added(*flags):
    return {"added_tokens": added(*flags, contents=("<s>", "</s>", "the", "x"))["added_tokens"]}


LLAMA_FEATURES = {
    "normalizer": {},
    "normalizer and normalized tokens": llama_added("normalized"),
    "normalizer and tokens that strip": llama_added("lstrip", "rstrip", "single_word"),
    "no prefix": {"normalizer": {"type": "Replace", "pattern": {"String": " "}, "content": MARK}},
    **{
        f"metaspace {scheme} split={split}": metaspace(scheme, split)
        for scheme in ["first", "always", "never"]
        for split in [False, True]
    },
    "metaspace and normalized tokens": metaspace("first", False) | llama_added("normalized"),
    "metaspace and tokens that strip": metaspace("always", False) | llama_added("lstrip", "rstrip"),
    "metaspace of early files": {
        "normalizer": {"type": "NFC"},
        "pre_tokenizer": {"type": "Metaspace", "replacement": MARK, "add_prefix_space": True},
    },
    "first after digits": after_digits("first"),
    "always after digits": after_digits("always"),
    "ignore merges": metaspace("first", True) | {"model": {"ignore_merges": True, "merges": []}},
    "unknown": {"model": {"byte_fallback": False, "fuse_unk": False}},
    "fused": {"model": {"byte_fallback": False}},
}


@pytest.fixture
def llama(tmp_path):
    def write(model=None, **changes):
        config = json.loads(llama_tokenizer().to_str()) | changes
        config["model"].update(model or {})
        (tmp_path / "tokenizer.json").write_text(json.dumps(config))
        return tmp_path / "tokenizer.json"

    return write


@pytest.mark.parametrize("feature", LLAMA_FEATURES)
def test_feature_of_llama_2(feature, llama, assert_parity):
    assert_parity(llama(**LLAMA_FEATURES[feature]), adversarial_documents(2000))


@pytest.mark.parametrize("feature", ["normalizer", "metaspace first split=False"])
def test_llama_2_on_a_file_that_is_read_in_parts(feature, llama, assert_parity, tmp_path):
    file = tmp_path / "long.txt"
    file.write_bytes("".join(adversarial_documents(25000)).replace("\0", "").encode())
    assert_parity(llama(**LLAMA_FEATURES[feature]), read_documents([file]), [file])


def test_llama_2_on_huge_words(llama, assert_parity):
    rng = random.Random(0)
    units = [["the", "a", "x", "The"], ["a", "\u4e2d", "\U0001f600"], ["-"], ["\n", "\t"]]
    assert_parity(llama(), ["".join(rng.choices(each, k=60_000)) for each in units])


def test_every_character(edited, assert_parity):
    """The two sides' Unicode tables agree on letters, numbers, white space and NFC."""
    codes = [*range(0xD800), *range(0xF900, 0x20000), *range(0x2B700, 0x2B800)]
    codes += [*range(0x2F800, 0x2FA20), *range(0x32300, 0x32400)]
    documents = [
        f"a{c}\u0301 {c}\u0334\u0307 {unicodedata.normalize('NFD', c)}'s" for c in map(chr, codes)
    ]
    documents = ["".join(documents[i : i + 16]) for i in range(0, len(documents), 16)]
    # The space before each piece shows where it was cut.
    steps = [digits(False), split(r"\p{L}+|\p{N}|\s")]
    pre_tokenizer = sequence(*steps, last=byte_level(add_prefix_space=True, use_regex=False))
    assert_parity(edited(normalizer={"type": "NFC"}, **pre_tokenizer), documents)
