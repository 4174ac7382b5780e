"""Stores a coordinator's folder as this build writes it, with what it shows, for later builds.

    PYTHONPATH=tests python tests/stored/make_archive.py tests/stored/NAME.tar.xz

The database holds this machine's name; `unshare --uts` lets you set another.
"""

import contextlib
import json
import os
import signal
import sys
import tarfile
import tempfile
from pathlib import Path

from support.lab import ONE_RUN, Lab, until

PROGRAM = Path(
    os.environ.get("ABLATE_BIN", Path(__file__).resolve().parents[2] / "build/bin"), "ablate"
)
VIEWS = (
    "sweeps",
    "sweep_files",
    "origins",
    "runs",
    "attempts",
    "results",
    "curves",
    "indicators",
    "logs",
)
MODEL = {"hidden": 8, "ffn": 8}
FINISHED = {
    "name": "finished",
    "variants": [
        *("mlp", "approx", "nonapprox", "rnd_emb_qk", "fixed_seq_qk", "static_emb_qk"),
        *("sliding_window", "gated_attention", "gla", "mamba2", "gated_deltanet"),
    ],
    "model": MODEL,
    "eval": {"tasks": ["wikitext"], "task_dir": "tasks"},
}
TUNED = {
    "name": "tuned",
    "variants": ["mlp"],
    "arms": {"mixed": {"pattern": ["approx", "mlp"], "model.positions": "none"}},
    "against": "mlp",
    "tune": {"train.lr": [1e-2, 1e-1], "seeds": 1},
    "seeds": {"min": 2, "max": 3},
    "model": MODEL,
}
SEARCHED = {
    "name": "searched",
    "search": {"variant": "gla", "margin": 0.05},
    "data": {"text": None, "tokenizer": None, "probe": "mqar", "pairs": 2, "vocabulary": 16},
    "ladder": [{"train.steps": 6}, {"train.steps": 12}],
    "seeds": 2,
    "model": MODEL,
}
CONTINUED = ONE_RUN | {
    "name": "continued",
    "model": dict.fromkeys(("hidden", "ffn", "layers", "heads")) | {"init_from": "pretrained"},
    "data": {"tokenizer": None},
}
STOPPED = ONE_RUN | {"name": "stopped", "model": MODEL, "train": {"steps": 600}}
TOKENS = [[5, 270, 99, 3, 280, 7]]


def rows(lab, statement):
    return json.loads(lab.ablate("query", "--format", "json", statement).stdout)


def scores(lab, run):
    (lab.path / "ids.jsonl").write_text("".join(f"{line}\n" for line in TOKENS))
    lab.ablate("export", run, f"models/{run}")
    return json.loads(lab.ablate("score", f"models/{run}", "--tokens", "ids.jsonl").stdout)


def final_loss(lab):
    [loss] = lab.column("SELECT value FROM results WHERE sweep = 'stopped' AND metric = 'val_loss'")
    return loss


def verdicts(lab, sweep="tuned"):
    return json.loads(lab.ablate("results", sweep, "--format", "json").stdout)


def anonymous(entry):
    return entry.replace(uid=0, gid=0, uname="", gname="", deep=False)


def store(lab, archive):
    (lab.path / "tasks").mkdir()
    page = {"page": (lab.path / "corpus/0.txt").read_text()[::-1]}
    (lab.path / "tasks/wikitext.jsonl").write_text(json.dumps(page))
    lab.ablate("run", lab.sweep(**FINISHED))
    lab.ablate("run", lab.sweep(**TUNED))
    lab.ablate("run", lab.sweep(**SEARCHED))
    lab.ablate(
        "export", lab.column("SELECT run FROM runs WHERE sweep = 'finished'")[0], "pretrained"
    )
    lab.ablate("run", lab.sweep(**CONTINUED))
    stopping = lab.start("run", lab.sweep(**STOPPED))
    until(lambda: lab.column("SELECT step FROM runs WHERE sweep = 'stopped' AND step > 0"))
    stopping.ctrl_c()
    assert stopping.wait() == 128 + signal.SIGINT
    assert lab.checkpoints(), "the run ended before it was stopped; give it more steps"
    lab.ablate("backup", "stored")
    expected = {
        "views": {view: rows(lab, f"SELECT * FROM {view}") for view in VIEWS},
        "scores": {
            run: scores(lab, run)
            for run in lab.column("SELECT run FROM runs WHERE sweep = 'finished'")
        },
        "verdicts": verdicts(lab),
        "searched": verdicts(lab, "searched"),
        "saved_step": max(lab.checkpoints()),
    }
    for row in expected["views"]["runs"]:
        del row["run_dir"], row["model_dir"]
    lab.ablate("run", lab.sweep(**STOPPED))
    expected["final_loss"] = final_loss(lab)
    (lab.path / "expected.json").write_text(json.dumps(expected))
    archive.add(lab.path / "stored", lab.dir.name, filter=anonymous)
    archive.add(lab.path / "expected.json", "expected.json", filter=anonymous)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder, tarfile.open(sys.argv[1], "x:xz") as archive:
        environment = os.environ | {"ABLATE_CACHE": f"{folder}/cache"}
        with contextlib.closing(Lab(Path(folder), PROGRAM, environment)) as lab:
            store(lab, archive)
