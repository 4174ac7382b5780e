"""Databases of made-up results, for more runs and odder numbers than a test could train."""

import contextlib
import hashlib
import json
import math
import random
import sqlite3
from pathlib import Path

MIGRATIONS = sorted((Path(__file__).parents[2] / "server/store/migrations").glob("*.sql"))
APPLICATION_ID = 0x41424C54

HOSTILE = (
    "=1+1 </script><!--<img src=x onerror=alert(1)> ]]> \\input{x} $&#%_^~ |*[a](b)` \"' -- "
    "naïve Łódź ðþ 日本語 🙂 \x1b[2J \u202e \uffff"
)
VARIANTS = ["mlp", "approx", "nonapprox", "rnd_emb_qk", "fixed_seq_qk", "static_emb_qk"]
KEEPS_STANDARD = {
    "uniform": lambda i, n: False,
    "even": lambda i, n: i % 2 == 0,
    "odd": lambda i, n: i % 2 == 1,
    "top": lambda i, n: i <= n // 2,
    "middle": lambda i, n: i <= n // 4 or i > n - n // 4,
    "bottom": lambda i, n: i > n - n // 2,
    "quarter": lambda i, n: i % 4 == 0,
    "first": lambda i, n: i == 1,
    "last": lambda i, n: i == n,
    "bilateral": lambda i, n: i in (1, n),
}
CHOICES = {"arc_easy": 4, "boolq": 2, "copa": 2, "piqa": 2, "sciq": 4, "rte": 2, "hellaswag": 4}


def digest(value):
    return hashlib.sha256(json.dumps(value).encode()).hexdigest()


