"""Puts a script in place of the engine. fake_engine.py has what such a script can use."""

import json
import shutil
import sys
import textwrap
from pathlib import Path

QUICK = "begin(); train(1, steps); finish()"
HELD = "begin(); train(1, 5); await_file('go'); train(6, steps); finish()"
DEAF = "on_term(Path('asked').touch); begin(); await_file('go'); finish()"
PASS_CHECKS = """
if sys.argv[1] == "check":
    for _ in open(sys.argv[2]):
        print('{"passed": true, "checks": []}')
    sys.exit()
"""


def replace_engine(lab, text):
    """ablate runs the engine that lies beside it, so this moves the lab to a copy of ablate."""
    folder = lab.path / "bin"
    folder.mkdir()
    lab.program = shutil.copy(lab.program, folder)
    engine = folder / "ablate-engine"
    engine.write_text(text)
    engine.chmod(0o755)


def use_engine(lab, script, gpus=0, prove="", **devices):
    """`script` trains and `prove` checks kernels. The rest is what it says of its devices."""
    prelude = Path(__file__).with_name("fake_engine.py").read_text()
    answer = json.dumps({"gpus": gpus, **devices})
    questions = (
        "import os, sys",
        f"if sys.argv[1] == 'devices': print({answer!r}); sys.exit()",
        f"if sys.argv[1] == 'prove': exec({textwrap.dedent(prove)!r}); sys.exit()",
    )
    parts = (f"#!{sys.executable} -IS", *questions, PASS_CHECKS, prelude, textwrap.dedent(script))
    replace_engine(lab, "\n".join(parts) + "\n")


def starts(lab):
    """What each script has recorded in `begin`."""
    file = lab.path / "starts"
    return [json.loads(line) for line in file.read_text().split("\n")[:-1]] if file.exists() else []
