"""From files to the text that is scored, as `ablate tasks` shows it."""

import gzip
import hashlib
import json

import pandas
import pyarrow
import pyarrow.parquet
import pytest
from task_rules import NINE, made_up_rows, shown, write_rows

ROWS = made_up_rows(5)


@pytest.fixture
def show(ablate, tmp_path):
    def run(task, *options, folder=tmp_path):
        return json.loads(
            ablate("tasks", task, "--task-dir", folder, "--format", "json", *options).stdout
        )

    return run


@pytest.fixture
def refusal(ablate, tmp_path):
    def run(task):
        result = ablate("tasks", task, "--task-dir", ".", cwd=tmp_path, check=False)
        assert (result.returncode, result.stdout) == (2, "")
        return result.stderr

    return run


def without_places(choices):
    return [choice | {"row": None} for choice in choices]


def test_random_rows_give_the_text_that_the_rules_do(show, tmp_path):
    for task, rows in made_up_rows(400, seed=2).items():
        write_rows(tmp_path / f"{task}.jsonl", rows)
        assert show(task) == shown(task, rows)


def test_published_rows_give_the_text_that_the_rules_do(show, test_data):
    folder = test_data / "data/tasks"
    for task in NINE:
        with (folder / f"{task}.jsonl").open() as lines:
            assert show(task, folder=folder) == shown(task, [json.loads(line) for line in lines])


def test_wikitext_has_its_known_counts_and_digest(show, test_data):
    pages = show("wikitext", folder=test_data / "data/tasks")
    for count, words, size in [(10, 44_848, 235_319), (62, 241_335, 1_290_527)]:
        assert sum(page["words"] for page in pages[:count]) == words
        assert sum(page["bytes"] for page in pages[:count]) == size
    digest = hashlib.sha256("".join(page["text"] for page in pages).encode()).hexdigest()
    assert digest == "d6535ca809061590d5e672ac43d8d2d5e1fb500c3005768f6050dcc007786165"


@pytest.mark.parametrize("task", ["arc_easy", "hellaswag"])
def test_a_file_reads_the_same_however_it_was_saved(show, tmp_path, task):
    lines = [json.dumps(row, ensure_ascii=False) for row in ROWS[task]]
    parquet = pyarrow.BufferOutputStream()
    pyarrow.parquet.write_table(pyarrow.Table.from_pylist(ROWS[task]), parquet)
    for suffix, content in [
        (".jsonl", "\r\n".join(lines).encode("utf-8-sig")),
        (".jsonl", "\r\n".join([*lines, ""]).encode("utf-16")),
        (".jsonl", "\n \n".join(["", *lines, ""]).encode()),
        (".jsonl.gz", gzip.compress("\n".join(lines).encode())),
        (".parquet", parquet.getvalue().to_pybytes()),
    ]:
        path = tmp_path / (task + suffix)
        path.write_bytes(content)
        assert without_places(show(task)) == without_places(shown(task, ROWS[task]))
        path.unlink()


@pytest.mark.parametrize(
    ("task", "spellings"),
    [
        ("boolq", [1, "1", 1.0, True, "true", "yes"]),
        ("rte", [1, "1", "not_entailment"]),
        ("copa", [1, " 1", "choice2"]),
        ("hellaswag", [1, "1", 1.0]),
        ("arc_easy", [2, "2"]),
    ],
)
def test_a_label_may_be_a_number_or_a_string(show, tmp_path, task, spellings):
    row = ROWS[task][0] | {"choices": {"text": ["x", "y", "z"], "label": [1, "2", 3]}}
    rows = [row | {"label": label, "answerKey": label} for label in spellings]
    write_rows(tmp_path / f"{task}.jsonl", rows)
    assert {choice["gold"] for choice in show(task)} == {1}


