"""Training and using a model whose variant is a Python file."""

import json
import platform
import shutil
import signal
import subprocess
import sys

import pytest
import torch

from engine import attempt_spec, write_dataset
from python_mixers import cached_attention, example, mixer, python_model
from training_runs import CONTEXT, TRAIN, VALIDATION, VOCABULARY, Run

# Dropout, buffers of several types, values of its own, a parameter that is never used, and prints.
ECLECTIC = mixer(
    """
    print("{ no event")
    if B == 5 and str(next(steps)) == os.environ.get("ABLATE_DIE"):  # No probe has this batch.
        os.kill(os.getpid(), 9)
    at = torch.arange(L, device=x.device)
    scores = h @ self.features @ (x @ self.features).mT + self.table[at[:, None] - at]
    weights = scores.masked_fill(self.future[:L, :L], -torch.inf).softmax(-1)
    mixed = F.dropout(weights, 0.3, self.training) @ (h * ablate_mixer.embeddings())
    return self.half_scale(mixed * self.gain * self.rates * self.inv_freq.abs()) @ self.unset
    """,
    """
    self.gain = nn.Parameter(torch.tensor(1.5))
    self.rates = nn.Parameter(torch.rand(D))
    self.table = nn.Parameter(torch.zeros(config.context))
    self.unset = nn.Parameter(torch.empty(D, D))
    self.half_scale = nn.Linear(D, D, bias=False)
    self.half_scale.weight.data *= config.scale
    self.decaying = nn.Parameter(torch.ones(2, 2))
    self.kept = nn.Parameter(torch.ones(2, 2))
    self.kept._no_weight_decay = True
    self.register_buffer("features", torch.randn(D, 8) / 8)
    self.register_buffer("future", torch.ones(config.context, config.context).triu(1).bool())
    self.register_buffer("inv_freq", torch.ones(1, dtype=torch.cfloat).expand(D))
    self.register_buffer("count", torch.tensor(-1000, dtype=torch.int32))
    """,
    "import itertools, os; steps = itertools.count(1)",
)
PREFIX = "model.layers.0.self_attn."


@pytest.fixture(scope="module", autouse=True)
def this_python():
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("ABLATE_PYTHON", sys.executable)
        yield


@pytest.fixture(scope="module")
def new_run(bin_dir, device, tmp_path_factory):
    folder = tmp_path_factory.mktemp("runs")
    write_dataset(folder / "data", VOCABULARY, TRAIN, VALIDATION)
    names = (f"run{number}" for number in range(100))

    def make(source, options=None, seed=0, execution=None, **recipe):
        model = {"hidden": 32, "ffn": 16, "heads": 4, "kv_heads": 2, "context": CONTEXT}
        model |= {"vocabulary": VOCABULARY, "layer_mixers": ["standard"] * 2}
        if source:
            model |= python_model(source, ["python", "standard"], options)
        recipe = {"steps": 12, "batch": 4, "lr": 1e-2} | recipe
        execution = {"device": device, "micro_batch": 3} | (execution or {})
        spec = attempt_spec(folder / "data", folder / next(names), model, recipe, execution, seed)
        return Run(bin_dir / "ablate-engine", spec)

    return make


@pytest.fixture(scope="module")
def built_in(new_run):
    return new_run(None).succeed()


@pytest.fixture(scope="module")
def in_python(new_run):
    return new_run(example("standard_attention")).succeed()


@pytest.fixture
def on_model(bin_dir, device, tmp_path):
    def run(command, folder, *options):
        tokens = tmp_path / "tokens.jsonl"
        tokens.write_text(json.dumps(VALIDATION[:17]))
        words = [bin_dir / "ablate-engine", command, folder, "--tokens", tokens, "--device", device]
        return subprocess.run([*words, *options], capture_output=True, text=True, timeout=300)

    return run


def lines_of(result):
    assert result.returncode == 0, result.stderr
    return [json.loads(line) for line in result.stdout.splitlines()]