class MadeUp:
    """Writes the private tables of a folder's database, as a coordinator would have."""

    def __init__(self, folder):
        folder.mkdir(exist_ok=True)
        self._database = sqlite3.connect(folder / "results.db")
        self._database.executescript(
            "PRAGMA synchronous = OFF; BEGIN;"
            + "".join(file.read_text() for file in MIGRATIONS)
            + f"PRAGMA user_version = {len(MIGRATIONS)};"
            + f"PRAGMA application_id = {APPLICATION_ID}; COMMIT"
        )
        self._positions = {}

    def close(self):
        self._database.commit()
        self._database.close()

    def _insert(self, table, **row):
        marks = ", ".join("?" * len(row))
        statement = f"INSERT OR IGNORE INTO {table} ({', '.join(row)}) VALUES ({marks})"
        self._database.execute(statement, list(row.values()))

    def seed_rule(self, sweep, least, most, margin=0, metric="val_loss"):
        rule = {"min_seeds": least, "max_seeds": most, "margin": margin, "metric": metric}
        design = {"seed_rule": {"min": least, "max": most, "margin": margin, "metric": metric}}
        self._insert("_sweep", name=sweep, priority=0, design=json.dumps(design), **rule)

    def design(self, sweep, **parts):
        """Adds `against` or `tuning` to the sweep's design. A rule for seeds comes first."""
        self._insert("_sweep", name=sweep, priority=0)
        statement = "UPDATE _sweep SET design = json_patch(design, ?) WHERE name = ?"
        self._database.execute(statement, (json.dumps(parts), sweep))

    def cell(self, sweep, variant, placement, values, metric="val_loss", **options):
        """A run for each value. NaN has diverged, and None is queued."""
        for seed, value in enumerate(values):
            if value is None:
                self.run(sweep, variant, placement, seed, {}, state="queued", **options)
            elif math.isnan(value):
                lost = {"val_loss": value}
                self.run(sweep, variant, placement, seed, lost, state="diverged", **options)
            else:
                self.run(sweep, variant, placement, seed, {metric: value}, **options)

    def run(
        self,
        sweep,
        variant,
        placement,
        seed,
        metrics,
        *,
        state="succeeded",
        grid=None,
        layers=4,
        steps=10,
        dataset="d" * 64,
        task_file="tasks",
        losses=(),
        validation=None,
        indicators=(),
        host="node-1",
        source=None,
        extra_parameters=0,
        arm=None,
        stage="verdict",
        tuned=None,
        changes=None,
        pattern=None,
        labels=None,
    ):
        """`changes` and `pattern` are a named arm's, and leave its point alone."""
        grid = grid or {}
        keeps = KEEPS_STANDARD.get(placement, KEEPS_STANDARD["even"])
        mixer = "python" if source else variant
        mixers = ["standard" if keeps(i, layers) else mixer for i in range(1, layers + 1)]
        mixers = pattern or mixers
        hidden = grid.get("model.hidden", 64)
        spec = {
            "model": {"hidden": hidden, "context": 128, "layer_mixers": mixers},
            "recipe": {"steps": steps, "lr": grid.get("train.lr", 0.003)},
            "dataset": dataset,
            "seed": seed,
            "variant_versions": dict.fromkeys(mixers, 1),
            "numerics_version": 1,
        }
        point = digest([hidden, layers, spec["recipe"], dataset])
        for key, value in (changes or {}).items():
            section, name = key.split(".")
            spec["model" if section == "model" else "recipe"][name] = value
        steps = spec["recipe"]["steps"]
        if source:
            spec["model"]["python"] = {"source": source, "parameters": extra_parameters}
        prefix = f"options.{variant}."
        if own := {k.removeprefix(prefix): v for k, v in grid.items() if k.startswith(prefix)}:
            spec["model"]["variant_options"] = own
        run = digest([sweep, placement, grid, spec] + [own for own in (arm, tuned) if own])[:16]
        position = self._positions[sweep] = self._positions.get(sweep, -1) + 1
        ended = int(state in ("succeeded", "diverged"))
        self._insert("_sweep", name=sweep, priority=0)
        sizes = {"parameters": 16 * layers * hidden**2 + extra_parameters, "dataset": dataset}
        texts = {"layer_mixers": json.dumps(mixers), "spec": json.dumps(spec)}
        self._insert("_spec", run=run, **sizes, **texts)
        counts = {"attempts": ended, "result_attempt": ended, "crashes": 0, "saved_step": 0}
        counts["step"] = ended * steps
        blanks = dict.fromkeys(("asked", "settled", "device_model", "message"), "")
        self._insert("_run", run=run, state=state, steps=steps, **counts, **blanks)
        columns = {"variant": variant, "placement": placement, "grid": json.dumps(grid)}
        suite = position + 1
        member = {"sweep": sweep, "position": position, "suite": suite, "cell": position}
        self._insert("_member", run=run, seed=seed, **member, **columns)
        is_baseline = variant == "standard"
        planned = {
            "layer_mixers": json.dumps([variant if name == "python" else name for name in mixers]),
            "arm": arm or ("baseline" if is_baseline else f"{variant}/{placement}"),
            "point": point,
            "stage": stage,
            "tuned": json.dumps(tuned or {}),
            "unit": dataset,
            "has_skip": not is_baseline and "standard" in mixers,
        }
        cell = columns | planned | (labels or {})
        self._insert("_cell", sweep=sweep, cell=position, labels=json.dumps(cell))
        if ended:
            self._attempt(run, state, host)

        def evaluated(task):
            key = {"run": run, "evaluation": digest([task_file, task])}
            self._insert("_suite", sweep=sweep, suite=suite, evaluation=key["evaluation"])
            self._insert("_evaluated", **key, attempt=1, has_indicators=task is None)
            return key

        for metric, value in metrics.items():
            if "." in metric:
                self._insert(
                    "_score", **evaluated(metric.split(".")[0]), metric=metric, value=value
                )
            else:
                self._insert("_result", run=run, metric=metric, value=value)
        if indicators:
            evaluation = evaluated(None)["evaluation"]
            self._database.executemany(
                "INSERT INTO _indicator (run, evaluation, layer, mixer, indicator, value) "
                "VALUES (?, ?, ?, ?, ?, ?)",
                ((run, evaluation, i, mixers[i - 1], name, v) for i, name, v in indicators),
            )
        self._database.executemany(
            "INSERT INTO _point (run, step, metric, value) VALUES (?, ?, 'train_loss', ?)",
            ((run, step, loss) for step, loss in enumerate(losses, 1)),
        )
        for step, loss in (validation or {}).items():
            self._insert("_point", run=run, step=step, metric="val_loss", value=loss)

    def _attempt(self, run, outcome, host):
        key = {"run": run, "attempt": 1}
        how = {"execution": "", "ranks": 1, "micro_batch": 1, "threads": 2, "device": "cpu"}
        software = {"kernels": "tuned", "ablate_version": "0.0.7", "libtorch_version": "2.9.8"}
        when = {"started_at": "2025-01-01T10:00:00.000Z", "outcome": outcome}
        self._insert("_attempt", **key, **how, **software, **when, device_model="Made-up CPU")
        self._insert("_rank", **key, rank=0, worker="w", incarnation="i", host=host, slots="[0]")