@pytest.mark.parametrize(
    ("task", "change", "message"),
    [
        ("piqa", {"sol2": ..., "sol_2": "x"}, "no field 'sol2'; did you mean 'sol_2'?"),
        ("piqa", {"goal": None}, "the field 'goal' has null"),
        ("piqa", {"label": 2}, "'label' is '2', but must be the gold choice's position"),
        ("piqa", {"label": 0.5}, "'label' is '0.5'"),
        ("piqa", {"label": -1}, "withholds its labels"),
        ("hellaswag", {"label": "", "endings": ["[tag]", "b"]}, "withholds its labels"),
        ("hellaswag", {"endings": "one"}, "'endings' must be a list"),
        ("rte", {"label": True}, "'label' is 'True', but must be one of 0, 1, entailment"),
        ("copa", {"question": "why"}, "one of cause, effect"),
        ("arc_easy", {"answerKey": "Z"}, "'answerKey' is 'Z'"),
        ("arc_easy", {"choices": {"text": ["x"], "label": ["A", "B"]}}, "1 choices but 2 labels"),
        ("lambada_openai", {"text": " "}, "no last word"),
    ],
)
def test_a_bad_row_is_refused_with_its_place(refusal, show, tmp_path, task, change, message):
    bad = {name: value for name, value in (ROWS[task][2] | change).items() if value is not ...}
    write_rows(tmp_path / f"{task}.jsonl", [*ROWS[task][:2], bad])
    error = refusal(task)
    assert f"{task}.jsonl:3: " in error
    assert message in error
    assert show(task, "--limit", 2) == shown(task, ROWS[task][:2])


def test_a_templates_rows_may_be_csv_or_a_json_array(show, tmp_path):
    (tmp_path / "rows.csv").write_text('q,a,b,gold\n"Ice, is",hot,cold,1\n')
    (tmp_path / "rows.json").write_text('[{"q": "Ice, is", "a": "hot", "b": "cold", "gold": 1}]')
    template = 'type: multiple_choice\ncontext: "{{q}}"\nchoices: ["{{a}}", "{{b}}"]\nlabel: gold\n'
    for name in ("rows.csv", "rows.json"):
        (tmp_path / "own.yaml").write_text(f"{template}data: {name}\n")
        found = [(row["context"], row["continuation"], row["gold"]) for row in show("own")]
        assert found == [("Ice, is", " hot", 1), ("Ice, is", " cold", 1)]


def test_a_missing_or_misspelt_task_names_the_remedy(refusal, tmp_path):
    assert "did you mean 'hellaswag'?" in refusal("helaswag")
    assert "ablate data fetch tasks" in refusal("piqa")
    (tmp_path / "piqa.jsonl").write_text("\n")
    assert "piqa.jsonl: the file has no rows" in refusal("piqa")
    (tmp_path / "piqa.yaml").write_text(QUIZ)
    assert "piqa.yaml: rename this template" in refusal("piqa")


QUIZ = """\
type: multiple_choice
context: "Q: {{ question.stem }}\\nA:"
choices: question.options.text
label: key
labels: question.options.letter
"""
QUESTION = {
    "question": {
        "stem": "{{key}}?",
        "options": [{"letter": "A", "text": "red"}, {"letter": "B", "text": 5}],
    },
    "key": "B",
    "position": "1",
    "answer": "blue",
}


@pytest.mark.parametrize(
    ("rest", "continuations"),
    [
        ("choices: question.options.text\nlabel: key\nlabels: question.options.letter", "red,5"),
        ('choices: "{{question.options.text}}"\nlabel: "{{position}}"', "red,5"),
        (
            'choices: ["{{question.options[0].text}}.", no]\nlabel: key\nlabels: [A, B, C]',
            "red.,no",
        ),
        ("choices: [red, blue]\nlabel: answer\nformat: 1", "red,blue"),
        ("choices: [red, '{{answer}}']\nlabel: 1", "red,blue"),
    ],
)
def test_a_template_finds_choices_and_labels(show, tmp_path, rest, continuations):
    write_rows(tmp_path / "quiz.jsonl", [QUESTION])
    (tmp_path / "quiz.yaml").write_text(QUIZ.partition("choices")[0] + rest + "\ndelimiter: _")
    assert show("quiz") == [
        {"row": 1, "choice": i, "gold": 1, "context": "Q: {{key}}?\nA:", "continuation": "_" + text}
        for i, text in enumerate(continuations.split(","))
    ]


