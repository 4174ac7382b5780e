"""Runs that start from a folder that `transformers` or `ablate export` wrote."""

import json
import os
import shutil
import signal
import sys
from pathlib import Path

import numpy as np
import pytest
import torch
from safetensors.torch import load_file, save_file
from tokenizers import ByteLevelBPETokenizer
from transformers import AutoConfig, AutoModelForCausalLM

from support.hosts import NAMES
from support.lab import ONE_RUN, SWEEP, suspend, until, write_corpus

CONTEXT = SWEEP["model"]["context"]
SHAPE = {
    "vocab_size": 320,  # The tokenizer has fewer ids, as Qwen's has.
    "hidden_size": 24,
    "intermediate_size": 20,
    "num_hidden_layers": 2,
    "num_attention_heads": 4,
    "num_key_value_heads": 2,
    "max_position_embeddings": 64,
}
LLAMA_3 = {
    "rope_type": "llama3",
    "rope_theta": 500.0,
    "factor": 8.0,
    "low_freq_factor": 1.0,
    "high_freq_factor": 4.0,
    "original_max_position_embeddings": 8,
}
YARN = {"rope_type": "yarn", "rope_theta": 500.0, "factor": 4.0}
# The settings, the stored precision and the size of a shard.
FOLDERS = {
    "llama": ({"rms_norm_eps": 1e-2, "rope_parameters": LLAMA_3}, torch.float16, "10KB"),
    "qwen2": ({"tie_word_embeddings": True, "rope_parameters": YARN}, torch.float32, "1GB"),
    "qwen3": ({"tie_word_embeddings": True, "head_dim": 16}, torch.bfloat16, "10KB"),
}
# A step too small to change a weight, so that the run's model is the one that it started from.
STILL = {"steps": 1, "warmup": 0, "lr": 1e-300}
WINDOW_MASK = """
import torch
from torch import nn

class Mixer(nn.Module):
    def __init__(self, config):
        super().__init__()
        self.o_proj = nn.Linear(config.hidden, config.hidden, bias=False)
        ones = torch.ones(config.context, config.context)
        self.register_buffer("mask", ones.tril().triu(1 - config.window))

    def forward(self, x):
        return self.o_proj(self.mask[: x.shape[1], : x.shape[1]].to(x.dtype) @ x)
"""


@pytest.fixture(scope="module")
def ablate_environment(ablate_environment):
    return ablate_environment | {"ABLATE_PYTHON": sys.prefix}


@pytest.fixture(scope="module")
def folders(tmp_path_factory):
    root = tmp_path_factory.mktemp("pretrained")
    write_corpus(root / "corpus")
    tokenizer = ByteLevelBPETokenizer()
    texts = [file.read_text() for file in sorted(root.glob("corpus/*"))]
    tokenizer.train_from_iterator(
        texts, vocab_size=300, special_tokens=["<|endoftext|>"], show_progress=False
    )
    for kind, (settings, dtype, shard_size) in FOLDERS.items():
        torch.manual_seed(0)
        config = AutoConfig.for_model(kind, **SHAPE, **settings)
        model = AutoModelForCausalLM.from_config(config).requires_grad_(False)
        for name, tensor in model.named_parameters():
            tensor.normal_("norm" in name, 0.3)
        model.to(dtype).save_pretrained(root / kind, max_shard_size=shard_size)
        tokenizer.save(str(root / kind / "tokenizer.json"))
    return root


def sweep_from(lab, folder, model=None, data=None, **changes):
    sizes = dict.fromkeys(("hidden", "ffn", "layers", "heads"))
    model = sizes | {"init_from": str(folder)} | (model or {})
    return lab.sweep(model=model, data={"tokenizer": None} | (data or {}), **changes)


def plan(lab, sweep, *options):
    return json.loads(lab.ablate("plan", sweep, "--format", "json", *options).stdout)


def tensors_in(folder):
    files = Path(folder).glob("*.safetensors")
    return {name: t.float() for file in files for name, t in load_file(file).items()}


def models_by_arm(lab, sweep="tiny"):
    rows = lab.sql("SELECT arm, model_dir FROM runs WHERE sweep = ?", sweep)
    return {arm: tensors_in(folder) for arm, folder in rows}


