"""Runs whose layers have different mixers, and runs without positions or with other biases."""

import json
import statistics
import subprocess
import sys

import pytest
import torch

from python_mixers import example, mixer
from training_runs import CONTEXT, VALIDATION

SCALED = mixer(
    "return self.config.scale * running_mean(h * ablate_mixer.embeddings())", "config.scale"
)
WITH_MODULE = mixer("return helper.FACTOR * h", top="import helper")
# Python below and above both fixed streams, two files, and one file with two options.
LAYERS = ["python", "rnd_emb_qk", "python", "standard", "fixed_seq_qk", "python", "python", "mlp"]
WINDOWS = [VALIDATION[at : at + CONTEXT + 1] for at in range(0, len(VALIDATION) - 1, CONTEXT)]


def python_layers(layers, source, options=None, modules=None):
    python = {"source": source, "parameters": 0, "modules": modules or {}}
    return {
        "variant": "python",
        "layers": layers,
        "python": python,
        "variant_options": options or {},
    }


def pattern():
    return {
        "layer_mixers": LAYERS,
        "mixers": [
            python_layers([0, 6], SCALED, {"scale": 0}),
            python_layers([2], SCALED, {"scale": 2}),
            python_layers([5], WITH_MODULE, modules={"helper.py": "FACTOR = 3"}),
        ],
    }


@pytest.fixture(autouse=True)
def this_python(monkeypatch):
    monkeypatch.setenv("ABLATE_PYTHON", sys.executable)


@pytest.fixture
def run_of(new_run):
    def make(model, **settings):
        run = new_run(**settings)
        run.spec["run"]["model"] |= model
        return run

    return make


@pytest.fixture
def on_model(bin_dir, device, tmp_path):
    def run(command, folder, lines, *options):
        (tmp_path / "ids").write_text("\n".join(map(json.dumps, lines)))
        words = [bin_dir / "ablate-engine", command, folder, "--tokens", tmp_path / "ids"]
        words += ["--device", device, *options]
        return subprocess.run(words, capture_output=True, text=True, timeout=300)

    return run


def loss_of(result):
    assert result.returncode == 0, result.stderr
    return -statistics.fmean(
        score for line in result.stdout.splitlines() for score in json.loads(line)
    )


def assert_resumes_exactly(run, whole):
    assert run.attempt(stop_at=1).ends[0]["outcome"] == "interrupted"
    assert run.succeed().started["step"] > 0
    torch.testing.assert_close(run.weights, whole.weights, rtol=0, atol=0)


def test_a_pattern_trains_resumes_and_loads_with_each_layers_own_code(run_of, on_model):
    whole = run_of(pattern(), steps=40).succeed()
    assert_resumes_exactly(run_of(pattern(), steps=40), whole)
    execution = {"device": "cpu", "ranks": 2, "recompute": True}
    # The rate of the warm-up's two steps does not depend on the run's length.
    split = run_of(pattern(), steps=3, execution=execution).succeed()
    assert split.curve() == pytest.approx(whole.curve()[:3], abs=1e-5)

    # A bias starts at 0, and stays there in the layers whose option scales their output by 0.
    biases = {n: whole.weights[f"model.layers.{n}.self_attn.inner.bias"] for n in (0, 2, 5, 6)}
    assert [layer for layer, bias in biases.items() if bias.any()] == [2, 5]

    config = json.loads((whole.folder / "config.json").read_text())
    assert (config["ablate_format"], config["model_type"]) == (2, "ablate")
    refused = on_model("score", whole.folder, WINDOWS)
    assert refused.returncode == 2
    assert "mixer_0.py, mixer_2.py, mixer_5.py, mixer_5_modules.json" in refused.stderr

    for metric, options in {"val_loss": [], "val_loss_skip": ["--skip"]}.items():
        scores = on_model("score", whole.folder, WINDOWS, "--allow-code", *options)
        assert loss_of(scores) == pytest.approx(whole.metrics[metric], abs=1e-5)

    settings = '{"max_tokens": 8}'
    generated = on_model("generate", whole.folder, [[1, 2]], "--settings", settings, "--allow-code")
    assert len(generated.stdout.splitlines()) == 9, generated.stderr