def test_standard_attention_in_python_is_the_built_in(built_in, in_python):
    assert in_python.curve() == pytest.approx(built_in.curve(), abs=1e-5)
    assert in_python.curve("grad_norm") == pytest.approx(built_in.curve("grad_norm"), rel=1e-4)
    assert in_python.metrics["val_loss"] == pytest.approx(built_in.metrics["val_loss"], abs=1e-5)
    assert in_python.metrics["val_loss_skip"] != in_python.metrics["val_loss"]
    assert in_python.weights.keys() == built_in.weights.keys()


def test_it_reports_its_packages_and_no_cost_of_a_stand_in(built_in, in_python):
    packages = in_python.events[0]["packages"]
    assert packages["torch"].startswith(torch.__version__.partition("+")[0])
    assert packages["python"] == platform.python_version()
    assert "json" not in packages and not built_in.events[0].get("packages")
    unknown = {"cache_bytes", "decode_tokens_per_second", "peak_share"}
    assert built_in.metrics.keys() - in_python.metrics.keys() == unknown
    assert in_python.metrics["shared_initial_values"] == 1


def test_attention_in_a_submodule_and_a_neighbour_is_the_built_in_too(new_run, built_in, on_model):
    source = """
import torch
from parts.attention import Mixer as Attention

class Mixer(torch.nn.Module):
    def __init__(self, config):
        super().__init__()
        self.inner = torch.nn.Sequential(Attention(config))

    def forward(self, x):
        return self.inner(x)
"""
    run = new_run(source)
    modules = {"parts/": "", "parts/attention.py": example("standard_attention")}
    run.spec["run"]["model"]["python"]["modules"] = modules
    assert run.succeed().curve() == pytest.approx(built_in.curve(), abs=1e-5)
    assert run.metrics["shared_initial_values"] == 1
    (scores,) = lines_of(on_model("score", run.folder, "--allow-code"))
    assert scores == pytest.approx(lines_of(on_model("score", built_in.folder))[0], abs=1e-4)


def test_what_it_copies_resets_seeds_and_exempts_is_as_in_pytorch(new_run):
    source = mixer(
        "return h",
        """
        self.q_proj = nn.Linear(D, D)
        self.cloned = copy.deepcopy(self.q_proj)
        self.turned = nn.Linear(D, D)
        self.turned.weight.data.copy_(-self.q_proj.weight.T)
        self.register_buffer("start", self.q_proj.weight.detach().clone())
        self.reset = nn.Linear(D, D)
        self.reset.reset_parameters()
        self.drawn = nn.Parameter(torch.rand(D) + random.random())
        with torch.random.fork_rng([]):
            torch.manual_seed(1)
            self.first = nn.Linear(D, D)
            torch.manual_seed(1)
            self.twin = nn.Linear(D, D)
        self.marked = nn.ParameterDict({name: torch.ones(2, 2) for name in "abcde"})
        self.marked["a"]._optim = {"weight_decay": 0.0, "lr": None}
        self.marked["b"].wd_mul = 0
        self.no_weight_decay = lambda: {"marked.c"}
        self.marked["d"]._no_weight_decay = False
        """,
        "import copy, random; torch.manual_seed(7); random.seed(7)",
    )
    # Decay alone moves what the output does not use: by lr * weight_decay, here a hundredth.
    run = new_run(source, steps=1, lr=1e-12, weight_decay=1e10)
    run.spec["run"]["model"]["layer_mixers"] = ["python"] * 2
    weights = run.succeed().weights
    own = {name.removeprefix(PREFIX): tensor for name, tensor in weights.items()}
    baseline = new_run(None, steps=1, lr=1e-12, weight_decay=0).succeed().weights
    assert torch.allclose(own["start"], baseline[PREFIX + "q_proj.weight"], rtol=0, atol=1e-9)
    assert torch.equal(own["cloned.weight"], own["q_proj.weight"])
    assert torch.equal(own["turned.weight"], -own["q_proj.weight"].T)
    assert torch.equal(own["twin.weight"], own["first.weight"])
    assert own["reset.weight"].std() == pytest.approx((3 * 32) ** -0.5, rel=0.1)
    assert (own["drawn"] - weights["model.layers.1.self_attn.drawn"]).std() > 0.1
    assert [name for name in "abcde" if own[f"marked.{name}"].min() == 1] == ["a", "b", "c"]
    assert run.metrics["shared_initial_values"] == pytest.approx(1 / 3)