def loss_in_transformers(folder, shard):
    model, report = AutoModelForCausalLM.from_pretrained(
        folder, dtype=torch.float32, output_loading_info=True
    )
    assert not any(report.values()), report
    ids = torch.tensor(np.fromfile(shard, np.uint16, offset=32).astype(np.int64))
    total = 0.0
    with torch.no_grad():
        for start in range(0, len(ids) - 1, CONTEXT):
            window = ids[None, start : start + CONTEXT + 1]
            total += model(window, labels=window).loss.item() * (window.numel() - 1)
    return total / (len(ids) - 1)


def test_with_no_layer_replaced_the_loss_is_that_of_transformers(lab, folders):
    assert (folders / "qwen3/model.safetensors.index.json").exists()
    grid = {"model.init_from": [str(folders / kind) for kind in FOLDERS]}
    changes = {"variants": ["standard"], "grid": grid, "train": STILL}
    lab.ablate("run", sweep_from(lab, "", model={"init_from": None}, **changes))
    rows = lab.sql(
        "SELECT run, runs.grid, dataset, runs.parameters, value FROM runs JOIN results USING (run) "
        "WHERE metric = 'val_loss'"
    )
    assert len(rows) == len(FOLDERS)
    for run, point, dataset, parameters, loss in rows:
        folder = json.loads(point)["model.init_from"]
        shard = lab.dir / "datasets" / dataset / "validation.tokens"
        assert loss == pytest.approx(loss_in_transformers(folder, shard), abs=1e-5)
        assert parameters == sum(tensor.numel() for tensor in tensors_in(folder).values())
        lab.ablate("export", run, run)
        assert loss == pytest.approx(loss_in_transformers(lab.path / run, shard), abs=1e-5)


def test_a_published_model_has_the_loss_of_transformers_and_trains(lab):
    folder = os.environ.get("ABLATE_TEST_PRETRAINED")
    if not folder:
        pytest.skip("ABLATE_TEST_PRETRAINED does not name a model folder")
    shutil.copy(Path(__file__).parents[2] / "docs/comparisons.md", lab.path / "text.txt")
    changes = {"data": {"text": "text.txt", "validation_tokens": 160}}
    still = STILL | {"batch": 1}
    lab.ablate("run", sweep_from(lab, folder, variants=["standard"], train=still, **changes))
    (loss,) = lab.column("SELECT value FROM results WHERE metric = 'val_loss'")
    (shard,) = lab.dir.glob("datasets/*/validation.tokens")
    expected = loss_in_transformers(folder, shard)
    print(f"before training: {loss:.6f}, and {expected:.6f} in transformers")
    assert loss == pytest.approx(expected, abs=1e-4)

    train = {"steps": 12, "warmup": 0, "lr": 2e-4, "eval_every": 3}
    lab.ablate(
        "run", sweep_from(lab, folder, placements=["1:4"], train=train, **ONE_RUN, **changes)
    )
    curve = lab.column("SELECT value FROM curves WHERE metric = 'val_loss' ORDER BY step")
    print("with mlp in every fifth layer:", curve)
    assert curve[-1] < curve[0]


