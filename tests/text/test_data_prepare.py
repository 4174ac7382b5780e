"""`ablate data prepare`: formats, faults, copies and resuming."""

import gzip
import json
import random
import re
import resource
import signal
import struct
import subprocess
import time
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import zstandard


def make_documents(count, words=40, seed=0):
    rng = random.Random(seed)
    parts = ["an", "the", "é", "中", "\U0001f600", '"', "\\", "\n", "\r\n", "7", "  ", "\t"]
    return [f"{seed}.{n} " + " ".join(rng.choices(parts, k=words)) for n in range(count)]


def lines(documents, field="text"):
    rows = ({"meta": {"text": 1}, field: text} for text in documents)
    return "".join(json.dumps(row, ensure_ascii=False) + "\n" for row in rows).encode()


def parquet(column, **options):
    sink = pa.BufferOutputStream()
    pq.write_table(pa.table({"id": range(len(column)), "text": column}), sink, **options)
    return sink.getvalue().to_pybytes()


def zstd(content):
    return zstandard.ZstdCompressor(write_checksum=True).compress(content)


def with_long_window(content):
    """A frame that asks for 1 GiB, as `zstd --long=30` writes to a pipe."""
    parameters = zstandard.ZstdCompressionParameters(window_log=20)
    stream = zstandard.ZstdCompressor(compression_params=parameters).compressobj()
    frame = bytearray(stream.compress(content) + stream.flush())
    frame[5] = (30 - 10) << 3
    assert zstandard.get_frame_parameters(frame).window_size == 1 << 30
    return bytes(frame)


def text_of(ids):
    return bytes(max(int(id) - 1, 0) for id in ids)


DOCUMENTS = make_documents(900)
CLEAN = lines(DOCUMENTS)
WINDOWS = b"\r\n" + CLEAN.replace(b"\n", b"\r\n \r\n").rstrip()
SKIPPABLE_FRAME = struct.pack("<II", 0x184D2A50, 4) + b"size"

SAME_DOCUMENTS = {
    "windows.jsonl": lambda: b"\xef\xbb\xbf" + WINDOWS,
    "utf16.jsonl": lambda: WINDOWS.decode().encode("utf-16"),
    "c4-train.00000-of-01024.json.gz": lambda: gzip.compress(CLEAN),
    "example_train_0.jsonl.zst": lambda: zstd(CLEAN),
    "frames.jsonl.zst": lambda: SKIPPABLE_FRAME + zstd(CLEAN[:999]) + zstd(b"") + zstd(CLEAN[999:]),
    "long.zst": lambda: with_long_window(CLEAN),
    "groups.parquet": lambda: parquet(DOCUMENTS, row_group_size=70),
    "large.parquet": lambda: parquet(pa.array(DOCUMENTS, pa.large_string()), compression="zstd"),
    "dictionary.parquet": lambda: parquet(pa.array(DOCUMENTS).dictionary_encode()),
    "no-extension": lambda: parquet(pa.array([text.encode() for text in DOCUMENTS])),
}


def test_every_format_gives_the_same_dataset(data, tmp_path):
    (tmp_path / "clean.jsonl").write_bytes(CLEAN)
    clean = data("prepare", "clean.jsonl")
    assert clean.dataset["documents"] == len(DOCUMENTS)
    stored = text_of(clean.train) + text_of(clean.validation)
    assert sorted(stored) == sorted("".join(text + "\0" for text in DOCUMENTS).encode())
    for name, content in SAME_DOCUMENTS.items():
        (tmp_path / name).write_bytes(content())
        assert data("prepare", name).dataset["digest"] == clean.dataset["digest"], name

    (tmp_path / "parts").mkdir()
    for part in range(5):
        (tmp_path / f"parts/{part}.jsonl").write_bytes(lines(DOCUMENTS[part::5], "body"))
    pq.write_table(pa.table({"body": pa.array([], pa.string())}), tmp_path / "parts/none.parquet")
    parts = data("prepare", "parts", "--field", "body", "--threads", 12)
    assert parts.dataset["digest"] == clean.dataset["digest"]


