"""What is installed in this Python, and so does not travel with a variant."""

import os
import platform
import site
import sys
import sysconfig

_FOLDERS = tuple(
    os.path.join(os.path.abspath(folder), "")
    for folder in (
        os.path.dirname(__file__),
        os.path.join(os.path.dirname(__file__), os.pardir, "ablate"),
        os.path.dirname(os.__file__),
        sysconfig.get_config_var("DESTSHARED"),
        *site.getsitepackages(),
        # An environment may be layered on another's packages.
        *(entry for entry in sys.path if entry.endswith(("site-packages", "dist-packages"))),
    )
)


def is_installed(path: str) -> bool:
    """An editable installation is not: its files change without a new version."""
    return os.path.join(os.path.abspath(path), "").startswith(_FOLDERS)


def imported_versions() -> dict[str, str]:
    """Of Python, and of each installed package that is loaded, by the name that imports it."""
    from importlib import metadata

    def version(*distributions: str) -> str | None:
        found = (each for name in distributions for each in metadata.distributions(name=name))
        return next((each.version for each in found), None)

    versions = {
        name: version(name) or vars(module).get("__version__")
        for name, module in list(sys.modules.items())
        if name.isidentifier()
        and not name.startswith("_")
        and name not in (*sys.stdlib_module_names, __package__, "torchgen")  # That is torch's.
        and is_installed(getattr(module, "__file__", None) or os.sep)
    }
    if unknown := [name for name, found in versions.items() if found is None]:
        owners = metadata.packages_distributions()  # Slow, since it lists every installed file.
        versions |= {name: version(*owners.get(name, ())) for name in unknown}
    known = {name: str(found) for name, found in versions.items() if found is not None}
    return known | {"python": platform.python_version()}