def test_a_run_keeps_exactly_the_tensors_that_plan_lists(lab, folders):
    (lab.path / "mine.py").write_text(WINDOW_MASK)
    variants = ["mlp", "sliding_window", "gated_attention", "gla", "mamba2", "gated_deltanet"]
    sweep = sweep_from(
        lab,
        folders / "qwen3",
        variants=[*variants, "fixed_seq_qk", "./mine.py"],
        options={"mine": {"window": 2}},
        placements=[{"standard": [1]}],
        arms={"untied": {"model.tie_embeddings": False}},
        train=STILL,
    )
    planned = {
        row["variant"] if row["arm"] != "untied" else "untied": row
        for row in plan(lab, sweep, "--allow-code")
    }
    lab.ablate("run", sweep)
    stored = tensors_in(folders / "qwen3")
    sources = stored | {"lm_head.weight": stored["model.embed_tokens.weight"]}
    models = models_by_arm(lab)
    assert len(models) == len(planned) == len(variants) + 4
    for row in planned.values():
        model = models[row["arm"]]
        kept = {name for name in model if name in sources and model[name].equal(sources[name])}
        assert set(row["kept_tensors"]) == kept
        assert set(row["new_tensors"]) == model.keys() - kept
        assert set(row["left_out_tensors"]) == stored.keys() - kept
        assert all(
            sources[name].shape != model[name].shape
            for name in sources.keys() & model.keys() - kept
        )

    mixer = "model.layers.1.self_attn."
    for same in ("standard", "sliding_window", "untied"):
        assert planned[same]["new_tensors"] == planned[same]["left_out_tensors"] == []
    assert planned["gated_attention"]["new_tensors"] == [f"{mixer}g_proj.weight"]
    assert f"{mixer}o_proj.weight" in planned["gla"]["kept_tensors"]
    # By the formula for a head size that is not hidden / heads.
    flops = planned["gated_attention"]["prefill_flops"] - planned["standard"]["prefill_flops"]
    assert flops == 2 * CONTEXT * stored[f"{mixer}o_proj.weight"].numel()

    notes = lab.ablate("plan", sweep).stderr
    assert f"baseline keeps {len(stored)} tensors of {folders / 'qwen3'}, and has 0 new" in notes
    assert f"new       {mixer}{{down_proj.weight,gate_proj.weight,up_proj.weight}}" in notes


def test_from_an_exported_run(lab):
    """Its sweep file goes on working, and a buffer is kept only by the design that made it."""
    (lab.path / "mine.py").write_text(WINDOW_MASK)
    design = {"variants": ["./mine.py"], "options": {"mine": {"window": 2}}}
    lab.ablate("run", lab.sweep(name="first", **ONE_RUN, **design))
    lab.ablate("export", *lab.column("SELECT run FROM runs"), "exported")
    arms = {"wider": {"variant": "mine", "placement": "even", "options.mine.window": 5}}
    sweep = lab.sweep(model={"init_from": "exported"}, train=STILL, arms=arms, **design)
    assert "has layers of a variant" in lab.ablate("run", sweep).stderr

    first, models = tensors_in(lab.path / "exported"), models_by_arm(lab)
    changed = {
        arm: [name for name in model.keys() & first.keys() if not model[name].equal(first[name])]
        for arm, model in models.items()
    }
    (mask,) = (name for name in first if name.endswith(".mask"))
    assert changed == {"baseline": [], "mine/even": [], "wider": [mask]}
    assert models["wider"][mask][-1].sum() == 5
    losses = lab.column("SELECT value FROM results WHERE arm = 'mine/even' AND metric = 'val_loss'")
    assert len(losses) == 2
    assert losses[0] == losses[1]


def test_a_probe_must_fit_the_folders_context_and_all_arms_have_one_length(lab):
    probe = {"text": None, "tokenizer": None, "probe": "mqar", "pairs": 2, "vocabulary": 16}
    lab.ablate("run", lab.sweep(**ONE_RUN, data=probe, grid={"model.context": [16, 32]}))
    for run, context in lab.sql("SELECT run, json_extract(spec, '$.model.context') FROM runs"):
        lab.ablate("export", run, f"m{context}")
    model = {"init_from": "m16", "context": None}
    crowded = lab.sweep(model=model, data=probe | {"pairs": 6})
    assert "at most 4" in lab.ablate("plan", crowded, code=2).stderr
    unlike = lab.sweep(model=model, data=probe, arms={"longer": {"model.init_from": "m32"}})
    assert "different tests" in " ".join(lab.ablate("plan", unlike, code=2).stderr.split())


