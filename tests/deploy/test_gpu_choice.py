"""Which build set-up picks, with a script in place of nvidia-smi."""

import pytest

from support.deployed import ROOT, SYSTEM_PATH, call, set_up

# Drivers before 510 do not know compute_cap.
NVIDIA_SMI = """#!/bin/sh
[ -n "$DRIVER" ] || { echo "Failed to initialize NVML: Driver/library version mismatch"; exit 18; }
case $1 in
  -L) echo "GPU 0: one" ;;
  --query-gpu=driver_version) echo "$GPUS" | sed "s/.*/$DRIVER/" ;;
  --query-gpu=compute_cap,name) [ "${DRIVER%%.*}" -ge 510 ] && echo "$GPUS" ;;
  *) exit 2 ;;
esac
"""
K80, P100, V100 = "3.7, Tesla K80", "6.0, Tesla P100", "7.0, Tesla V100"
T4, H100, B200 = "7.5, Tesla T4", "9.0, NVIDIA H100", "10.0, NVIDIA B200"


def machine(folder, driver, gpus):
    (folder / "nvidia-smi").write_text(NVIDIA_SMI)
    (folder / "nvidia-smi").chmod(0o755)
    path = f"{folder}:{SYSTEM_PATH}"
    return {"PATH": path, "HOME": folder, "DRIVER": driver, "GPUS": "\n".join(gpus)}


def flavour(folder, environment, code=0):
    """With `folder` in place of /dev."""
    script = 'set -euo pipefail; source "$0"; devices=$1; flavour'
    library = ROOT / "scripts/lib/setup.sh"
    result = call("bash", "-c", script, library, folder, env=environment, code=code)
    return result.stderr if code else result.stdout.strip()


@pytest.mark.parametrize("asked", ["auto", "cuda"])
@pytest.mark.parametrize(
    ("driver", "gpus", "build"),
    [
        ("580.65.06", [H100], "cuda"),
        ("580.65.06", [T4], "cuda"),
        ("590.44", [B200, B200], "cuda"),
        ("575.57.08", [H100], "cuda12"),
        ("525.60.13", [T4], "cuda12"),
        ("580.65.06", [V100], "cuda12"),
        ("580.65.06", [B200, V100], "cuda12"),
        ("580.65.06", [P100, H100], "cuda"),
    ],
)
def test_the_driver_and_the_oldest_usable_gpu_decide(tmp_path, asked, driver, gpus, build):
    assert flavour(tmp_path, machine(tmp_path, driver, gpus) | {"ABLATE_BUILD": asked}) == build


@pytest.mark.parametrize(
    ("driver", "gpus", "cause"),
    [
        ("470.182.03", [V100], "driver is 470.182.03, and ablate needs 525"),
        ("520.61.05", [H100], "needs 525"),
        ("580.65.06", [P100, K80], "7.0 or later, such as a V100, and this machine has 6.0"),
    ],
)
def test_what_is_too_old_is_refused_before_any_download(tmp_path, driver, gpus, cause):
    environment = machine(tmp_path, driver, gpus)
    (tmp_path / "micromamba").symlink_to("/bin/false")
    for command in (("ablate", "--version"), ("install", tmp_path / "prefix")):
        said = call(ROOT / "scripts" / command[0], command[1], env=environment, code=1).stderr
        assert cause in said
        assert "ABLATE_BUILD=cpu" in said
    assert not (tmp_path / ".cache").exists()
    for asked, build in {"cpu": "cpu", "cuda12": "cuda12", "cuda13": "cuda"}.items():
        assert flavour(tmp_path, environment | {"ABLATE_BUILD": asked}) == build


@pytest.mark.parametrize("node", ["nvidia0", "dxg"])
def test_a_gpu_whose_driver_does_not_answer_is_not_passed_over(tmp_path, node):
    environment = machine(tmp_path, "", [])
    assert flavour(tmp_path, environment) == "cpu"
    assert flavour(tmp_path, environment | {"ABLATE_BUILD": "cuda"}) == "cuda"
    (tmp_path / node).touch()
    assert "Driver/library version mismatch" in flavour(tmp_path, environment, code=1)


def test_the_cuda_12_environment_differs_only_in_its_cuda():
    new, old = (
        set(set_up('environment_file "$1" | pins', name).split()) for name in ("cuda", "cuda12")
    )
    assert new - old == {"libtorch=2.10.0=cuda130*", "cuda-version=13.0", "nccl>=2.29.3,<3"}
    assert old - new == {
        *("libtorch=2.10.0=cuda129_mkl*", "cuda-version=12.9"),
        *("nccl>=2.30,<3", "libcudnn=9.10"),
    }
