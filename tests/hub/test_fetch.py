"""`ablate data fetch`: what it takes, and where it puts it."""

import json
import random
import urllib.request
from dataclasses import replace
from pathlib import Path

import pytest
from local_hub import COMMIT, FINEWEB, PYTHIA, SLIMPAJAMA, TASKS, WIKITEXT


def part(index):
    return f"train-{index:05}-of-00010.parquet"


@pytest.fixture
def slimpajama(hub):
    """Ten parts of one size, and so of 62.7B tokens each."""
    for index in range(10):
        hub.files[f"{SLIMPAJAMA}/data/{part(index)}"] = random.Random(index).randbytes(1000)
    hub.files[f"{SLIMPAJAMA}/data/test-00000-of-00001.parquet"] = b"held out"


def names(result):
    return [Path(row["path"]).name for row in result.rows]


def test_a_tokenizer_and_the_nine_tasks(hub, fetch, cache):
    hub.files[f"{PYTHIA}/tokenizer.json"] = b"the tokenizer"
    hub.files[f"{PYTHIA}/model.safetensors"] = b"not wanted"
    for task, name in TASKS.items():
        hub.files[name] = task.encode()
        hub.files[name.rpartition("/")[0] + "/train-00000-of-00001.parquet"] = b"not wanted"
    result = fetch("Pythia", "tasks")
    assert {row["path"]: Path(row["path"]).read_text() for row in result.rows} == {
        str(cache / "tokenizers/pythia/tokenizer.json"): "the tokenizer"
    } | {str(cache / f"tasks/{task}.parquet"): task for task in TASKS}
    assert len(list((cache / "tasks").iterdir())) == 9
    assert "fetching tasks/piqa.parquet" in result.stderr
    assert "Fetched 10 files" in result.stderr


@pytest.mark.parametrize(
    ("tokens", "parts"), [("1", 1), ("62.7B", 1), ("62_700_000_001", 2), ("3e11", 5), ("1T", 10)]
)
def test_an_amount_is_the_first_parts_that_hold_it(hub, fetch, slimpajama, tokens, parts):
    result = fetch("slimpajama", "--tokens", tokens)
    assert names(result) == [part(index) for index in range(parts)]
    for row, name in zip(result.rows, names(result), strict=True):
        assert Path(row["path"]).read_bytes() == hub.files[f"{SLIMPAJAMA}/data/{name}"]
    assert len(hub.asked("/tree/")) == 4
    assert len(hub.asked(f"/resolve/{COMMIT}/")) == parts


def test_fineweb_goes_by_the_sizes_of_its_parts(hub, fetch):
    for index, size in enumerate([100, 500, 400]):
        hub.files[f"{FINEWEB}/sample/100BT/000_0000{index}.parquet"] = bytes(size)
    assert names(fetch("fineweb", "--tokens", "10B")) == ["000_00000.parquet"]
    assert len(fetch("fineweb", "--tokens", "60B").rows) == 2


def test_the_wikitext_corpus_is_its_training_split_alone(hub, fetch, cache):
    hub.files[TASKS["wikitext"]] = b"test"
    for split in ("train", "validation", "test"):
        name = f"{WIKITEXT}/wikitext-103-raw-v1/wikitext-103-raw-v1-{split}.parquet"
        hub.files[name] = split.encode()
    fetch("wikitext")
    assert [file.read_text() for file in (cache / "corpora/wikitext").iterdir()] == ["train"]
    assert (cache / "tasks/wikitext.parquet").read_text() == "test"


def test_more_adds_files_by_the_first_listing(hub, fetch, slimpajama):
    fetch("slimpajama", "--tokens", "1B")
    hub.files[f"{SLIMPAJAMA}/data/train-0.parquet"] = b"a later upload, which sorts first"
    hub.requests.clear()
    result = fetch("slimpajama", "--tokens", "100B")
    assert names(result) == [part(0), part(1)]
    assert [row["state"] for row in result.rows] == ["cached", "fetched"]
    assert not hub.asked("/api/")


def test_what_is_there_needs_no_network_unless_it_is_damaged(hub, fetch, slimpajama):
    path = Path(fetch("slimpajama", "--tokens", "1B").rows[0]["path"])
    hub.requests.clear()
    assert "Nothing is missing" in fetch("slimpajama", "--tokens", "1B").stderr
    assert not hub.requests

    sound = path.read_bytes()
    path.write_bytes(sound[::-1])
    assert "differs from the Hub's file" in fetch("slimpajama", "--tokens", "1B").stderr
    assert path.read_bytes() == sound
    assert path.with_name(f".{path.name}.replaced-1").read_bytes() == sound[::-1]


