"""`ablate server`, two workers, `submit` and `wait`, read back with a plain SQLite client."""

import json
import math
import signal
import stat

from support.lab import until


def train_on_two_workers(lab, sweep):
    server, workers = lab.server(), [lab.worker("first"), lab.worker("second")]
    assert stat.S_IMODE(lab.connect_file.stat().st_mode) == 0o600
    until(lambda: server.stderr.count(" joined") == 2)
    lab.remote("submit", sweep)
    lab.remote("submit", sweep)  # As a client does whose reply was lost.
    lab.remote("wait", "tiny")
    assert lab.sql("SELECT DISTINCT state, attempts FROM runs") == [("succeeded", 1)]
    assert lab.column("SELECT count(DISTINCT worker) FROM attempts") == [2]
    table = lab.remote("results", "tiny", "--format", "json").stdout
    for process in (*workers, server):
        process.send(signal.SIGTERM)
        assert process.wait() == 0
        assert not process.family()
    return json.loads(table)


def test_the_views_agree_with_the_table(lab):
    table = train_on_two_workers(lab, lab.sweep(seeds=2))
    means = "SELECT variant, avg(value) FROM results WHERE metric = 'val_loss' GROUP BY variant"
    stored = dict(lab.sql(means))
    assert stored.keys() == {row["variant"] for row in table} == {"standard", "mlp"}
    for row in table:
        assert math.isclose(row["mean"], stored[row["variant"]], rel_tol=1e-12)
    points = "SELECT count(*) FROM curves WHERE metric = 'train_loss' GROUP BY run"
    assert lab.column(points) == 4 * [20]
    assert lab.sql("SELECT run, layer, mixer, indicator, value FROM indicators LIMIT 0") == []


def test_every_variant_trains_on_the_corpus_with_the_pythia_tokenizer(lab, test_data):
    listed = json.loads(lab.ablate("variants", "--format", "json").stdout)
    variants = [row["variant"] for row in listed]
    assert len(variants) >= 7
    data = {
        "text": [str(test_data / "data" / "corpus")],
        "tokenizer": str(test_data / "data" / "tokenizers" / "pythia" / "tokenizer.json"),
        "validation_tokens": 2048,
    }
    options = {"sliding_window": {"window": 4}}  # A window over the whole context is `standard`.
    sweep = lab.sweep(
        variants=variants, options=options, placements=["uniform"], data=data, train={"lr": 0.02}
    )
    train_on_two_workers(lab, sweep)
    losses = dict(lab.sql("SELECT variant, value FROM results WHERE metric = 'val_loss'"))
    assert losses.keys() == set(variants)
    assert len(set(losses.values())) == len(variants)
    assert all(loss < math.log(50_277) - 0.5 for loss in losses.values())


def test_a_wrong_token_is_refused_and_changes_nothing(lab):
    lab.server()
    wrong = lab.path / "wrong.json"
    wrong.write_text(json.dumps(json.loads(lab.connect_file.read_text()) | {"token": "0" * 64}))
    for command in (("submit", lab.sweep()), ("status",), ("worker", "--dir", "worker")):
        assert "refused the token" in lab.ablate(*command, "--connect", wrong, code=2).stderr
    assert lab.sql("SELECT * FROM runs") == []