def invalid_strings():
    column = pa.array([b"caf\xe9", *(text.encode() for text in DOCUMENTS)])
    return parquet(column.view(pa.string()))


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.jsonl", lambda: b'\n{"text": "caf\xe9"}\n' + CLEAN, ":2: byte 0xE9 is not valid UTF-8"),
        ("a.jsonl", lambda: CLEAN + b'{"body": ""}', ':901: no field "text"'),
        ("a.jsonl", lambda: CLEAN + b'{"text": "cut', ":901: not valid JSON"),
        ("a.parquet", lambda: parquet([*DOCUMENTS, None]), ':901: the field "text" must be a'),
        ("a.parquet", invalid_strings, ':1: the field "text" is not valid UTF-8'),
    ],
)
def test_a_bad_row_is_an_error_or_a_counted_skip(data, tmp_path, name, content, message):
    (tmp_path / name).write_bytes(content())
    refused = data("prepare", name, "--out", "out", check=False)
    assert refused.returncode == 2
    assert name + message in refused.stderr
    assert not [*tmp_path.glob("**/*.tokens*"), *tmp_path.glob("**/*.partial")]

    (tmp_path / "clean.jsonl").write_bytes(CLEAN)
    first, again = (data("prepare", name, "--skip-bad") for _ in range(2))
    assert name + message in first.stderr
    assert "Skipped 1 bad row\n" in first.stderr
    assert again.stderr == "Skipped 1 bad row\n"
    assert again.dataset["skipped_rows"] == 1
    assert again.dataset["digest"] == data("prepare", "clean.jsonl").dataset["digest"]
    assert data("prepare", name, check=False).returncode == 2


def with_flipped_page():
    content = bytearray(parquet(DOCUMENTS, compression="none", write_page_checksum=True))
    content[content.index(b"0.5 ")] ^= 1
    return bytes(content)


EXTRA = make_documents(3, seed=1)
CUT_OFF = lines(make_documents(1, seed=2))


@pytest.mark.parametrize(
    ("name", "content", "message", "kept"),
    [
        ("a.gz", lambda: gzip.compress(lines(EXTRA) + CUT_OFF, 0)[:-30], ":4: the gzip", EXTRA),
        ("a.zst", lambda: zstd(lines(EXTRA)) + zstd(CUT_OFF)[:-9], ":4: the zstd data is", EXTRA),
        ("a.jsonl.zst", lambda: b"", ":1: the compressed file is empty", []),
        ("a.parquet", lambda: parquet(EXTRA)[:-9], ": the Parquet data is truncated", []),
        ("a.parquet", lambda: b"<html>404</html>", ": the Parquet data is truncated", []),
        ("a.parquet", with_flipped_page, ":1: the Parquet data is truncated or damaged", []),
        ("a.txt", lambda: b"a word\n" * 99_999 + b"\xff", ":100000: byte 0xFF", []),
    ],
)
def test_a_damaged_file_is_an_error_or_a_counted_skip(data, tmp_path, name, content, message, kept):
    (tmp_path / name).write_bytes(content())
    (tmp_path / "clean.jsonl").write_bytes(CLEAN)
    refused = data("prepare", "clean.jsonl", name, check=False)
    assert refused.returncode == 2
    assert name + message in refused.stderr

    skipped = data("prepare", name, "clean.jsonl", "--skip-bad").dataset
    assert (skipped["skipped_rows"], skipped["skipped_files"]) == (0, 1)
    (tmp_path / "kept.jsonl").write_bytes(lines(kept) + CLEAN)
    assert skipped["digest"] == data("prepare", "kept.jsonl").dataset["digest"]


def test_a_row_that_cannot_be_encoded_is_an_error_or_a_counted_skip(data, byte_tokenizer, tmp_path):
    tokenizer = json.loads(byte_tokenizer.read_text())
    del tokenizer["model"]["vocab"]["~"]
    (tmp_path / "partial.json").write_text(json.dumps(tokenizer))
    (tmp_path / "clean.jsonl").write_bytes(CLEAN)
    (tmp_path / "a.jsonl").write_bytes(CLEAN + lines(["some ~ text"]))
    options = ("--tokenizer", "partial.json")
    assert "a.jsonl:901: " in data("prepare", "a.jsonl", *options, check=False).stderr
    skipped = data("prepare", "a.jsonl", *options, "--skip-bad").dataset
    assert skipped["skipped_rows"] == 1
    assert skipped["digest"] == data("prepare", "clean.jsonl", *options).dataset["digest"]


