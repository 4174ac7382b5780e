"""Corpora as CSV, TSV, Arrow and JSON give the documents that Python's own readers give."""

import csv
import gzip
import io
import json
import math
import random

import pyarrow as pa
import pytest

PARTS = [*'",;\t|\n\r\\[]{}: ', "\r\n", '""', "é", "中", "NaN", "word", "other"]
GENERATOR = random.Random(0)
DOCUMENTS = ["".join(GENERATOR.choices(PARTS, k=GENERATOR.randint(1, 150))) for _ in range(700)]
ROWS = [{"id": n, "text": text, "note": DOCUMENTS[-n]} for n, text in enumerate(DOCUMENTS)]
TABLE = pa.Table.from_pylist(ROWS)


def delimited(fields=("id", "text", "note"), **dialect):
    file = io.StringIO()
    writer = csv.DictWriter(file, fields, extrasaction="ignore", **dialect)
    writer.writeheader()
    writer.writerows(ROWS)
    return file.getvalue()


def arrow(table=TABLE, layout=pa.ipc.new_stream, **options):
    sink = pa.BufferOutputStream()
    with layout(sink, table.schema, options=pa.ipc.IpcWriteOptions(**options)) as writer:
        writer.write_table(table, max_chunksize=300)
    return sink.getvalue().to_pybytes()


def with_scores(*scores):
    return [row | {"score": scores[n % len(scores)]} for n, row in enumerate(ROWS)]


SAME_DOCUMENTS = {
    "a.csv": lambda: delimited(),
    "one-column.csv": lambda: delimited(["text"], quoting=csv.QUOTE_NONNUMERIC),
    "capitals.csv": lambda: delimited().replace("id,text", "ID, Text ", 1) + "  \n",
    "quoted.CSV": lambda: delimited(["text", "id"], quoting=csv.QUOTE_ALL, lineterminator="\n"),
    "excel.csv": lambda: "\ufeffsep=;\r\n" + delimited(delimiter=";") + ";;\r\n\r\n",
    "a.tsv": lambda: delimited(delimiter="\t"),
    "utf16.csv": lambda: delimited(delimiter="\t").encode("utf-16"),
    "a.csv.gz": lambda: gzip.compress(delimited().rstrip().encode()),
    "a.json": lambda: json.dumps(ROWS),
    "indented.json": lambda: json.dumps(with_scores(math.nan), indent=2, ensure_ascii=False),
    "strings.json.gz": lambda: gzip.compress(json.dumps(DOCUMENTS).encode()),
    "array.jsonl": lambda: json.dumps(ROWS),
    "objects.json": lambda: "\n".join(json.dumps(row, indent=1) for row in ROWS),
    "nan.jsonl": lambda: "\n".join(
        map(json.dumps, with_scores(math.nan, [math.inf, -math.inf], 1))
    ),
    "a.arrow": lambda: arrow(),
    "zstd.feather": lambda: arrow(layout=pa.ipc.new_file, compression="zstd"),
    "no-extension": lambda: arrow(pa.table({"text": pa.array(DOCUMENTS, pa.large_string())})),
}


