"""The sweep's file and the variants' code in a report, and a report on too many cells."""

import json
import random
import string
import sys

import pytest

from support.made_up import HOSTILE, made_up
from support.page import content_of, select, texts
from support.scripted import QUICK, replace_engine, use_engine

RANDOM = "".join(random.Random(0).choices(string.ascii_letters + string.digits, k=40))


def sources_of(ablate, folder, source):
    with made_up(folder) as database:
        database.cell("s", "mine", "even", [3.0], source=source)
    return content_of(ablate("report", "s", "--dir", folder, "-o", "-").stdout)["sources"]


def test_code_is_shown_as_text_and_once(show, browser):
    show("own")
    assert texts(browser, "#source summary") == ["sliding.py"]
    (text,) = texts(browser, "#source pre")
    assert text.startswith(HOSTILE.partition("\x1b")[0])
    assert r"\u202e" in text
    assert select(browser, "img, body script") == []
    assert "was not stored" in texts(browser, "#source figcaption")[0]


def test_code_can_be_left_out(show, browser, tmp_path):
    show("own", "--no-source")
    assert "onerror=alert" not in (tmp_path / "report.html").read_text()
    assert select(browser, "#source") == []


def test_the_sweeps_file_is_the_one_that_was_run(lab):
    use_engine(lab, QUICK)
    lab.ablate("run", lab.sweep(seeds=1), "--set", "train.lr=0.0123")
    (file,) = content_of(lab.ablate("report", "tiny", "-o", "-").stdout)["sources"]["files"]
    assert file["name"] == "sweep.yaml"
    assert "0.0123" in file["text"]


PASS_WITH_AN_IMPORT = f"""#!{sys.executable} -IS
import json, sys
counts = {{"mixer_parameters": 1, "standard_parameters": 1, "modules": {{"lib/a.py": "A = 1"}}}}
for _ in open(sys.argv[2]):
    print(json.dumps(counts | {{"passed": True, "checks": []}}))
"""


def test_each_variant_of_a_pattern_has_its_own_code_and_imports(lab):
    replace_engine(lab, PASS_WITH_AN_IMPORT)
    for name in ("one", "two"):
        (lab.path / f"{name}.py").write_text(f"# {name}")
    lab.server()
    arms = {"both": {"pattern": ["./two.py", "standard", "./one.py"]}}
    lab.remote("submit", lab.sweep(arms=arms, model={"layers": 3}))
    files = content_of(lab.remote("report", "tiny", "-o", "-").stdout)["sources"]["files"]
    assert {file["name"]: file["text"] for file in files[1:]} == {
        "two.py": "# two",
        "lib/a.py, which two.py imports": "A = 1",
        "one.py": "# one",
        "lib/a.py, which one.py imports": "A = 1",
    }


def test_a_credential_in_an_option_is_in_no_table_page_or_event(lab):
    replace_engine(lab, PASS_WITH_AN_IMPORT)
    (lab.path / "mine.py").write_text("# mine")
    options = {"password": "sesame", "login": f"hf_{RANDOM}", "pad_token": "kept"}
    arm = {"variant": "./mine.py"} | {f"options.mine.{name}": v for name, v in options.items()}
    lab.server()
    lab.remote("submit", lab.sweep(arms={"named": arm}))
    lab.remote("curves", "tiny", "--tensorboard", "boards")
    events = b"".join(file.read_bytes() for file in lab.path.glob("boards/*/events.*"))
    for shown in (
        lab.remote("results", "tiny", "--format", "latex").stdout,
        lab.remote("report", "tiny", "--no-source", "-o", "-").stdout,
        events.decode("latin-1"),
    ):
        assert "kept" in shown
        assert "sesame" not in shown and RANDOM not in shown


