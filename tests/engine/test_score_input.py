"""What `score` accepts and refuses."""

import json

import pytest

from dense_reference import model_config, write_random_model


@pytest.fixture
def model(tmp_path):
    write_random_model(tmp_path / "model", model_config(["fixed_seq_qk"], context=4), seed=0)
    (tmp_path / "tokens").write_text("[1, 2, 3]\n")
    return tmp_path / "model"


def test_gradients_replace_only_earlier_gradients(run_score, model, tmp_path):
    def write(file):
        return run_score(model, tmp_path / "tokens", "--gradients", file)

    for file in (model / "model.safetensors", tmp_path / "tokens"):
        content = file.read_bytes()
        result = write(file)
        assert (result.returncode, result.stdout, file.read_bytes()) == (2, "", content)
        assert "not a gradient that ablate wrote" in result.stderr
    assert "only a .safetensors file" in write(tmp_path / "gradients.pt").stderr
    assert not (tmp_path / "gradients.pt").exists()
    assert [write(tmp_path / "gradients.safetensors").returncode for _ in range(2)] == [0, 0]


def test_lines_as_people_save_them(run_score, model, tmp_path):
    clean = run_score(model, tmp_path / "tokens").stdout
    assert len(json.loads(clean)) == 2
    (tmp_path / "tokens").write_bytes(b"\xef\xbb\xbf[1,2,3]\r\n\r\n[]\r\n[7]\r\n [1, 2, 3]")
    assert run_score(model, tmp_path / "tokens").stdout == f"{clean}[]\n[]\n{clean}"


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("[1, 50]", "id 50 is outside"),
        ("[1, -1]", "id -1 is outside"),
        ("[1, 2.5]", "entry 2"),
        ("1 2 3", "JSON array"),
        ("[1, 2, 3, 4, 5, 6]", "fixed stream"),
    ],
)
def test_a_bad_line_is_named_before_any_output(run_score, model, tmp_path, line, cause):
    (tmp_path / "tokens").write_text(f"[1, 2]\n{line}\n")
    result = run_score(model, tmp_path / "tokens")
    assert (result.returncode, result.stdout) == (2, "")
    assert "tokens:2: " in result.stderr
    assert cause in result.stderr


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"rope_scaling": {"type": "yarn"}}, "rope_scaling"),
        ({"model_type": "gpt2"}, "model_type gpt2"),
        ({"ablate_format": 3}, "newer"),
        ({"positions": "alibi"}, "model.positions"),
        ({"variant_options": {"window": 4}}, "the option window"),
        ({"mixers": [{"variant": "mlp", "layers": [7]}]}, "layers must rise"),
        ({"layer_mixers": ["nope"]}, "unknown variant"),
        ({"intermediate_size": 25}, "down_proj"),
        ({"vocab_size": 2**24}, "too small"),
        ({"num_attention_heads": 0}, "heads"),
    ],
)
def test_a_bad_model_is_refused_by_name(run_score, model, tmp_path, change, cause):
    config = model / "config.json"
    config.write_text(json.dumps(json.loads(config.read_text()) | change))
    result = run_score(model, tmp_path / "tokens")
    assert result.returncode == 2
    assert cause in result.stderr