def test_new_tensors_start_as_in_a_run_from_the_seed(lab):
    lab.ablate("run", lab.sweep(name="first", variants=["standard"]))
    lab.ablate("export", *lab.column("SELECT run FROM runs"), "exported")
    changes = ONE_RUN | {"seeds": [3], "train": STILL}
    lab.ablate("run", lab.sweep(name="plain", **changes))
    sweep = sweep_from(lab, "exported", model={"context": None}, **changes)
    lab.ablate("run", sweep)
    (plain,), (started,) = (models_by_arm(lab, name).values() for name in ("plain", "tiny"))
    (row,) = plan(lab, sweep)
    assert row["tokens"] == SWEEP["train"]["batch"] * CONTEXT
    assert [name for name in sorted(plain) if plain[name].equal(started[name])] == row[
        "new_tensors"
    ]
    assert len(row["new_tensors"]) == 3

    (stored,) = lab.column("SELECT model_dir FROM runs WHERE sweep = 'first'")
    with Path(stored, "model.safetensors").open("ab") as weights:
        weights.write(b" ")
    assert "is damaged" in lab.ablate("plan", sweep_from(lab, stored), code=2).stderr


def test_a_search_starts_every_placement_from_the_folder(lab, folders):
    changes = {"search": {"variant": "sliding_window", "margin": 0.5}, "train": STILL}
    sweep = sweep_from(lab, folders / "qwen3", variants=["standard"], **changes)
    assert lab.ablate("plan", sweep).stderr.count("init_from: sliding_window/search") == 1
    lab.ablate("run", sweep)
    # The window is longer than the context, so each placement is the folder's model.
    losses = lab.column("SELECT value FROM results WHERE metric = 'val_loss'")
    assert len(losses) > 3
    assert losses == pytest.approx([losses[0]] * len(losses), abs=1e-5)


def test_the_identity_is_the_content(lab, folders):
    def ids(folder):
        return [row["run"] for row in plan(lab, sweep_from(lab, folder))]

    copy = shutil.copytree(folders / "llama", lab.path / "copy")
    tensors = {name: tensor.half() for name, tensor in tensors_in(copy).items()}
    for shard in copy.glob("model*.safetensors*"):
        shard.unlink()
    save_file({f"_orig_mod.{name}": t for name, t in tensors.items()}, copy / "model.safetensors")
    original = ids(folders / "llama")
    assert ids("copy") == original

    tensors["model.norm.weight"][3] += 1
    save_file(tensors, copy / "model.safetensors")
    assert not set(ids("copy")) & set(original)


def with_config(**changes):
    def change(folder):
        config = json.loads((folder / "config.json").read_text())
        (folder / "config.json").write_text(json.dumps(config | changes))

    return change


def with_tensors(change):
    return lambda folder: save_file(change(tensors_in(folder)), folder / "model.safetensors")


def without(name):
    return lambda folder: (folder / name).unlink()


BIAS = "model.layers.0.self_attn.o_proj.bias"
REFUSALS = {
    "model.hidden is 16, but folder has 24": (None, {"model": {"hidden": 16}}),
    "model.layers is 4, but folder has 2": (None, {"arms": {"deep": {"model.layers": 4}}}),
    "remove model.preset": (None, {"model": {"preset": "70m"}}),
    "remove match": (None, {"match": "parameters"}),
    "is not that of the data": (None, {"data": {"tokenizer": {"train_bpe": 290}}}),
    "not implemented for a Python variant": (None, {"variants": ["./mine.py"]}),
    "has no tokenizer.json": (without("tokenizer.json"), {}),
    "has embeddings for only 320": (
        without("tokenizer.json"),
        {"data": {"tokenizer": {"train_bpe": 330}}},
    ),
    "it has neither model.safetensors": (without("model.safetensors"), {}),
    "model_type gpt2 is not implemented": (with_config(model_type="gpt2"), {}),
    "mlp_bias": (with_config(mlp_bias=True), {}),
    "gate_proj.weight is real [20, 24]; here it is missing": (
        with_tensors(lambda all: {n: t for n, t in all.items() if "1.mlp.gate" not in n}),
        {},
    ),
    f"no place for its tensor {BIAS}": (with_tensors(lambda all: all | {BIAS: torch.ones(24)}), {}),
    "none of its tensors fits": (with_tensors(lambda _: {"wte.weight": torch.ones(320, 24)}), {}),
}


