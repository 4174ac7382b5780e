"""A script that tells the engine about an environment, without the time of importing PyTorch."""

import importlib.util
import json
import runpy
import sys
import sysconfig
from pathlib import Path


def main() -> None:
    spec = importlib.util.find_spec("torch")
    origin = spec.origin if spec else None
    torch = runpy.run_path(str(Path(origin).with_name("version.py"))) if origin else {}
    name = f"libpython{sysconfig.get_config_var('LDVERSION')}.so.1.0"
    # A moved installation still has the folder that it was built for in LIBDIR.
    places = [Path(sys.base_prefix, "lib", name), Path(sysconfig.get_config_var("LIBDIR"), name)]
    answer = {
        "library": str(next((place for place in places if place.exists()), places[0])),
        "torch": torch.get("__version__", "").partition("+")[0],
        "cuda": torch.get("cuda") is not None,
    }
    print(json.dumps(answer))


if __name__ == "__main__":
    main()