@pytest.mark.parametrize(("unit", "code"), [("中文，没有空格。", 0), ("etaoin", 0), ("e", 2)])
def test_text_without_spaces_takes_little_memory(bin_dir, byte_tokenizer, tmp_path, unit, code):
    tokenizer = json.loads(byte_tokenizer.read_text())
    tokenizer["model"]["vocab"] |= {"ee": 257, "ta": 258}
    tokenizer["model"]["merges"] = [["e", "e"], ["t", "a"]]
    (tmp_path / "merges.json").write_text(json.dumps(tokenizer))
    (tmp_path / "a.txt").write_text(unit * (12_000_000 // len(unit.encode())))
    (tmp_path / "val.txt").write_text(DOCUMENTS[0])
    command = [bin_dir / "ablate", "data", "prepare", "a.txt", "val.txt", "--threads", "1"]

    def limit_memory():
        resource.setrlimit(resource.RLIMIT_DATA, (80 << 20, 80 << 20))

    result = subprocess.run(
        [*command, "--tokenizer", "merges.json"],
        cwd=tmp_path,
        env={"ABLATE_CACHE": tmp_path / "cache"},
        preexec_fn=limit_memory,
        capture_output=True,
        text=True,
    )
    assert result.returncode == code, result.stderr


def test_a_missing_column_lists_the_others(data, tmp_path):
    (tmp_path / "a.parquet").write_bytes(parquet(DOCUMENTS))
    refused = data("prepare", "a.parquet", "--field", "body", check=False)
    assert 'a.parquet:1: no field "body"' in refused.stderr
    assert '"id", "text"' in refused.stderr


def test_training_has_no_copy_of_validation_text(data, tmp_path):
    rng = random.Random(0)
    documents = [rng.randbytes(40).hex() for _ in range(400)]
    (tmp_path / "a.jsonl").write_bytes(lines(documents * 3))
    result = data("prepare", "a.jsonl", "--validation-tokens", 1000)
    train, validation = text_of(result.train), text_of(result.validation)
    assert len(validation) == 1000
    assert not any(validation[at : at + 16] in train for at in range(len(validation) - 16))
    counts = [train.count(text.encode()) for text in documents]
    assert set(counts) == {0, 3}
    assert result.dataset["documents"] == 3 * counts.count(3) + counts.count(0)
    stored = train.split(b"\0")
    assert sum(a == b for a, b in zip(stored, stored[1:], strict=False)) < 20


def test_the_out_folder_is_never_overwritten(data, tmp_path):
    (tmp_path / "a.jsonl").write_bytes(CLEAN)
    cached = data("prepare", "a.jsonl").dataset
    for _ in range(2):
        result = data("prepare", "./a.jsonl", "--out", "sets/a/")
        assert "Tokenizing" not in result.stderr
        assert result.dataset["digest"] == cached["digest"]
    assert [path.name for path in (tmp_path / "sets").iterdir()] == ["a"]
    other = data("prepare", "a.jsonl", "--validation-tokens", 9, "--out", "sets/a", check=False)
    assert (other.returncode, "holds another dataset" in other.stderr) == (2, True)
    assert "is not an empty folder" in data("prepare", "a.jsonl", "--out", ".", check=False).stderr
    assert data("prepare", "a.jsonl", "--out", "train.bin", check=False).returncode == 2


def test_files_of_the_user_beside_a_dataset_stay(data, tmp_path):
    (tmp_path / "a.jsonl").write_bytes(CLEAN)
    cached = Path(data("prepare", "a.jsonl").dataset["dir"])
    (cached / "train.tokens").unlink()
    own = [cached / "notes", *(tmp_path / name for name in (".out.lock", ".out.partial/result/a"))]
    own.append(tmp_path / "other/dataset.json")
    for file in own:
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text("mine")
    data("prepare", "a.jsonl", "--out", "out")
    assert "not an empty folder" in data("prepare", "a.jsonl", "--out", "other", check=False).stderr
    assert [file.read_text() for file in own] == ["mine"] * 4


@pytest.fixture
def long_corpus(tmp_path):
    """Four files of about 3M byte tokens each; the first is one document."""
    folder = tmp_path / "corpus"
    folder.mkdir()
    texts = make_documents(40, words=1000)
    parts = [[f"{part} {n} {texts[n % 40]}" for n in range(1000)] for part in range(4)]
    (folder / "0.txt").write_text("\n".join(parts[0]))
    (folder / "1.jsonl.zst").write_bytes(zstd(b"bad\n" + lines(parts[1])))
    (folder / "2.parquet").write_bytes(parquet([None, *parts[2]], row_group_size=300))
    (folder / "3.jsonl").write_bytes(lines(parts[3]))
    return folder


def test_resumes_after_being_killed(data, bin_dir, byte_tokenizer, long_corpus, tmp_path):
    command = [bin_dir / "ablate", "data", "prepare", long_corpus, "--skip-bad"]
    cache = tmp_path / "interrupted"

    def saves():
        return {path: path.read_bytes() for path in cache.glob("*.partial/work/*.state")}

    # The first attempt has two lanes, and the others go on with one thread.
    for threads, ending in [(8, signal.SIGKILL), (1, signal.SIGTERM), (1, signal.SIGKILL)]:
        before = saves()
        arguments = [*command, "--tokenizer", byte_tokenizer, "--threads", str(threads)]
        with subprocess.Popen(arguments, env={"ABLATE_CACHE": cache}) as process:
            # It runs in short turns, so that it cannot finish while this test waits for a core.
            while saves() == before:
                assert process.poll() is None
                process.send_signal(signal.SIGCONT)
                time.sleep(0.001)
                process.send_signal(signal.SIGSTOP)
            process.send_signal(ending)
            process.send_signal(signal.SIGCONT)
        assert not list(cache.glob("datasets/*"))

    resumed = data("prepare", long_corpus, "--skip-bad", cache="interrupted")
    assert "Resuming after" in resumed.stderr
    whole = data("prepare", long_corpus, "--skip-bad", "--threads", 2)
    assert resumed.dataset | {"dir": ""} == whole.dataset | {"dir": ""}
    assert resumed.dataset["skipped_rows"] == 2
    assert not list(cache.glob("*.partial"))


def test_resumes_after_a_failed_write(data, bin_dir, byte_tokenizer, long_corpus, tmp_path):
    """Limits on a file's size stop it at fixed places, the first within a document."""
    command = [bin_dir / "ablate", "data", "prepare", long_corpus, "--skip-bad", "--threads", "2"]
    resumed_after = []
    for megabytes in (3, 10, 19):

        def limit_files(size=megabytes << 20):
            signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
            resource.setrlimit(resource.RLIMIT_FSIZE, (size, size))

        result = subprocess.run(
            [*command, "--tokenizer", byte_tokenizer],
            env={"ABLATE_CACHE": tmp_path / "full"},
            preexec_fn=limit_files,
            capture_output=True,
            text=True,
        )
        assert (result.returncode, "File too large" in result.stderr) == (1, True)
        resumed_after += map(int, re.findall(r"Resuming after (\d+)", result.stderr))
    assert 0 < resumed_after[0] < resumed_after[1]
    resumed = data("prepare", long_corpus, "--skip-bad", cache="full").dataset
    assert resumed | {"dir": ""} == data("prepare", long_corpus, "--skip-bad").dataset | {"dir": ""}


def test_a_sweep_reuses_what_was_prepared(ablate, data, byte_tokenizer, tmp_path):
    (tmp_path / "a.parquet").write_bytes(parquet([*DOCUMENTS, None]))
    data("prepare", "a.parquet", "--skip-bad", "--out", "set")
    sweep = {
        "name": "reuse",
        "variants": ["mlp"],
        "model": {"hidden": 32, "ffn": 64, "layers": 2, "heads": 2, "context": 16},
        "train": {"steps": 5, "batch": 2, "lr": 0.001},
    }
    text = {"text": ["a.parquet"], "tokenizer": str(byte_tokenizer), "skip_bad": True}
    plans = []
    for section, cache in [(text, "cache"), ({"dataset": "set"}, "empty")]:
        (tmp_path / "sweep.yaml").write_text(json.dumps(sweep | {"data": section}))
        environment = {"ABLATE_CACHE": str(tmp_path / cache)}
        plan = ablate("plan", tmp_path / "sweep.yaml", "--format", "json", env=environment)
        assert "Tokenizing" not in plan.stderr
        plans.append([row["run"] for row in json.loads(plan.stdout)])
    assert plans[0] == plans[1]
    assert all(plans[0])


def test_a_named_tokenizer_must_be_fetched(data, tmp_path):
    (tmp_path / "a.jsonl").write_bytes(CLEAN)
    result = data("prepare", "a.jsonl", "--tokenizer", "pythia", check=False)
    assert (result.returncode, "run `ablate data fetch" in result.stderr) == (2, True)
