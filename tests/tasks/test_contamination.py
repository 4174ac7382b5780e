"""TASK.contamination, as planning finds it."""

import json
import random

import pytest

GENERATOR = random.Random(0)
WORDS = ["".join(GENERATOR.choices("etaoinshrdlu", k=2 + n % 6)) for n in range(500)]


def words(count):
    return " ".join(GENERATOR.choices(WORDS, k=count))


FILLER = [words(300) for _ in range(5)]
PIQA = [{"goal": words(9), "sol1": words(30), "sol2": words(12), "label": 1} for _ in range(20)]
PAGES = [{"page": " @-@ ".join(f"{words(4)} , ( {words(2)} )" for _ in range(9))} for _ in range(4)]


def write_rows(path, rows):
    path.parent.mkdir(exist_ok=True)
    path.write_text("".join(json.dumps(row) + "\n" for row in rows))


@pytest.fixture
def plan(ablate, tmp_path):
    """Trains on the texts. Gives each task's contamination, or else the refusal."""
    write_rows(tmp_path / "tasks/piqa.jsonl", PIQA)
    write_rows(tmp_path / "tasks/wikitext.jsonl", PAGES)

    def run(texts, tasks=("piqa", "wikitext"), prepared=False, **evaluation):
        write_rows(tmp_path / "text/train.jsonl", [{"text": text} for text in [*FILLER, *texts]])
        (tmp_path / "text/val.txt").write_text(words(50))
        options = {"cwd": tmp_path, "env": {"ABLATE_CACHE": str(tmp_path / "cache")}}
        data = {"text": "text", "tokenizer": {"train_bpe": 400}}
        if prepared:
            ablate("data", "prepare", "text", "--train-bpe", 400, "--out", "set", **options)
            data = {"dataset": "set"}
        sweep = {
            "variants": ["mlp"],
            "model": {"hidden": 16, "layers": 2, "heads": 2, "context": 16},
            "train": {"steps": 5, "batch": 2},
            "data": data,
            "eval": {"tasks": tasks, "task_dir": "tasks", "indicators": False} | evaluation,
        }
        (tmp_path / "sweep.yaml").write_text(json.dumps(sweep))
        before = set(tmp_path.glob("cache/evaluations/????????????*"))
        done = ablate("plan", "sweep.yaml", check=False, **options)
        if done.returncode != 0:
            assert done.returncode == 2, done.stderr
            return done.stderr
        made = set(tmp_path.glob("cache/evaluations/????????????*")) - before
        files = [json.loads(file.read_text()) for file in made]
        return {file["task"]: file["contamination"] for file in files}

    return run


@pytest.mark.parametrize(
    "export",
    [
        json.dumps,
        lambda row: f"Question: {row['goal']}\nAnswer: {row['sol2']}",
        lambda row: f"{row['sol2'].upper()}!\n\n{words(20)}\n{row['goal'].title()}?",
    ],
)
def test_rows_are_found_however_they_were_written_out(plan, export):
    assert plan([export(row) for row in PIQA[:5]]) == {"piqa": 0.25, "wikitext": 0}


@pytest.mark.parametrize(
    "export",
    [
        json.dumps,
        lambda row: json.dumps(row, ensure_ascii=False),
        lambda row: row["text"].replace("'", "\N{RIGHT SINGLE QUOTATION MARK}"),
    ],
)
def test_escapes_and_typographic_quotes_hide_no_row(plan, tmp_path, export):
    rows = [{"text": "\n\n".join(f"{words(3)}'s café" for _ in range(9))} for _ in range(10)]
    write_rows(tmp_path / "tasks/lambada_openai.jsonl", rows)
    assert plan(map(export, rows[:4]), tasks=["lambada_openai"]) == {"lambada_openai": 0.4}


@pytest.mark.parametrize(
    ("export", "share"),
    [
        (json.dumps, 0.4),
        (lambda row: ",".join(map(str, row.values())), 0.4),
        (lambda row: f"{row['premise']} {words(9)} {row['choice2']}", 0),
    ],
)
def test_short_rows_are_found_but_not_their_sentences_apart(plan, tmp_path, export, share):
    rows = [
        {"premise": f"The {who} fell.", "choice1": "It was dry.", "choice2": "It was icy."}
        | {"question": "cause", "label": 1}
        for who in ("man", "girl", "clerk", "skier", "horse")
    ]
    write_rows(tmp_path / "tasks/copa.jsonl", rows)
    assert plan(map(export, rows[:2]), tasks=["copa"]) == {"copa": share}


def test_a_field_that_all_rows_share_does_not_count(plan, tmp_path):
    rows = [row | {"instruction": FILLER[0]} for row in PIQA]
    write_rows(tmp_path / "tasks/own.jsonl", rows)
    template = {"type": "multiple_choice", "choices": ["{{sol1}}", "{{sol2}}"], "label": "label"}
    template |= {"context": "{{instruction}} {{goal}}", "data": "own.jsonl"}
    (tmp_path / "tasks/own.yaml").write_text(json.dumps(template))
    assert plan([json.dumps(rows[0])], tasks=["own"]) == {"own": 0.05}


def test_wrong_choices_and_short_quotations_do_not_count(plan):
    texts = [row["sol1"] for row in PIQA] + [row["page"][:120] for row in PAGES]
    assert plan(texts) == {"piqa": 0, "wikitext": 0}


def test_nor_does_the_wording_that_all_rows_share(plan, tmp_path):
    wording = words(60)
    template = {"type": "multiple_choice", "choices": ["{{sol1}}", "{{sol2}}"], "label": "label"}
    template |= {"context": wording + " {{goal}}", "data": "piqa.jsonl"}
    (tmp_path / "tasks/own.yaml").write_text(json.dumps(template))
    assert plan([f"{wording} {words(9)}", json.dumps(PIQA[0])], tasks=["own"]) == {"own": 0.05}


@pytest.mark.parametrize("prepared", [False, True])
def test_more_than_half_is_refused(plan, prepared):
    refusal = plan([row["page"] for row in PAGES[:3]], prepared=prepared)
    assert "sweep.yaml:1: wikitext.contamination is 0.75" in refusal


def test_half_is_allowed_and_only_scored_rows_count(plan):
    texts = [row["page"] for row in PAGES[:2]]
    assert plan(texts, tasks=["wikitext"]) == {"wikitext": 0.5}
    assert "contamination is 1.00" in plan(texts, limit=2)
