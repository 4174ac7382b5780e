"""`ablate data fetch` against a Hub and a network that misbehave."""

import contextlib
import json
import random
import shutil
import ssl
import subprocess
import threading
import time
from dataclasses import replace

import pytest
from local_hub import FINEWEB, PYTHIA, SIGNATURE, Answer, LocalHub

CONTENT = random.Random(0).randbytes(300_000)
CORPUS = ("fineweb", "--tokens", "1B")
TOKEN = "hf_madeUpForThisTest"
BUSY = Answer(503, b"Busy", {"Retry-After": "0"})


@pytest.fixture(autouse=True)
def files(hub):
    hub.files[f"{FINEWEB}/sample/100BT/000_00000.parquet"] = CONTENT
    hub.files[f"{PYTHIA}/tokenizer.json"] = CONTENT


@pytest.fixture
def path(cache):
    return cache / "corpora/fineweb/000_00000.parquet"


def cut(length, hold=None):
    return lambda answer: replace(answer, cut_after=length, hold=hold)


def flip_a_bit(answer):
    return replace(answer, body=answer.body[:-1] + bytes([answer.body[-1] ^ 1]))


def ranges(hub):
    return [request.headers.get("Range") for request in hub.asked("/stored/")]


def test_broken_connections_resume_for_as_long_as_they_advance(hub, fetch, path):
    hub.fault("/stored/", cut(100_000), times=2)
    fetch(*CORPUS, "--retries", "1")
    assert ranges(hub) == [None, "bytes=100000-", "bytes=200000-"]
    assert list(path.parent.iterdir()) == [path]
    assert path.read_bytes() == CONTENT


def test_a_server_may_ignore_the_range(hub, fetch, path):
    hub.fault("/stored/", cut(100_001))
    hub.fault("/stored/", Answer(body=CONTENT))
    fetch(*CORPUS)
    assert (len(ranges(hub)), path.read_bytes()) == (2, CONTENT)


def test_a_server_that_breaks_at_one_place_is_given_up(hub, fetch, path):
    hub.fault("/stored/", Answer(body=CONTENT, cut_after=1000), times=10)
    result = fetch(*CORPUS, "--retries", "1", check=False)
    assert (result.returncode, len(ranges(hub)), path.exists()) == (1, 2, False)
    assert "the same command resumes" in result.stderr


def test_a_stalled_connection_is_replaced(hub, fetch, path):
    hold = threading.Event()
    hub.fault("/stored/", cut(0, hold))
    result = fetch(*CORPUS, HF_HUB_DOWNLOAD_TIMEOUT="1")
    hold.set()
    assert "too slow" in result.stderr
    assert path.read_bytes() == CONTENT


def test_a_killed_fetch_resumes_in_one_that_waited(
    hub, path, bin_dir, ablate_environment, environment
):
    def start():
        command = [bin_dir / "ablate", "data", "fetch", *CORPUS]
        variables = ablate_environment | environment
        process = subprocess.Popen(command, env=variables, stderr=subprocess.PIPE, text=True)
        stack.enter_context(process)
        stack.callback(process.kill)
        return process

    hold = threading.Event()
    hub.fault("/stored/", cut(123_456, hold))
    with contextlib.ExitStack() as stack:
        stack.callback(hold.set)
        first = start()
        while [file.stat().st_size for file in path.parent.glob(".*")] != [123_456]:
            assert first.poll() is None
            time.sleep(0.01)
        second = start()
        assert "Waiting for another fetch" in second.stderr.readline()
        assert not path.exists()
        first.kill()
        assert second.wait() == 0
    assert (ranges(hub), path.read_bytes()) == ([None, "bytes=123456-"], CONTENT)


def test_waits_double_unless_the_server_names_one(hub, fetch, path):
    hub.fault("/tree/", Answer(500))
    hub.fault("/tree/", Answer(body=b"<html>A portal</html>"))
    hub.fault("/tree/", BUSY)
    hub.fault("/resolve/", Answer(429, headers={"RateLimit": '"resolvers";r=0;t=0'}))
    hub.fault("/resolve/", Answer(429, headers={"Retry-After": "Wed, 21 Oct 2015 07:28:00 GMT"}))
    hub.fault("/stored/", Answer(403, b"The signature has expired", {"Retry-After": "0"}))
    lines = fetch(*CORPUS).stderr.splitlines()
    assert [line.partition("; retry ")[2] for line in lines if "; retry " in line] == [
        "1 of 6 in 0.5 s",
        "2 of 6 in 1 s",
        "3 of 6 in 0 s",
        *(f"{count} of 6 in 0 s" for count in (1, 2, 3)),
    ]
    assert path.read_bytes() == CONTENT


@pytest.mark.parametrize(
    ("answer", "tries", "cause"),
    [
        (BUSY, 3, "answers 503. Check the network"),
        (Answer(429, headers={"Retry-After": "86400"}), 1, "asks to wait 86400 s"),
        (Answer(401), 1, "needs HF_TOKEN"),
        (Answer(404, headers={"X-Error-Message": "No \x1b[2Jentry"}), 1, r"(No \x1b[2Jentry)"),
        (Answer(302, headers={"Location": "file:///dev/null"}), 1, "not http or https"),
        (Answer(302, headers={"Location": "/resolve/again"}), 11, "redirects without end"),
    ],
)
def test_a_lasting_failure_names_its_cause(hub, fetch, path, answer, tries, cause):
    hub.fault("/resolve/", answer, times=20)
    result = fetch(*CORPUS, "--retries", "2", check=False)
    assert (result.returncode, len(hub.asked("/resolve/")), path.exists()) == (1, tries, False)
    assert cause in result.stderr


