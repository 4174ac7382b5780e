"""scripts/check-cuda, rehearsed on the CPU, so that no time on a GPU goes to a slip in it."""

import os
import re
import subprocess
import sys
from pathlib import Path

from gpu_check import Part, run_parts
from support.lab import is_alive

ROOT = Path(__file__).parents[2]


def test_every_part_passes_in_a_rehearsal(bin_dir):
    command = [ROOT / "scripts/check-cuda", "--rehearse"]
    command += ["--programs", bin_dir.parent / "emulated/bin"]
    # Compiling the peers would take minutes. test_peers.py has their arithmetic.
    environment = os.environ | {"TORCHDYNAMO_DISABLE": "1"}
    result = subprocess.run(command, env=environment, capture_output=True, text=True, timeout=1800)
    assert result.returncode == 0, result.stdout + result.stderr
    assert "Traceback" not in result.stderr
    assert len(re.findall(r"\| passed \|", result.stdout)) == 7
    assert "not measured" not in result.stdout
    assert result.stdout.count("tuned, replayed") == 9
    assert "| deterministic |" in result.stdout


def test_it_goes_on_after_a_failure_and_ends_what_runs_out_of_time(tmp_path, capfd):
    stubborn = f"trap '' INT; sleep 600 & echo $! > {tmp_path}/pid; wait"
    parts = [
        Part("hangs", [["sh", "-c", stubborn]], 4),
        Part("fails", [["false"], ["no such program"], ["touch", tmp_path / "went-on"]], 300),
        Part("passes", [[sys.executable, "-c", ""]], 300, times_things=True),
    ]
    assert not run_parts(parts, 604, meanwhile=["sleep", "600"])
    outcomes = re.findall(r"^\| (\w+) \| ([\w ]+) \| \d+ \|", capfd.readouterr().out, re.M)
    assert outcomes == [("hangs", "OUT OF TIME"), ("fails", "FAILED"), ("passes", "passed")]
    assert (tmp_path / "went-on").exists()
    assert not is_alive(int((tmp_path / "pid").read_text()))
