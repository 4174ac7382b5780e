"""What `check` gathers of a Python variant's imports, to travel with its runs."""

import hashlib
import py_compile

import pytest

from python_mixers import WITH_PYTHON, by_name, case, mixer, run_check, with_status

FILES = {
    "own/helper.py": "from deep import inner\nSCALE = inner.SCALE\n",
    "own/deep/__init__.py": "",
    "own/deep/inner.py": "from .last import SCALE\n",
    "own/deep/last.py": "SCALE = 2\n",
    "own/deep/unused.py": "raise SystemExit\n",
    "own/mixer.py": "SCALE = 3\n",
    "own/state.py": "kept = {}\n",
    "own/broken.py": "\n1 / 0\n",
    "own/large.py": "#" * 2**20 + "\n",
    "own/statistics.py": "raise SystemExit\n",
    "own/sympy.py": "raise SystemExit\n",
    "other/helper.py": "SCALE = 5\n",
    "lib/far.py": "\ufeffSCALE = 4\r\n",
}
HELPER = {"helper.py", "deep/__init__.py", "deep/inner.py", "deep/last.py"}
FROM_PARENT = "import sys, pathlib; sys.path.append(str(pathlib.Path(__file__).parents[1]))"


@pytest.fixture(scope="module")
def root(tmp_path_factory):
    root = tmp_path_factory.mktemp("imports")
    for name, text in FILES.items():
        (root / name).parent.mkdir(exist_ok=True)
        (root / name).write_bytes(text.encode())
    py_compile.compile(root / "lib/far.py", root / "own/compiled.pyc")
    py_compile.compile(root / "lib/far.py")
    return root


@pytest.fixture(scope="module")
def reports(bin_dir, device, root):
    def importing(top, forward="return h", layers=1):
        return case(mixer(forward, top=top), layers=layers, context=4)

    cases = {
        "neighbours": importing("import helper"),
        "neighbours in two layers": importing("import helper", layers=2),
        "same text elsewhere": importing("import helper"),
        "relative": importing("from .mixer import SCALE"),
        "named mixer": importing("from mixer import SCALE"),
        "in forward": importing("", "from mixer import SCALE\nreturn SCALE * h"),
        "by its name": importing("import importlib; importlib.import_module('mixer')"),
        "absolute": importing(f"import sys; sys.path.insert(0, '{root}/lib'); import far"),
        "path of another": importing("import far"),
        "from the parent": importing(FROM_PARENT + "; import lib.far"),
        "installed": importing("import statistics, yaml, torch.utils._sympy.functions"),
        "optional": importing("try:\n    import absent\nexcept ImportError:\n    pass"),
        "reads": importing(f"import pathlib; pathlib.Path('{root}/lib/far.py').read_bytes()"),
        "by its path": importing(
            "from importlib import util\n"
            f"spec = util.spec_from_file_location('far', '{root}/lib/far.py')\n"
            "spec.loader.exec_module(util.module_from_spec(spec))"
        ),
        "reads beside": importing("import os; open(os.path.dirname(__file__) + '/mixer.py')"),
        "shared": importing(
            "from state import kept",
            "if self.config.layer == 0:\n    kept[0] = h\nreturn h + kept.get(0, h)",
            layers=2,
        ),
        "set variable": importing("import os; os.getenv('SCALE', 1)"),
        "set variable in forward": importing("import os", "return h * ('SCALE' in os.environ)"),
        "other variables": importing(
            "import os\n"
            "os.environ['OWN'] = '1'\n"
            "os.environ.setdefault('SCALE', '3')\n"
            "os.environ.get('WINDOW'), os.environ['OWN'], os.getenv('PATH'), os.environ.copy()"
        ),
        **{name: importing(f"import {name}") for name in ("broken", "large", "compiled")},
    }
    folders = dict.fromkeys(cases, root / "own") | {"same text elsewhere": root / "other"}
    return by_name(run_check(bin_dir, device, cases, WITH_PYTHON | {"SCALE": "2"}, folders))


@pytest.mark.parametrize(
    ("name", "paths"),
    [
        ("neighbours", HELPER),
        ("neighbours in two layers", HELPER),
        ("same text elsewhere", {"helper.py"}),
        ("relative", {"ablate_variant/mixer.py"}),
        *((name, {"mixer.py"}) for name in ("named mixer", "in forward", "by its name")),
        ("absolute", {"far.py"}),
        ("from the parent", {"lib/", "lib/far.py"}),
        ("installed", set()),
        ("optional", set()),
        ("other variables", set()),
    ],
)
def test_it_takes_what_is_imported_and_no_more(reports, name, paths):
    assert with_status(reports[name], "failed") == {}
    assert reports[name]["modules"].keys() == paths


def test_a_modules_text_is_as_python_reads_it(reports):
    assert reports["absolute"]["modules"] == {"far.py": "SCALE = 4\n"}
    assert reports["same text elsewhere"]["modules"] == {"helper.py": "SCALE = 5\n"}


def test_it_names_the_files_that_the_pass_rests_on(reports, root):
    digest = hashlib.sha256(FILES["lib/far.py"].encode()).hexdigest()
    assert reports["absolute"]["watched"][f"{root}/lib/far.py"] == digest
    assert reports["optional"]["watched"][f"{root}/own/absent.py"] == ""
    assert reports["other variables"]["watched"] == {"$OWN": "", "$WINDOW": ""}
    for name in ("reads", "by its path"):
        assert reports[name]["modules"] == {"files.sha256": f"{digest}  {root}/lib/far.py\n"}
        assert reports[name]["watched"][f"{root}/lib/far.py"] == digest


@pytest.mark.parametrize(
    ("name", "words"),
    [
        ("path of another", "No module named 'far'"),
        ("reads beside", "it opens mixer.py beside its file"),
        ("shared", "share state, through kept[0]"),
        ("broken", 'File "broken.py", line 2, in <module>\n    1 / 0'),
        ("set variable", "environment variable SCALE"),
        ("large", "with large, the modules"),
        ("compiled", "compiled.pyc is compiled"),
    ],
)
def test_what_cannot_travel_or_run_is_named(reports, name, words):
    assert words in with_status(reports[name], "failed")["loading"]


def test_a_setting_from_the_environment_is_named_in_forward_too(reports):
    assert "variable SCALE" in with_status(reports["set variable in forward"], "failed")["forward"]