@pytest.mark.parametrize(("arguments", "route"), [(CORPUS, "/stored/"), (["pythia"], "/cached/")])
def test_content_with_another_digest_is_never_kept(hub, fetch, cache, arguments, route):
    hub.fault(route, flip_a_bit, times=3)
    result = fetch(*arguments, check=False)
    assert result.returncode == 1
    assert "came twice without its listed digest" in result.stderr
    assert [file.parts[-3] for file in cache.rglob("*") if file.is_file()] == ["listings"]

    with open(fetch(*arguments).rows[0]["path"], "rb") as file:
        assert (file.read(), hub.faults) == (CONTENT, [])


@pytest.mark.parametrize(
    "answer",
    [
        Answer(body=CONTENT + bytes(1_000_000)),
        Answer(body=CONTENT[:-1]),
        Answer(206, CONTENT[5:], {"Content-Range": "bytes 5-299999/300000"}),
        Answer(206, CONTENT),
    ],
    ids=["long", "short", "late", "unplaced"],
)
def test_a_body_that_is_not_the_file_is_asked_for_again(hub, fetch, path, answer):
    hub.fault("/stored/", answer)
    assert "retry 1 of 6" in fetch(*CORPUS).stderr
    assert path.read_bytes() == CONTENT


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"path": "sample/100BT/../../../outside.parquet"}, "not a plain file name"),
        ({"path": "sample/100BT//outside.parquet"}, "not a plain file name"),
        ({"path": "sample/100BT/a?b=.parquet"}, "not a plain file name"),
        ({"path": "sample/100BT/a.parquet\0/../b"}, "not a plain file name"),
        ({"path": "/outside.parquet"}, "has no file sample/100BT/*.parquet"),
        ({"lfs": {"oid": "../" * 21 + "a", "size": 1}}, "without a digest"),
        ({"lfs": {"oid": "*" * 64, "size": 1}}, "set HF_TOKEN"),
        ({"lfs": {"oid": "0" * 64, "size": -1}}, "impossible size"),
        ({"path": 7}, "not in the Hub's form"),
    ],
)
def test_a_bad_listing_writes_nothing(hub, fetch, tmp_path, change, cause):
    def changed(answer):
        return replace(answer, body=json.dumps([json.loads(answer.body)[1] | change]).encode())

    hub.fault("/tree/", changed)
    result = fetch(*CORPUS, check=False)
    assert (result.returncode, hub.asked("/resolve/")) == (1, [])
    assert cause in result.stderr
    assert not [file for file in tmp_path.rglob("*") if file.is_file()]


def test_pages_that_loop_end(hub, fetch):
    hub.fault("/tree/", Answer(body=b"[]", headers={"Link": '<?cursor=0>; rel="next"'}), times=9)
    assert "do not end" in fetch(*CORPUS, check=False).stderr


def test_the_token_goes_to_the_endpoint_alone_and_into_no_text(hub, fetch, cache):
    hub.fault("/resolve/", replace(BUSY, headers=BUSY.headers | {"X-Error-Message": TOKEN}))
    hub.fault("/stored/", BUSY)
    result = fetch(*CORPUS, "pythia", HF_TOKEN=TOKEN + "\n")
    assert {(request.origin, request.headers.get("Authorization")) for request in hub.requests} == {
        (hub.api.origin, f"Bearer {TOKEN}"),
        (hub.storage.origin, None),
    }
    listings = "".join(file.read_text() for file in cache.glob("listings/*/*.json"))
    assert "000_00000.parquet answers 503" in result.stderr
    assert TOKEN not in result.stdout + result.stderr + listings
    assert SIGNATURE not in result.stderr


@pytest.mark.parametrize(
    ("text", "code", "cause"), [('{"version": 2}', 2, "newer ablate"), ('{"vers', 1, "is damaged")]
)
def test_a_newer_listing_is_told_from_a_damaged_one(fetch, cache, text, code, cause):
    fetch("pythia")
    (listing,) = cache.glob("listings/*/*.json")
    listing.write_text(text)
    result = fetch("pythia", check=False)
    assert (result.returncode, listing.read_text()) == (code, text)
    assert cause in result.stderr


def test_a_proxy_carries_the_requests(hub, fetch):
    fetch("pythia", http_proxy=hub.storage.origin, no_proxy="", NO_PROXY="")
    assert {request.origin for request in hub.requests} == {hub.storage.origin}
    assert all(request.path.startswith(hub.api.origin) for request in hub.requests)


def test_https_needs_a_trusted_certificate_and_stays_https(hub, fetch, tmp_path):
    if not shutil.which("openssl"):
        pytest.skip("openssl is not installed")
    key, certificate = tmp_path / "key.pem", tmp_path / "certificate.pem"
    command = "openssl req -x509 -newkey ed25519 -nodes -subj /CN=hub"
    command += " -addext subjectAltName=IP:127.0.0.1"
    subprocess.run([*command.split(), "-keyout", key, "-out", certificate], check=True)
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(certificate, key)

    with contextlib.closing(LocalHub(tls)) as secure:
        secure.files = hub.files
        variables = {"HF_ENDPOINT": secure.api.origin, "CURL_CA_BUNDLE": "", "SSL_CERT_FILE": ""}
        assert "with SSL_CERT_FILE" in fetch("pythia", check=False, **variables).stderr
        assert not secure.requests
        variables["SSL_CERT_FILE"] = str(certificate)
        assert fetch("pythia", **variables).rows[0]["state"] == "fetched"
        assert "an address that is not https" in fetch(*CORPUS, check=False, **variables).stderr
        assert not secure.asked("/stored/")
