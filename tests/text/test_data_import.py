"""`ablate data import` on files laid out as nanoGPT, llm.c and Megatron write them."""

import gzip
import json
import pickle
import struct

import numpy as np
import pytest

IDS = np.random.default_rng(0).integers(0, 257, 150_000)


def llm_c(ids, magic=20240520, version=1, kind="<u2"):
    header = np.zeros(256, "<i4")
    header[:3] = magic, version, len(ids)
    return header.tobytes() + ids.astype(kind).tobytes()


def megatron_index(ids, code, width):
    lengths = np.array([len(part) for part in np.array_split(ids, 7)], "<i4")
    offsets = (np.cumsum(lengths) - lengths).astype("<i8") * width
    arrays = (lengths, offsets, np.arange(8, dtype="<i8"))
    return b"MMIDIDX\0\0" + struct.pack("<QBQQ", 1, code, 7, 8) + b"".join(map(bytes, arrays))


def test_a_folder_of_nanogpt(data, tmp_path):
    (tmp_path / "owt").mkdir()
    (tmp_path / "owt/prepare.py").write_text("print()")
    start = np.frombuffer(b"First Citizen", "u1") + 1
    train = np.concatenate([start, IDS[500:]])
    train.astype("<u2").tofile(tmp_path / "owt/train.bin")
    IDS[:500].astype("<u2").tofile(tmp_path / "owt/val.bin")
    IDS[:300].astype("<u2").tofile(tmp_path / "owt/test.bin")
    for _ in range(2):
        result = data("import", "owt", "--out", "set")
        assert np.array_equal(result.train, train)
        assert np.array_equal(result.validation, IDS[:500])
        assert "starts: First Citizen" in result.stderr
        assert "test.bin, a test split" in result.stderr


def test_shards_of_llm_c(data, tmp_path):
    parts = np.split(IDS, 3)
    for name, part in zip(["val_000000", "train_000001", "train_000002"], parts, strict=True):
        (tmp_path / f"fineweb_{name}.bin").write_bytes(llm_c(part))
    result = data("import", "*.bin", "--validation-tokens", 99, "--out", "a")
    assert np.array_equal(result.train, IDS[50_000:])
    assert np.array_equal(result.validation, IDS[:99])

    result = data("import", "*_train_*", "--validation", "*2.bin", "--out", "b")
    assert np.array_equal(result.train, parts[1])
    assert np.array_equal(result.validation, parts[2])


def test_ids_of_32_bits(data, byte_tokenizer, tmp_path):
    tokenizer = json.loads(byte_tokenizer.read_text())
    tokenizer["model"]["vocab"]["last"] = 128_255
    (tmp_path / "wide.json").write_text(json.dumps(tokenizer))
    ids = np.arange(128_256)
    (tmp_path / "llama.bin").write_bytes(llm_c(ids, 20240801, 7, "<u4"))
    ids.astype("<u4").tofile(tmp_path / "bare.bin")
    result = data("import", "llama.bin", "--tokenizer", "wide.json", "--out", "a")
    assert len(result.validation) == 4096
    assert np.array_equal(np.setdiff1d(ids, result.validation), result.train)
    bare = data("import", "bare.bin", "--bits", 32, "--tokenizer", "wide.json", "--out", "b")
    assert bare.dataset["digest"] == result.dataset["digest"]

    ids[::-1].astype("<u4").tofile(tmp_path / "bare.bin")
    options = ["--bits", 16, "--tokenizer", "wide.json", "--out", "c"]
    assert "say so with --bits 32" in data("import", "bare.bin", *options, check=False).stderr