def test_a_leak_in_any_of_a_patterns_files_is_refused(run_of):
    model = pattern()
    model["mixers"][2] = python_layers([5], mixer("return ahead(h) if self.training else h"))
    end = run_of(model).attempt().ends[0]
    assert end["outcome"] == "refused"
    assert "causality: with config.layer = 5" in end["message"]


def test_a_traceback_quotes_the_file_that_failed(run_of):
    failing = mixer("assert B != 7, 'no check has this batch'  # In the first file.\nreturn h")
    mixers = [python_layers([0], failing), python_layers([1], mixer("return h"))]
    end = run_of({"layer_mixers": ["python"] * 2, "mixers": mixers}).attempt().ends[0]
    assert "# In the first file." in end["message"]


def test_unlike_models_start_from_the_same_values_wherever_shapes_allow(run_of):
    standard, other = (
        run_of(model, steps=1, lr=1e-300).succeed().weights
        for model in (
            {"layer_mixers": ["standard"] * 2},
            {"layer_mixers": ["mlp", "rnd_emb_qk", "approx"], "positions": "none", "qk_norm": True}
            | {"tie_embeddings": False, "kv_heads": 1},
        )
    )
    shared = [
        name
        for name, tensor in standard.items()
        if name in other and tensor.shape == other[name].shape
    ]
    assert len(shared) == 14
    for name in shared:
        assert standard[name].equal(other[name]), name


@pytest.mark.parametrize("qk_norm", [False, True])
def test_no_positions_and_other_biases_mean_the_same_everywhere(run_of, on_model, qk_norm):
    keys = {"positions": "none", "qk_norm": qk_norm, "qkv_bias": qk_norm}
    whole = run_of(keys, steps=150).succeed()
    assert ("model.layers.0.self_attn.k_proj.bias" in whole.weights) == qk_norm
    assert_resumes_exactly(run_of(keys, steps=150), whole)

    built_in = run_of(keys).succeed()
    losses = pytest.approx(built_in.curve(), abs=1e-5)
    assert run_of(keys | {"positions": "rotary"}).succeed().curve() != losses
    assert run_of(keys, execution={"device": "cpu", "ranks": 2}).succeed().curve() == losses
    python = {"source": example("standard_attention"), "parameters": 0}
    in_python = run_of(keys | {"layer_mixers": ["python", "standard"], "python": python}).succeed()
    assert in_python.curve() == losses
    assert in_python.metrics["train_flops"] == built_in.metrics["train_flops"]

    # transformers would give it rotary positions, so it must not take it for a model of its own.
    config = json.loads((whole.folder / "config.json").read_text())
    assert (config["ablate_format"], config["model_type"]) == (2, "ablate")
    assert loss_of(on_model("score", whole.folder, WINDOWS)) == pytest.approx(
        whole.metrics["val_loss"], abs=1e-5
    )


def test_transformers_reads_a_model_without_biases_and_refuses_one_with_both(run_of, on_model):
    from transformers import AutoModelForCausalLM

    folder = run_of({"qkv_bias": False}, lr=0.03).succeed().folder
    model, report = AutoModelForCausalLM.from_pretrained(folder, output_loading_info=True)
    assert not report["missing_keys"] and not report["unexpected_keys"]
    ids = torch.tensor([VALIDATION[:25]])
    expected = model(ids, labels=ids).loss.item()
    assert loss_of(on_model("score", folder, ids.tolist())) == pytest.approx(expected, abs=1e-5)

    folder = run_of({"qk_norm": True, "qkv_bias": True}, steps=1).succeed().folder
    with pytest.raises(ValueError, match="ablate"):
        AutoModelForCausalLM.from_pretrained(folder)