@pytest.fixture
def read(ablate, byte_tokenizer, tmp_path):
    """The documents of a file with this content, or else the refusal."""

    def run(name, content):
        (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        done = ablate("tokenize", "--tokenizer", byte_tokenizer, name, cwd=tmp_path, check=False)
        if done.returncode != 0:
            assert done.returncode == 2, done.stderr
            return done.stderr
        return [bytes(i - 1 for i in json.loads(line)).decode() for line in done.stdout.split()]

    return run


@pytest.mark.parametrize("name", SAME_DOCUMENTS)
def test_each_row_is_a_document_exactly_as_stored(read, name):
    assert read(name, SAME_DOCUMENTS[name]()) == DOCUMENTS


def test_quotes_are_text_in_a_tsv_file_that_never_quotes(read):
    texts = ['"Whole."', '"Open', "plain", 'closed"', '"Hello," she said', 'a "b" c']
    assert read("a.tsv", "id\ttext\n" + "".join(f"1\t{text}\n" for text in texts)) == texts


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.csv", "id,body\n1,a\n", ':1: no field "text"'),
        ("a.csv", 'id,text\n1,"a\nb"\n2,c, d\n', ":4: the header has 2 columns and this row 3"),
        ("a.csv", "id,text\n1,a\nb\n", ":3: the header has 2 columns and this row 1"),
        ("a.csv", 'id,text\n1,"a \\"b\\" c"\n', ":2: text follows a closing quote"),
        ("a.csv", 'id,text\n1,a\n2,"cut\noff', ":3: a quote of this CSV row is never closed"),
        ("a.csv", b"id,text\n1,caf\xe9\n", ':2: the field "text" is not valid UTF-8'),
        ("a.json", '[\n{"text": "a"},\n{"text": "b"}', ":3: the JSON ends before it is complete"),
        ("a.json", '[\n{"text": "a"},\n7]', ":3: a JSON number"),
        ("a.json", '[{"text": "a"}]\n[{"text": "b"}]', ":2: more follows the JSON array"),
        ("a.json", '{\n "text": {\n  "0": "a"}}', ':1: the field "text" must be a string'),
        ("a.json", '{\n "data": [{"text": "a"}]}', ':1: no field "text"'),
        ("a.jsonl", '{"text": NaN}', ':1: the field "text" must be a string'),
        ("a.arrow", arrow()[:-8], ":701: the Arrow data is truncated"),
        ("a.arrow", arrow()[:-999], ":601: the Arrow data is truncated"),
        ("a.arrow", arrow(layout=pa.ipc.new_file)[:-9], ":1: the Arrow data is truncated"),
        ("a.arrow", arrow(pa.table({"input_ids": [[1]]})), ':1: no field "text"'),
    ],
    ids=lambda value: str(value)[:30],
)
def test_a_fault_is_refused_with_its_row(read, name, content, message):
    assert name + message in read(name, content)


def test_a_folder_that_datasets_saved(data, tmp_path):
    for split, table in (("train", TABLE[:600]), ("test", TABLE[600:])):
        folder = tmp_path / "set" / split
        folder.mkdir(parents=True)
        (folder / "data-00000-of-00001.arrow").write_bytes(arrow(table))
        (folder / "cache-0123456789abcdef.arrow").write_bytes(arrow(table))
        for name in ("state.json", "dataset_info.json"):
            (folder / name).write_text(json.dumps({"description": ""}, indent=2))
    (tmp_path / "set/dataset_dict.json").write_text('{"splits": ["train", "test"]}')
    (tmp_path / "a.json").write_text(json.dumps(ROWS[:600]))
    assert data("prepare", "set").dataset["digest"] == data("prepare", "a.json").dataset["digest"]


def test_json_documents_without_the_field_are_text_only_among_other_files(data, tmp_path):
    (tmp_path / "set").mkdir()
    for number in range(3):
        document = {"content": " ".join(DOCUMENTS[number::3])}
        (tmp_path / f"set/{number}.json").write_text(json.dumps(document, indent=2))
    refusal = data("prepare", "set", check=False).stderr
    assert '0.json:1: no field "text"' in refusal
    assert '"content"' in refusal
    assert data("prepare", "set", "--field", "content").dataset["documents"] == 3
    (tmp_path / "set/main.c").write_text("int main() {}")
    assert data("prepare", "set").dataset["documents"] == 4


def test_a_bad_row_of_csv_can_be_skipped(data, tmp_path):
    (tmp_path / "a.csv").write_bytes((delimited() + "1,too,many,cells\r\n").encode())
    (tmp_path / "a.json").write_text(json.dumps(ROWS))
    skipped = data("prepare", "a.csv", "--skip-bad").dataset
    assert skipped["skipped_rows"] == 1
    assert skipped["digest"] == data("prepare", "a.json").dataset["digest"]
