"""Keeps a variant's settings out of the environment, which is no part of a run's identity."""

import os
import sys
from types import FrameType

from ._program import Program, is_variants

# These describe the machine, or are meant for a library.
_MACHINES_NAMES = ("HOME", "HOSTNAME", "LANG", "PATH", "PWD", "TERM", "TMPDIR", "USER")
_MACHINES_PREFIXES = (
    *("ABLATE_", "CONDA_", "LD_", "PYTHON", "SLURM", "XDG_"),
    *("CUBLAS_", "CUDA_", "MKL_", "NCCL_", "OMP_", "PYTORCH_", "TORCH", "TRITON_"),
    *("HF_", "TOKENIZERS_", "WANDB_"),
)


def _reads_for_variant(frame: FrameType | None) -> bool:
    while frame and frame.f_globals.get("__name__") in ("os", "collections.abc"):
        if frame.f_code.co_name in ("copy", "setdefault"):  # For a child process or a library.
            return False
        frame = frame.f_back
    return frame is not None and is_variants(frame)


def watch_environment() -> None:
    inherited = set(os.environ)  # And not what a variant sets itself.

    class Watched(os._Environ[str]):
        def __getitem__(self, name: str) -> str:
            is_setting = not (name in _MACHINES_NAMES or name.startswith(_MACHINES_PREFIXES))
            if is_setting and Program.active and _reads_for_variant(sys._getframe(1)):
                Program.active.sources.note_variable(name, is_set=name in inherited)
            return super().__getitem__(name)

    os.environ.__class__ = Watched
