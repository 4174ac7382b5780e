"""Runs a variant's files, and sees to what they import and read."""

import collections
import functools
import linecache
import os
import sys
from collections.abc import Sequence
from importlib.abc import Loader, MetaPathFinder
from importlib.machinery import ModuleSpec
from importlib.util import module_from_spec, source_from_cache
from types import CodeType, FrameType, ModuleType
from typing import Any, ClassVar

from torch import nn

from ._errors import SOURCE_NAME, Refusal
from ._packages import is_installed
from ._sources import FOLDER, MAIN, Sources, is_nowhere

# What these open for a variant is its input. Other packages open their own caches and settings.
_READERS = ("numpy", "pandas", "scipy", "yaml", "torch.serialization")
_SYSTEM_FOLDERS = ("/dev/", "/etc/", "/proc/", "/sys/", "/usr/share/")

# What `warnings` has shown for each file, so that it does not repeat that for every layer.
_warned: dict[str, dict[object, object]] = collections.defaultdict(dict)


@functools.lru_cache(maxsize=1024)
def _compiled(text: str, name: str) -> CodeType:
    return compile(text, name, "exec", dont_inherit=True)


class Program(Loader):
    """One execution of a variant's file and its modules. No other shares their globals."""

    # Its modules are in sys.modules. It stays after a call, since a backward pass may import.
    active: ClassVar["Program | None"] = None

    def __init__(self, source: str, sources: Sources) -> None:
        self.sources = sources
        self.modules: dict[str, ModuleType] = {}
        # For tracebacks and `inspect`. The files of another program have the same names.
        self._lines: dict[str, tuple[int, None, list[str], str]] = {}
        self._source = source.removeprefix("\ufeff").replace("\r\n", "\n")

    def activate(self) -> None:
        if Program.active is self:
            return
        for name in Program.active.modules if Program.active else ():
            sys.modules.pop(name, None)
        sys.modules.update(self.modules)
        linecache.cache.update(self._lines)
        Program.active = self

    def mixer_class(self) -> type[nn.Module]:
        """Runs the file, unless that has been done."""
        self.activate()
        if MAIN not in self.modules:
            spec = self.spec_of(MAIN, SOURCE_NAME)
            sys.modules[MAIN] = module_from_spec(spec)
            self.exec_module(sys.modules[MAIN])
        found = getattr(self.modules[MAIN], "Mixer", None)
        if not (isinstance(found, type) and issubclass(found, nn.Module)):
            raise Refusal("the file must define `class Mixer(torch.nn.Module)`")
        return found

    def spec_of(self, name: str, path: str) -> ModuleSpec:
        is_package = name == MAIN or path.endswith(("/", "/__init__.py"))
        origin = f"{FOLDER}/{path.removeprefix(MAIN + '/')}"
        spec = ModuleSpec(name, self, origin=origin, loader_state=path, is_package=is_package)
        spec.has_location = True
        return spec

    def exec_module(self, module: ModuleType) -> None:
        assert module.__spec__ and module.__file__
        name, path = module.__name__, module.__spec__.loader_state
        text = self._source if name == MAIN else self.sources.modules[path]
        lines = [line + "\n" for line in text.split("\n")]
        for alias in (path, module.__file__):
            linecache.cache[alias] = self._lines[alias] = (len(text), None, lines, alias)
        vars(module)["__warningregistry__"] = _warned[path]
        exec(_compiled(text, path), vars(module))
        self.modules[name] = sys.modules[name]


def is_variants(frame: FrameType) -> bool:
    return isinstance(frame.f_globals.get("__loader__"), Program)


def _module_of(frame: FrameType) -> str:
    return str(frame.f_globals.get("__name__"))


class _Finder(MetaPathFinder):
    def find_spec(
        self, name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        program = Program.active
        if program is None or name.partition(".")[0] in sys.stdlib_module_names:
            return None
        frame: FrameType | None = sys._getframe(1)
        while frame and _module_of(frame).startswith(("importlib", "_frozen_importlib")):
            frame = frame.f_back
        # An installed package never finds a neighbour in place of what it means.
        if frame and is_variants(frame) and not program.sources.path_of(name):
            program.sources.note_import(name)
        found = program.sources.path_of(name)
        return program.spec_of(name, found) if found else None


def _opens_for_variant(frame: FrameType | None) -> bool:
    while frame and not is_variants(frame):
        name = _module_of(frame)
        is_reader = name.startswith(_READERS) or name.partition(".")[0] in sys.stdlib_module_names
        if not is_reader and is_installed(frame.f_code.co_filename):
            return False
        frame = frame.f_back
    return frame is not None


_written: set[str] = set()


def _audit(event: str, arguments: tuple[Any, ...]) -> None:
    if event != "open" or Program.active is None or isinstance(arguments[0], int):
        return
    path = os.path.abspath(os.fsdecode(arguments[0]))
    if is_installed(path) or not _opens_for_variant(sys._getframe().f_back):
        return
    if is_nowhere(path):
        raise Refusal(
            f"it opens {os.path.relpath(path, FOLDER)} beside its file, but only imported modules "
            "travel with a sweep; import it by name, or give a path that every worker has"
        )
    if arguments[2] & os.O_ACCMODE != os.O_RDONLY:
        _written.add(path)
    if os.path.basename(os.path.dirname(path)) == "__pycache__" and path.endswith(".pyc"):
        path = source_from_cache(path)
    if path not in _written and not path.startswith(_SYSTEM_FOLDERS) and os.path.isfile(path):
        Program.active.sources.note_read(path)


def watch_imports_and_reads() -> None:
    sys.meta_path.insert(0, _Finder())
    sys.addaudithook(_audit)