def test_training_refuses_a_module_or_a_file_outside_its_identity(new_run, tmp_path):
    (tmp_path / "stray.py").write_text("SCALE = 2")
    top = f"import sys; sys.path.insert(0, {str(tmp_path)!r}); import stray"
    end = new_run(mixer("return h", top=top)).attempt().ends[0]
    assert end["outcome"] == "refused"
    assert f"uses {tmp_path}/stray.py, which is no part of this run's identity" in end["message"]

    run = new_run(mixer("return h", top=f"open({str(tmp_path / 'stray.py')!r}).close()"))
    digests = f"{'0' * 64}  {tmp_path}/stray.py\n"
    run.spec["run"]["model"]["python"]["modules"] = {"files.sha256": digests}
    assert "stray.py has changed since" in run.attempt().ends[0]["message"]


def test_training_refuses_a_setting_in_the_workers_environment(new_run, monkeypatch):
    monkeypatch.setenv("SCALE", "2")
    end = new_run(mixer("return h", top="import os; os.getenv('SCALE')")).attempt().ends[0]
    assert end["outcome"] == "refused" and "environment variable SCALE" in end["message"]


def test_a_run_that_was_planned_under_another_meaning_is_refused(new_run):
    run = new_run(mixer("return h", "self.inner.weight._optim = {'weight_decay': 0.0}"), steps=1)
    run.spec["run"]["variant_versions"] = {"python": 1}
    end = run.attempt().ends[0]
    assert end["outcome"] == "refused" and "submit the sweep again" in end["message"]

    run = new_run(mixer("return h", "self.inner.weight._no_weight_decay = True"), steps=1)
    run.spec["run"]["variant_versions"] = {"python": 1}
    run.succeed()


@pytest.mark.parametrize(
    ("options", "settings", "tolerance"),
    [
        (["--kernels", "portable"], {}, 1e-5),
        ([], {"precision": "bf16"}, 0.03),
        ([], {"execution": {"device": "cpu", "ranks": 2, "micro_batch": 1}}, 1e-5),
    ],
    ids=["portable", "bf16", "ranks"],
)
def test_every_way_to_train_it_agrees(new_run, built_in, options, settings, tolerance):
    run = new_run(example("standard_attention"), **settings).succeed(*options)
    assert run.curve() == pytest.approx(built_in.curve(), abs=tolerance)


def test_a_folders_code_runs_only_when_allowed(in_python, on_model):
    assert (in_python.folder / "mixer.py").read_text() == example("standard_attention")
    refused = on_model("score", in_python.folder)
    assert (refused.returncode, refused.stdout) == (2, "")
    assert "mixer.py" in refused.stderr and "--allow-code" in refused.stderr


def test_a_model_loads_although_its_variant_would_now_be_refused(in_python, on_model, tmp_path):
    (tmp_path / "stray.py").touch()
    folder = shutil.copytree(in_python.folder, tmp_path / "model")
    with (folder / "mixer.py").open("a") as file:
        print(f"import sys; sys.path.append({str(tmp_path)!r}); import stray", file=file)
        print("UNSTORED = torch.rand(3)", file=file)
    expected = lines_of(on_model("score", in_python.folder, "--allow-code"))
    assert lines_of(on_model("score", folder, "--allow-code")) == expected


def test_it_decodes_as_the_built_in(built_in, in_python, on_model):
    settings = ["--settings", '{"max_tokens": 6, "temperature": 1}']
    tokens = lines_of(on_model("generate", in_python.folder, *settings, "--allow-code"))
    assert tokens == lines_of(on_model("generate", built_in.folder, *settings))
    assert len(tokens) == 7


def test_with_a_step_of_its_own_it_has_the_built_ins_cache(new_run, built_in, on_model):
    run = new_run(cached_attention()).succeed()
    assert run.metrics["cache_bytes"] == built_in.metrics["cache_bytes"]
    assert run.metrics["decode_tokens_per_second"] > 0
    settings = ["--settings", '{"max_tokens": 6, "temperature": 1}']
    tokens = lines_of(on_model("generate", run.folder, *settings, "--allow-code"))
    assert tokens == lines_of(on_model("generate", built_in.folder, *settings))


