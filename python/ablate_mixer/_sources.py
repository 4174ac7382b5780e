"""Where a variant's own modules come from: the disk while it is checked, and then its run."""

import functools
import hashlib
import os
import sys
from importlib.machinery import ModuleSpec, PathFinder
from importlib.util import decode_source
from pathlib import Path

from ._errors import Refusal
from ._packages import is_installed

# The module of the variant's file. It is a package, so that `from .helper import f` works too.
MAIN = "ablate_variant"
# The folder in a variant's `__file__`, the same on every machine. It is deep, to have parents.
_NOWHERE = "/<ablate>"
FOLDER = _NOWHERE + "/_" * 16

# Beside the modules, a line for each file that the variant reads, as sha256sum prints it.
_DIGESTS = "files.sha256"
_MOST_BYTES = 1 << 20  # Every run's spec holds a copy.


@functools.cache
def _digest(path: str) -> str:
    with open(path, "rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def is_nowhere(path: str) -> bool:
    return path.startswith(_NOWHERE + "/")


def _places(spec: ModuleSpec) -> list[str]:
    return [spec.origin] if spec.origin else list(spec.submodule_search_locations or ())


def _outside_spec(name: str, folders: list[str]) -> ModuleSpec | None:
    """What importing the name from these folders would load, unless that is installed."""
    spec = PathFinder.find_spec(name, folders)
    for finder in sys.meta_path[sys.meta_path.index(PathFinder) + 1 :]:  # Editable installations.
        spec = spec or finder.find_spec(name, folders if "." in name else None)
    return None if spec is None or any(map(is_installed, _places(spec))) else spec


def _stray_file(path: str) -> str:
    return (
        f"it uses {path}, which is no part of this run's identity; import or read that at the top "
        "of the file, where the check sees it, and submit the sweep again"
    )


def _stray_variable(name: str) -> str:
    return (
        f"it reads the environment variable {name}, which is set here, but is no part of a run's "
        "identity and does not reach other workers; make it an option of the variant, or unset it"
    )


class Sources:
    """The modules that a run carries: "a.py", "a/__init__.py", or "a/" for a bare folder."""

    def __init__(self, modules: dict[str, str]) -> None:
        self.modules = modules

    def path_of(self, name: str) -> str | None:
        stem = name.replace(".", "/")
        paths = (f"{stem}/__init__.py", f"{stem}.py", f"{stem}/")
        return next((path for path in paths if path in self.modules), None)

    def note_import(self, name: str) -> None:
        """The variant's code imports a module that is not here."""
        if "." not in name and (spec := _outside_spec(name, sys.path)):
            _strays.append(_stray_file(_places(spec)[0]))

    def note_read(self, path: str) -> None:
        """The variant's code opens a file outside the installed packages."""
        digests = self.modules.get(_DIGESTS, "")
        if f"  {path}\n" not in digests:
            _strays.append(_stray_file(path))
        elif f"{_digest(path)}  {path}\n" not in digests:
            raise Refusal(f"{path} has changed since the sweep was submitted; submit it again")

    def note_variable(self, name: str, is_set: bool) -> None:
        """The variant's code looks for a setting in the environment."""
        if is_set:
            _strays.append(_stray_variable(name))


# A message for each. They are let in for a trained model's sake, and stay for the whole process.
_strays: list[str] = []


def refuse_strays() -> None:
    if _strays:
        raise Refusal(_strays[0])


class Gathering(Sources):
    """Takes from the disk whatever the variant asks for."""

    def __init__(self, folder: str | None) -> None:
        super().__init__({})
        self._folder = folder
        self._package_folders = {MAIN: [folder] if folder else []}
        self._path_before = list(sys.path)
        # The digest of each file that the outcome rests on, or "" for one that must stay absent.
        # "$NAME" is a variable that must stay unset.
        self.watched: dict[str, str] = {}

    def finish(self) -> None:
        sys.path[:] = [each for each in sys.path if each in self._path_before or is_installed(each)]

    def _on_disk(self, entry: str) -> str:
        if self._folder and is_nowhere(entry):
            entry = os.path.join(self._folder, os.path.relpath(entry, FOLDER))
        return os.path.abspath(entry)

    def note_import(self, name: str) -> None:
        parent, _, last = name.rpartition(".")
        if parent and parent not in self._package_folders:
            return
        folders = self._package_folders[parent or MAIN]
        if not parent:  # What the variant puts in front comes before its own folder.
            front = sys.path[: sys.path.index(self._path_before[0])]
            folders = [self._on_disk(str(each)) for each in (*front, *folders, *sys.path)]
        folders = list(dict.fromkeys(folders))
        for folder in folders:
            for rival in (f"{last}.py", last, f"{last}/__init__.py"):
                if not is_installed(folder) and not Path(folder, rival).exists():
                    self.watched[os.path.join(folder, rival)] = ""
        if spec := _outside_spec(name, folders):
            self._take(name, spec)

    def _take(self, name: str, spec: ModuleSpec) -> None:
        path, text = name.replace(".", "/"), ""
        if spec.submodule_search_locations is not None:
            self._package_folders[name] = list(spec.submodule_search_locations)
            path += "/__init__" if spec.origin else "/"
        if spec.origin:
            if not spec.origin.endswith(".py"):
                raise Refusal(
                    f"{spec.origin} is compiled, so it cannot travel with a sweep; install it in "
                    "the Python of every worker, and not as an editable package"
                )
            content = Path(spec.origin).read_bytes()
            self.watched[spec.origin] = hashlib.sha256(content).hexdigest()
            path, text = path + ".py", decode_source(content)
        if sum(len(each.encode()) for each in (text, *self.modules.values())) > _MOST_BYTES:
            raise Refusal(
                f"with {name}, the modules that would travel with each run pass the limit of "
                f"{_MOST_BYTES >> 20} MiB; import less, or install the package in the Python of "
                "every worker, and not as an editable one"
            )
        self.modules[path] = text

    def note_read(self, path: str) -> None:
        self.watched[path] = _digest(path)
        lines = {*self.modules.get(_DIGESTS, "").splitlines(True), f"{_digest(path)}  {path}\n"}
        self.modules[_DIGESTS] = "".join(sorted(lines))

    def note_variable(self, name: str, is_set: bool) -> None:
        if is_set:
            raise Refusal(_stray_variable(name))
        self.watched[f"${name}"] = ""
