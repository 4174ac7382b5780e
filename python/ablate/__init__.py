"""Run sweeps and read their results. See docs/python.md.

Every function calls the program `ablate`, which is found by ABLATE_BIN (its folder) or the PATH.
"""

# pandas and tqdm are imported where they are used, since the engine's Python has this package on
# its path without them, and a variant's file may import it.
from ._program import BadInput, Error
from ._start import open, plan, run, submit
from ._sweep import Sweep

__all__ = ["BadInput", "Error", "Sweep", "open", "plan", "run", "submit"]