def test_its_map_gives_the_built_ins_indicators(built_in, in_python, on_model):
    expected = {(row[0], row[2]): row[3] for row in lines_of(on_model("inspect", built_in.folder))}
    rows = lines_of(on_model("inspect", in_python.folder, "--allow-code"))
    assert len(rows) == len(expected)
    for layer, variant, name, value in rows:
        if variant == "python" and name.startswith("score_"):
            assert value == "NaN"
        else:
            assert value == pytest.approx(expected[layer, name], rel=5e-3, abs=1e-4), name


def test_who_sets_each_initial_value(new_run):
    first, second = (
        new_run(ECLECTIC, {"scale": 0.5}, seed, steps=1, lr=1e-300).succeed().weights
        for seed in (0, 1)
    )
    own = {name.removeprefix(PREFIX): tensor for name, tensor in first.items()}
    assert own["gain"] == 1.5
    assert not own["table"].any() and not own["inner.bias"].any()
    assert own["rates"].min() > 0 and own["rates"].mean() > 0.3
    for name, deviation in {"inner.weight": 0.02, "unset": 0.02, "half_scale.weight": 0.01}.items():
        assert own[name].std() == pytest.approx(deviation, rel=0.1)
    for name in ("inner.weight", "unset", "half_scale.weight", "rates", "features"):
        assert not torch.equal(own[name], second[PREFIX + name]), name


def test_dropout_and_buffers_on_two_ranks_resume_exactly_and_load(new_run, on_model, monkeypatch):
    execution = {"device": "cpu", "ranks": 2, "micro_batch": 5, "checkpoint_every": 4}
    settings = {"options": {"scale": 0.5}, "seed": 3, "batch": 10}
    undisturbed = new_run(ECLECTIC, execution=execution, **settings).succeed()
    recomputed = new_run(ECLECTIC, execution=execution | {"recompute": True}, **settings).succeed()
    assert recomputed.curve() == pytest.approx(undisturbed.curve(), abs=1e-5)

    run = new_run(ECLECTIC, execution=execution, **settings)
    with monkeypatch.context() as patch:
        patch.setenv("ABLATE_DIE", "7")
        assert run.attempt().exit_code == -signal.SIGKILL
    run.succeed()
    assert [event["step"] for event in run.events if event["event"] == "started"] == [4]
    assert run.curve() == undisturbed.curve()
    torch.testing.assert_close(run.weights, undisturbed.weights, atol=0, rtol=0)
    assert "{ no event" in run.log
    assert run.weights[PREFIX + "decaying"].max() < 0.999
    assert run.weights[PREFIX + "kept"].min() == 1

    # Validation is by windows, without dropout, and with the buffers of the run's seed.
    tokens = run.folder / "validation.jsonl"
    starts = range(0, len(VALIDATION) - 1, CONTEXT)
    tokens.write_text("\n".join(json.dumps(VALIDATION[i : i + CONTEXT + 1]) for i in starts))
    scores = sum(lines_of(on_model("score", run.folder, "--allow-code", "--tokens", tokens)), [])
    assert -sum(scores) / len(scores) == pytest.approx(run.metrics["val_loss"], abs=1e-5)


def test_training_refuses_a_leak_that_the_initial_model_hides(new_run):
    source = mixer(
        "return h + self.training * self.gate * ahead(h)",
        "self.gate = nn.Parameter(torch.zeros(1))",
    )
    run = new_run(source).attempt()
    assert (run.ends[0]["outcome"], run.exit_code, run.curve()) == ("refused", 2, [])
    assert "changed the output at position 0" in run.ends[0]["message"]


def test_an_error_in_a_later_step_ends_the_run_with_its_traceback(new_run):
    source = mixer("assert B != 4, 'four'\nreturn h")
    run = new_run(source, execution={"micro_batch": 4}).attempt()
    assert (run.events[0]["event"], run.ends[0]["outcome"]) == ("started", "refused")
    assert "assert B != 4, 'four'" in run.ends[0]["message"]