def test_a_users_file_in_the_way_is_never_replaced(hub, fetch, cache):
    hub.files[f"{PYTHIA}/tokenizer.json"] = b"the tokenizer"
    own = cache / "tokenizers/pythia/tokenizer.json"
    own.parent.mkdir(parents=True)
    own.write_text("mine")
    for _ in range(2):
        result = fetch("pythia", check=False)
        assert (result.returncode, own.read_text()) == (2, "mine")
        assert f"{own} was not fetched" in result.stderr


def test_a_dry_run_writes_no_file(hub, fetch, cache, slimpajama):
    result = fetch("slimpajama", "--tokens", "100B", "--dry-run")
    assert [(row["state"], row["bytes"]) for row in result.rows] == [("missing", 1000)] * 2
    assert not hub.asked("/resolve/")
    assert not [path for path in cache.rglob("*") if path.is_file()]


def test_a_mirrors_link_to_the_hub_is_followed_on_the_mirror(hub, fetch, slimpajama):
    def link_elsewhere(answer):
        link = answer.headers["Link"].replace(hub.api.origin, hub.storage.origin)
        return replace(answer, headers={"Link": '</first>; rel="prev", ' + link})

    hub.fault("/tree/", link_elsewhere, times=3)
    assert len(fetch("slimpajama", "--tokens", "1T", "--dry-run").rows) == 10
    assert {request.origin for request in hub.requests} == {hub.api.origin}


def test_an_endpoint_may_have_a_path(hub, fetch):
    fetch("pythia", check=False, HF_ENDPOINT=hub.api.origin + "/mirror/")
    assert hub.requests[0].path.startswith(f"/mirror/api/models/{PYTHIA}/tree/")


def test_a_download_that_cannot_fit_does_not_start(hub, fetch):
    def enormous(answer):
        lfs = {"oid": "0" * 64, "size": 1 << 40}
        entries = [{"type": "file", "path": f"data/{part(i)}", "lfs": lfs} for i in range(10_000)]
        return replace(answer, status=200, body=json.dumps(entries).encode())

    hub.fault("/tree/", enormous)
    result = fetch("slimpajama", "--tokens", "627B", check=False)
    assert (result.returncode, hub.asked("/resolve/")) == (1, [])
    assert "GB free; make room" in result.stderr


@pytest.mark.parametrize(
    ("arguments", "variables", "cause"),
    [
        (["slimpajma"], {}, "did you mean 'slimpajama'?"),
        (["slimpajama"], {}, "say how much of slimpajama to fetch with --tokens"),
        (["fineweb", "--tokens", "lots"], {}, "--tokens: the amount must be a whole number"),
        (["pythia", "--tokens", "1B"], {}, "--tokens goes with a corpus's name"),
        (["pythia", "--set", "seeds=2"], {}, "--set goes with a sweep's file"),
        (["absent.yaml"], {}, "absent.yaml: cannot read it"),
        (["pythia"], {"HF_ENDPOINT": "file:///tmp"}, "HF_ENDPOINT must be an http or https URL"),
        (["pythia"], {"HF_TOKEN": "hf_one\r\nHost: two"}, "HF_TOKEN holds a space"),
    ],
)
def test_bad_input_asks_nothing_of_the_hub(hub, fetch, arguments, variables, cause):
    result = fetch(*arguments, check=False, **variables)
    assert (result.returncode, hub.requests) == (2, [])
    assert cause in result.stderr
    assert "hf_one" not in result.stderr


@pytest.mark.parametrize(("name", "vocabulary"), [("pythia", 50_277), ("gpt2", 50_257)])
def test_a_tokenizer_from_the_real_hub(ablate, fetch, test_data, name, vocabulary):
    """Needs the network, and so runs only where the test data has been asked for."""
    endpoint = "https://huggingface.co"
    repository = {"pythia": PYTHIA, "gpt2": "openai-community/gpt2"}[name]
    try:
        urllib.request.urlopen(f"{endpoint}/api/models/{repository}/tree/main", timeout=20).close()
    except OSError as error:
        pytest.skip(f"{repository} cannot be reached: {error}")
    tokenizers = pytest.importorskip("tokenizers")

    path = fetch(name, HF_ENDPOINT=endpoint).rows[0]["path"]
    reference = tokenizers.Tokenizer.from_file(path)
    assert reference.get_vocab_size() == vocabulary
    text = Path(path).with_name("text.txt")
    text.write_text("Attention,  deconstructed.")
    ids = json.loads(ablate("tokenize", "--tokenizer", path, text).stdout)
    assert ids == reference.encode(text.read_text()).ids
