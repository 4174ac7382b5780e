"""An exported baseline is an ordinary Hugging Face model."""

import json

import pytest
import torch
from transformers import AutoModelForCausalLM, AutoTokenizer


@pytest.mark.parametrize(
    ("model_type", "model"),
    [
        ("qwen2", {}),
        ("qwen2", {"heads": 4, "kv_heads": 2, "tie_embeddings": False, "rope_theta": 500}),
        ("qwen3", {"heads": 4, "kv_heads": 1, "qk_norm": True}),
    ],
)
def test_transformers_gives_the_same_ids_and_log_probabilities(lab, monkeypatch, model_type, model):
    # transformers copies a folder's code to this cache, and imports it from there.
    monkeypatch.setattr(
        "transformers.dynamic_module_utils.HF_MODULES_CACHE", str(lab.path / "code")
    )
    lab.ablate(
        "run", lab.sweep(variants=["standard"], model=model, train={"steps": 150, "lr": 0.01})
    )
    lab.ablate("export", *lab.column("SELECT run FROM runs"), "exported")
    folder = lab.path / "exported"
    text = (lab.path / "corpus/0.txt").read_text()[:60] + " It's 2026, café."
    (lab.path / "sample.txt").write_text(text)
    tokens = lab.ablate("tokenize", "--tokenizer", folder / "tokenizer.json", "sample.txt").stdout
    (lab.path / "tokens.jsonl").write_text(tokens)
    ours = json.loads(lab.ablate("score", folder, "--tokens", "tokens.jsonl").stdout)

    tokenizer = AutoTokenizer.from_pretrained(folder)
    theirs, report = AutoModelForCausalLM.from_pretrained(folder, output_loading_info=True)
    assert not any(report.values()), report
    assert theirs.config.model_type == model_type
    assert theirs.config.eos_token_id == tokenizer.eos_token_id == 0
    ids = tokenizer(text, return_tensors="pt").input_ids
    assert ids[0].tolist() == json.loads(tokens)
    with torch.no_grad():
        expected = theirs(ids).logits[0, :-1].log_softmax(-1).gather(1, ids[0, 1:, None])[:, 0]
    assert ours == pytest.approx(expected.tolist(), abs=1e-4)

    trusting = AutoTokenizer.from_pretrained(folder, trust_remote_code=True)
    assert trusting(text).input_ids == json.loads(tokens)
    assert any(folder.glob("*.py")) == (model_type == "qwen2")

    # And back: ablate reads the folder as transformers saves it.
    theirs.save_pretrained(lab.path / "saved")
    assert json.loads(lab.ablate("score", "saved", "--tokens", "tokens.jsonl").stdout) == ours
    # Fine-tuning saves the tokenizer beside the model again.
    trusting.save_pretrained(lab.path / "saved")
    for trust in (None, True):
        saved = AutoTokenizer.from_pretrained(lab.path / "saved", trust_remote_code=trust)
        assert saved(text).input_ids == json.loads(tokens)
