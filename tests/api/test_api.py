"""The gRPC API as other programs see it, with the tools of environments/api.yml."""

import json
import os
import subprocess
from pathlib import Path

import pytest

from support.scripted import use_engine

ROOT = Path(__file__).resolve().parents[2]
BY_VARIANT = """
    begin()
    loss = 2.0 + spec["run"]["seed"] + ("mlp" in spec["run"]["model"]["layer_mixers"])
    emit("finished", outcome="succeeded", step=steps, metrics={"val_loss": loss}, model_dir="",
         message="")
"""
HEALTH = """
import grpc, json, sys
connect = json.load(open(sys.argv[1]))
options = [("grpc.ssl_target_name_override", "ablate-coordinator"), ("grpc.enable_http_proxy", 0)]
credentials = grpc.ssl_channel_credentials(connect["certificate"].encode())
channel = grpc.secure_channel(connect["address"], credentials, options)
print(channel.unary_unary("/grpc.health.v1.Health/Check")(b"").hex())
"""


@pytest.fixture(scope="module")
def tool():
    prefix = os.environ.get("ABLATE_API_TOOLS")
    if not prefix:
        pytest.skip("ABLATE_API_TOOLS does not name an environment from environments/api.yml")

    def run(name, *arguments, code=0, env=None):
        command = [Path(prefix, "bin", name), *map(str, arguments)]
        result = subprocess.run(
            command, cwd=ROOT, env=env or {}, capture_output=True, text=True, timeout=120
        )
        assert result.returncode == code, result.stdout + result.stderr
        return result

    return run


def test_the_protos_pass_buf_lint(tool, tmp_path):
    tool("buf", "lint", env={"HOME": tmp_path})


def test_the_example_submits_a_sweep_and_reads_its_results(lab, tool):
    outputs = (f"--{kind}_out={lab.path}" for kind in ("python", "pyi", "grpc_python"))
    tool("python", "-m", "grpc_tools.protoc", "-Iproto", *outputs, "ablate/v1/sweep_service.proto")
    use_engine(lab, BY_VARIANT)
    submission = lab.path / "submission.json"
    lab.ablate("submit", lab.sweep(seeds=2), "--to-file", submission)
    lab.server()
    lab.worker(slots=2)

    def example(role, **options):
        arguments = ("examples/api/run_sweep.py", lab.dir / f"connect-{role}.json", submission)
        return tool("python", *arguments, env={"PYTHONPATH": lab.path}, **options)

    assert "PERMISSION_DENIED" in example("reader", code=1).stderr
    result = example("user")
    assert "4 new runs" in result.stderr
    rows = [json.loads(line) for line in result.stdout.splitlines()]
    cells = {row["variant"]: (row["seeds"], row["val_loss"]) for row in rows}
    assert cells == {"standard": (2, 2.5), "mlp": (2, 3.5)}
    assert "4 reused, 0 new" in lab.remote("submit", "tiny.yaml").stdout


def test_health_and_reflection_need_no_token(lab, tool):
    lab.server()
    serving = "0801"  # Field 1 of HealthCheckResponse, with the value 1.
    assert tool("python", "-c", HEALTH, lab.connect_file).stdout.strip() == serving

    connect = json.loads(lab.connect_file.read_text())
    certificate = lab.path / "certificate.pem"
    certificate.write_text(connect["certificate"])

    def curl(path, *arguments, **options):
        tls = ("--protocol", "grpc", "--cacert", certificate, "--servername", "ablate-coordinator")
        url = f"https://{connect['address']}{path}"
        return tool("buf", "curl", *tls, *arguments, url, env={"HOME": lab.path}, **options)

    assert "ablate.v1.SweepService" in curl("", "--list-services").stdout.split()
    method = "/ablate.v1.SweepService/ListWorkers"
    assert "unauthenticated" in curl(method, code=16 << 3).stderr
    header = lab.path / "header"
    header.write_text(f"authorization: Bearer {connect['token']}\n")
    assert int(json.loads(curl(method, "--header", f"@{header}").stdout)["freeBytes"]) > 0