def test_credentials_are_hidden(ablate, tmp_path):
    lines = [  # Each with what its braces stand for.
        ('login("{}")', "hf_" + "aBcD" * 8),
        ('os.environ["WANDB_API_KEY"] = "{}"', RANDOM),
        ("wandb.login(key='{}')", RANDOM),
        ('headers = {{"Authorization": "Bearer {}"}}', RANDOM),
        ('ACCESS_TOKEN = (\n    "{}"\n)', RANDOM),
        ('AWS_SECRET_ACCESS_KEY = "{}"', "made/up/in/short/parts"),
        ('SECRET_KEY = "{}"', "sesame"),
        ('API_TOKEN = "{}"', "123e4567-e89b-12d3-a456-426614174000"),
        ("# my token is {}", RANDOM),
        ('URL = "https://{}@example.org/a@b"', "me:p@ss"),
        ('password = "{}"  # mine', r"open \" sesame"),
        ("secret: str = '''{}'''", "sesame"),
        ("options: {{api_key: {}, window: 8}}", "sesame"),
        ("-----BEGIN RSA PRIVATE KEY-----{}-----END RSA PRIVATE KEY-----", f"\n{RANDOM}\n"),
    ]
    source = "".join(line.format(secret) + "\n" for line, secret in lines)
    sources = sources_of(ablate, tmp_path, source)
    assert sources["files"][0]["text"] == "".join(
        f"{line}\n".format("[hidden]") for line, _ in lines
    )
    assert "[hidden] stands for" in sources["notes"][-1]


def test_ordinary_code_is_shown_whole(ablate, tmp_path):
    source = f"""
key = self.k_proj(x).view(batch, length, self.num_key_value_heads, self.head_dim)
\tpad_token = "<pad>"  # See https://example.org/@someone/paper
scores = torch.nn.functional.scaled_dot_product_attention(query, key, value) @ key
tokenizer = "snapshots/{RANDOM}/tokenizer.json"
def connect(password: str, secret=None, api_key=""): return password == "" or os.environ["API_KEY"]
"""
    (file,) = sources_of(ablate, tmp_path, source.replace("\n", "\r\n"))["files"]
    assert file == {"name": "mine.py", "text": source}


def test_any_text_comes_through_the_search_for_secrets(ablate, tmp_path):
    pieces = [*"\"'\\=:@/(] \n", "password", "key", "://", "PRIVATE KEY-----", "-----END", "é", "x"]
    choose = random.Random(1).choices
    sources = {f"v{i}": "x" + "".join(choose(pieces, k=i % 25)) for i in range(300)}
    with made_up(tmp_path) as database:
        for name, source in sources.items():
            database.cell("s", name, "even", [3.0], source=source)
    content = content_of(ablate("report", "s", "--dir", tmp_path, "-o", "-").stdout)
    for file, source in zip(content["sources"]["files"], sources.values(), strict=True):
        rest = iter(source)
        assert all(character in rest for character in file["text"].replace("[hidden]", ""))


@pytest.fixture(scope="module")
def large(tmp_path_factory):
    """400 grid points of three cells, where only the last point's variants are no worse."""
    folder = tmp_path_factory.mktemp("large")
    with made_up(folder) as database:
        for point in range(1, 401):
            for harm, variant in enumerate(("standard", "mlp", "approx")):
                harm *= point < 400
                losses = [3 + harm + seed * (1 + harm * 1e-7) for seed in range(2)]
                database.cell("s", variant, "uniform", losses, grid={"train.lr": point}, losses=[4])
    return folder


def test_a_large_sweep_is_cut_at_a_grid_point_and_judged_whole(ablate, large):
    report = ablate("report", "s", "--dir", large, "-o", "-")
    content = content_of(report.stdout)
    assert "the first 999 of the sweep's 1,200 cells" in content["leftOut"]
    assert "999 of the sweep's 1,200" in " ".join(report.stderr.split())
    assert [len(cell["runs"]) for cell in content["cells"]] == [2] * 999
    (metric,) = content["metrics"]
    rows = json.loads(ablate("results", "s", "--dir", large, "--format", "json").stdout)
    assert [f["pAdjusted"] for f in metric["findings"]] == [r["p_adjusted"] for r in rows[:999]]
    assert metric["allVerdicts"] == "798 worse, 2 unresolved"


def test_a_reference_beyond_the_cut_is_shown_too(show, browser, large, tmp_path):
    show("s", "--against", "train.lr=400", folder=large)
    cells = content_of((tmp_path / "report.html").read_text())["cells"]
    assert {cells[cell["reference"]]["point"] for cell in cells} == {"train.lr=400"}
    assert "1,002 of the sweep's 1,200" in texts(browser, ".omitted")[0]