@pytest.mark.parametrize("cause", REFUSALS)
def test_what_does_not_fit_is_refused_with_its_place_and_cause(lab, folders, cause):
    damage, changes = REFUSALS[cause]
    (lab.path / "mine.py").write_text(WINDOW_MASK)
    folder = shutil.copytree(folders / "qwen2", lab.path / "folder")
    if damage:
        damage(folder)
    message = lab.ablate("plan", sweep_from(lab, "folder", **changes), code=2).stderr
    assert cause in message.splitlines()[-1]
    assert "tiny.yaml:" in message.splitlines()[-1]


def test_a_gang_starts_as_one_rank_does_and_resumes_exactly(lab, folders):
    train = {"steps": 300, "checkpoint_every": 10}
    changes = ONE_RUN | {"train": train, "resources": {"ranks": 2}}
    sweep = sweep_from(lab, folders / "qwen3", **changes)
    curve = "SELECT value FROM curves WHERE metric = 'train_loss' ORDER BY step"
    lab.ablate("run", sweep)
    undisturbed, losses = lab.fingerprint(), lab.column(curve)
    assert losses[-1] < losses[0] - 1

    lab.dir = lab.path / "alone"
    lab.ablate("run", sweep, "--dir", lab.dir, "--set=resources.ranks=1", "--set=train.steps=1")
    assert lab.column(curve) == pytest.approx(losses[:1], abs=1e-5)

    lab.dir = lab.path / "killed"
    process = lab.start("run", sweep, "--dir", lab.dir)
    engine = process.member("train")
    until(lab.checkpoints)
    suspend(engine)
    os.kill(engine, signal.SIGKILL)
    assert process.wait() == 0
    assert lab.column("SELECT first_step > 0 FROM attempts ORDER BY attempt") == [0, 1]
    assert lab.fingerprint() == undisturbed


def test_the_coordinator_keeps_backs_up_mends_and_collects_the_weights(lab, folders):
    def collect():
        rows = json.loads(lab.remote("gc", "--format", "json").stdout)
        return {row["path"]: row["kind"] for row in rows}

    lab.server()
    sweep = sweep_from(lab, folders / "llama", **ONE_RUN)
    assert "Sending the weights" in lab.remote("submit", sweep).stderr
    assert "Sending the weights" not in lab.remote("submit", sweep).stderr
    (digest,) = lab.column("SELECT json_extract(spec, '$.model.init_from') FROM runs")
    name = f"datasets/{digest}/initial_weights"
    content = (lab.dir / name).read_bytes()
    assert load_file(lab.dir / name).keys() == tensors_in(folders / "llama").keys()
    assert collect() == {}
    lab.remote("backup", "copy")
    assert (lab.path / "copy" / name).read_bytes() == content
    lab.ablate("submit", sweep, "--to-file", "submission.json")
    files = json.loads((lab.path / "submission.json").read_text())["datasets"][digest]
    assert Path(files["initial_weights"]).read_bytes() == content

    (lab.dir / name).write_bytes(content[:-1] + bytes([content[-1] ^ 1]))
    lab.worker()
    lab.remote("wait", "tiny", code=1)
    assert f"{digest} is damaged" in lab.column("SELECT message FROM runs")[0]
    lab.remote("submit", sweep)
    lab.remote("wait", "tiny")

    lab.remote("remove", "tiny")
    assert collect()[f"datasets/{digest}"] == "initial_weights"
    assert not (lab.dir / name).exists()


def test_workers_on_other_hosts_fetch_the_weights_for_rank_0_alone(cluster, lab, folders):
    folder = shutil.copytree(folders / "qwen3", lab.path / "folder")
    cluster.server()
    changes = ONE_RUN | {"train": STILL, "resources": {"ranks": 2}}
    cluster.remote("submit", sweep_from(lab, "folder", **changes))
    shutil.rmtree(folder)
    for host in NAMES[1:]:
        cluster.worker(host)
    cluster.remote("wait", "tiny")
    name = "model.embed_tokens.weight"
    assert models_by_arm(lab)["mlp/even"][name].equal(tensors_in(folders / "qwen3")[name])
    copies = [file.name for host in NAMES[1:] for file in cluster.copies(host, "datasets")]
    assert (copies.count("initial_weights"), copies.count("train.tokens")) == (1, 2)