@pytest.mark.parametrize(("bits", "code"), [(8, 1), (16, 8), (32, 4), (64, 5)])
def test_every_width_gives_the_same_ids_by_option_or_by_megatrons_index(data, tmp_path, bits, code):
    ids = IDS[:20_000] % 256
    ids.astype("<u2").tofile(tmp_path / "plain.bin")
    ids.astype(f"<u{bits // 8}").tofile(tmp_path / "a.bin")
    digest = data("import", "plain.bin", "--out", "set").dataset["digest"]
    assert data("import", "a.bin", "--bits", bits, "--out", "a").dataset["digest"] == digest
    for wrong in {8, 16, 32} & set(range(bits)):
        refused = data("import", "a.bin", "--bits", wrong, "--out", "b", check=False)
        assert f"say so with --bits {bits}" in refused.stderr

    (tmp_path / "a.idx").write_bytes(megatron_index(ids, code, bits // 8))
    for names in (["a.bin"], ["a.idx", "a.bin"], ["a.*"]):
        assert data("import", *names, "--out", "a").dataset["digest"] == digest
    (tmp_path / "a.bin").write_bytes((tmp_path / "a.bin").read_bytes()[:-8])
    assert "index promises" in data("import", "a.bin", "--out", "b", check=False).stderr


def test_an_unwritten_stretch_is_found_across_two_reads(data, tmp_path):
    np.insert(IDS // 2 + 1, 2**16 - 5000, [0] * 10_000).astype("<u2").tofile(tmp_path / "train.bin")
    IDS[:500].astype("<u2").tofile(tmp_path / "val.bin")
    refusal = data("import", "*.bin", "--out", "set", check=False).stderr
    assert "ids from position 60536 on are all 0" in refusal


def test_a_little_padding_is_no_unwritten_end(data, tmp_path):
    np.pad(IDS, (0, 1000)).astype("<u2").tofile(tmp_path / "train.bin")
    (IDS[:500] // 2 + 1).astype("<u2").tofile(tmp_path / "val.bin")
    assert len(data("import", "*.bin", "--out", "set").train) == len(IDS) + 1000


def test_nanogpts_ids_of_characters_are_refused(data, tmp_path):
    (IDS % 60).astype("<u2").tofile(tmp_path / "train.bin")
    (tmp_path / "meta.pkl").write_bytes(pickle.dumps({"vocab_size": 60, "stoi": {}, "itos": {}}))
    assert "single characters" in data("import", "train.bin", "--out", "set", check=False).stderr


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (lambda: llm_c(IDS)[:-2], "the llm.c header promises 150000 ids"),
        (lambda: llm_c(IDS)[:6], "the llm.c header promises"),
        (lambda: llm_c(IDS, version=2), "the llm.c header has version 2"),
        (lambda: llm_c(IDS, magic=20240522), "this is a model, a tokenizer or an evaluation set"),
        (lambda: llm_c(np.append(IDS, 257)), "id 257 at position 150000 is outside"),
        (lambda: IDS.astype("<u2").tobytes()[:-1], "299999 bytes are no whole number"),
        (lambda: IDS.astype("<u4").tobytes(), "the ids look wider"),
        (lambda: b"\x93NUMPY\x01\x00", "this is a NumPy array"),
        (lambda: IDS.astype("<i8").tobytes(), "the ids have 64 bits"),
        (lambda: IDS.astype("<f4").tobytes(), "the ids are floating-point"),
        (lambda: IDS.astype("<f8").tobytes(), "the ids are floating-point"),
        (lambda: b"Plain words.\n" * 100, "this looks like text"),
        (lambda: gzip.compress(llm_c(IDS)), "decompress the file first"),
        (lambda: pickle.dumps([*range(99)], 4), "this is a Python pickle"),
        (lambda: b"PK\3\4" + llm_c(IDS), "this is a ZIP archive"),
        (lambda: struct.pack("<Q", 9) + b'{"ids":1}' + bytes(99), "this is a safetensors file"),
        (lambda: struct.pack("<3I2H", 1, 12, 16, 7, 8), "this is a chunk of litdata"),
        (lambda: llm_c(IDS, magic=7), "the file starts with a header"),
        (lambda: megatron_index(IDS, 8, 2), "this is an index of Megatron"),
        (lambda: llm_c(np.pad(IDS, (0, 5000))), "the last 4096 or more ids are all 0"),
        (lambda: np.pad(IDS[:900] + 1, (0, 100)).astype("<u2").tobytes(), "the last 100 ids are"),
        (lambda: llm_c(np.insert(IDS, 70_000, [0] * 20_000)), "8192 or more ids from position"),
        (lambda: b"", "the file is empty"),
    ],
)
def test_a_bad_file_leaves_nothing(data, tmp_path, content, message):
    (tmp_path / "a.bin").write_bytes(content())
    result = data("import", "a.bin", "--out", "set", check=False)
    assert result.returncode == 2
    assert f"a.bin: {message}" in result.stderr
    assert [path.name for path in tmp_path.iterdir()] == ["a.bin"]


def test_the_working_directory_is_not_replaced(ablate, byte_tokenizer, tmp_path):
    IDS.astype("<u2").tofile(tmp_path / "train.bin")
    (tmp_path / "empty").mkdir()
    arguments = ("../train.bin", "--tokenizer", byte_tokenizer, "--out", ".")
    result = ablate("data", "import", *arguments, cwd=tmp_path / "empty", check=False)
    assert result.returncode == 2
    assert "name a new folder inside it" in result.stderr