def test_templates_are_listed_with_their_files(ablate, show, tmp_path):
    write_rows(tmp_path / "rows.jsonl", [QUESTION])
    (tmp_path / "end.yml").write_text('type: last_word\ndata: rows.jsonl\ntext: "a b {{answer}}"')
    listed = json.loads(ablate("tasks", "--task-dir", tmp_path, "--format", "json").stdout)
    assert [row["task"] for row in listed] == [*NINE, "end"]
    assert [row["data"] for row in listed[-2:]] == [None, str(tmp_path / "rows.jsonl")]
    assert [(row["context"], row["continuation"]) for row in show("end")] == [("a b", " blue")]


@pytest.mark.parametrize(
    ("old", "new", "line", "message"),
    [
        ("type", "tpye", 1, "did you mean 'type'?"),
        ("multiple_choice", "multiple-choise", 1, "did you mean 'multiple_choice'?"),
        ("multiple_choice", "perplexity", 2, "unknown key 'context'"),
        ("context", "doc_to_text", 2, "did you mean 'context'?"),
        ("label: key\n", "", 1, "needs a line such as label: "),
        ("stem", "stme", 2, "quiz.jsonl:1: the row has no field 'question.stme'; did you mean"),
        (" }}", "", 2, "lacks its }}"),
        (" }}", " | trim }}", 2, "no filters"),
        ("{{ question.stem }}", "{key}", 2, "write {{key}}"),
        ('"Q: {{ question.stem }}\\nA:"', "key", 2, 'write "{{key}}"'),
        ('"Q: {{ question.stem }}\\nA:"', "{{key}}", 2, "quotes"),
        ("question.options.text", "[one]", 3, "two or more"),
        ("question.options.letter", "[C, D]", 4, "'key' is 'B', but must be one of C, D"),
        ("labels: question.options.letter", "", 4, "unless the template lists its `labels`"),
        ("key\nlabels: question.options.letter", "2", 4, "choices are 0 to 1"),
        ("label: key", "format: 2", 4, "a newer ablate"),
    ],
)
def test_a_mistake_in_a_template_has_its_line(refusal, tmp_path, old, new, line, message):
    write_rows(tmp_path / "quiz.jsonl", [QUESTION])
    (tmp_path / "quiz.yaml").write_text(QUIZ.replace(old, new))
    error = refusal("quiz")
    assert f"quiz.yaml:{line}" in error
    assert message in error


def test_a_label_that_is_a_position_and_another_choice_is_refused(refusal, show, tmp_path):
    write_rows(tmp_path / "quiz.jsonl", [{"options": ["3", "2", "1"], "answer": "2"}])
    template = "type: multiple_choice\ncontext: ''\nchoices: options\nlabel: answer\n"
    (tmp_path / "quiz.yaml").write_text(template)
    assert "both a position" in refusal("quiz")
    (tmp_path / "quiz.yaml").write_text(template + "labels: options\n")
    assert show("quiz")[0]["gold"] == 1


def test_a_folder_of_ones_own_needs_no_copy_of_a_fetched_task(ablate, tmp_path):
    (tmp_path / "cache/tasks").mkdir(parents=True)
    row = {"goal": "fetched", "sol1": "a", "sol2": "b", "label": 0}
    pandas.DataFrame([row]).to_parquet(tmp_path / "cache/tasks/piqa.parquet")
    cache = {"ABLATE_CACHE": str(tmp_path / "cache")}
    assert "fetched" in ablate("tasks", "piqa", "--task-dir", tmp_path, env=cache).stdout
    write_rows(tmp_path / "piqa.jsonl", [row | {"goal": "my own"}])
    assert "my own" in ablate("tasks", "piqa", "--task-dir", tmp_path, env=cache).stdout