@contextlib.contextmanager
def made_up(folder):
    with contextlib.closing(MadeUp(folder)) as database:
        yield database


def task_scores(loss, noise, suffix=""):
    scores = {
        f"wikitext.word_perplexity{suffix}": math.exp(loss * 1.1),
        f"lambada_openai.perplexity{suffix}": math.exp(loss * 1.5),
        f"lambada_openai.acc{suffix}": math.exp(1.8 - loss),
    }
    for context in (32, 64):
        scores[f"wikitext.word_perplexity{suffix}@{context}"] = math.exp(loss * 1.1 + 9 / context)
    for task, choices in CHOICES.items():
        scores[f"{task}.acc{suffix}"] = 1 / choices + math.exp(1.5 - loss) + noise.gauss(0, 0.005)
        scores[f"{task}.chance"] = 1 / choices
        scores[f"{task}.majority"] = 1 / choices + 0.02
    return scores


def layer_indicators(variant, keeps, layers, noise):
    for layer in range(1, layers + 1):
        odd = 0 if variant == "standard" or keeps(layer, layers) else 1 + len(variant) % 4
        if odd and variant == "mlp":
            continue
        depth = layer / layers + noise.gauss(0, 0.02)
        yield layer, "entropy", 400 - 150 * depth + 30 * odd
        yield layer, "concentration", 3 + 3 * depth - odd / 2
        yield layer, "head_diversity", 0.01 + 0.01 * depth / (1 + odd)
        yield layer, "sink", 0.1 + 0.5 * depth / (1 + odd)
        for distance in range(4):
            yield layer, f"local_focus[{distance}]", (0.3 - depth / 5 + odd / 30) / (1 + distance)
        quantiles = {"min": -4, "p01": -2, "p25": -0.7, "p50": 0.1, "p75": 0.7, "p99": 2, "max": 4}
        for name, deviations in quantiles.items():
            yield layer, f"score_{name}", deviations * (2 + 4**odd * depth)


def add_study(database, sweep, variants, placements, *, grid=None, layers=4, **options):
    """Three seeds with every metric. Seed 1 of the last cell diverges, and seed 2 is queued."""
    noise = random.Random(0)
    cells = [("standard", "uniform"), *((v, p) for v in variants for p in placements)]
    steps = 200
    for seed in range(3):
        for index, (variant, placement) in enumerate(cells):
            keeps = KEEPS_STANDARD.get(placement, KEEPS_STANDARD["even"])
            share = index and sum(not keeps(i + 1, layers) for i in range(layers)) / layers
            harm = (3 if variant == "mlp" else len(variant) / 12) * share**5 - 0.04 * share
            size = (grid or {}).get("model.hidden", 64)
            loss = 3 + 20 / size + harm + 0.02 * seed + noise.gauss(0, 0.004)
            metrics = task_scores(loss, noise) | {
                "val_loss": loss,
                "tokens_per_second": 9000 + 600 * share * (12 - len(variant)) + noise.gauss(0, 50),
                "decode_tokens_per_second": 500 + 900 * share / len(variant),
                "cache_bytes": 65536 * (1 - share * (variant in VARIANTS[:3])),
            }
            if 0 < share < 1:
                metrics |= task_scores(loss + 7, noise, "_skip") | {"val_loss_skip": loss + 7}
            run = options | {
                "grid": grid,
                "layers": layers,
                "steps": steps,
                "losses": [loss + 5 / (1 + i / 6) + noise.gauss(0, 0.02) for i in range(steps)],
                "indicators": list(layer_indicators(variant, keeps, layers, noise)),
            }
            if index == len(cells) - 1 and seed > 0:
                metrics = {"val_loss": math.nan} if seed == 1 else {}
                losses = [*run["losses"][:90], 9, 40, math.nan] if seed == 1 else []
                state = "diverged" if seed == 1 else "queued"
                run |= {"state": state, "losses": losses, "indicators": []}
            database.run(sweep, variant, placement, seed, metrics, **run)
