"""The code location, its jobs, and the commands that materialize assets."""

import sys
from importlib.machinery import PathFinder
from importlib.util import find_spec, module_from_spec
from pathlib import Path


def _import_neighbour(name: str) -> None:
    """Dagster puts its working folder first on the path, and that may have an `assets` or `resources` of its own."""
    ours, importable = PathFinder.find_spec(name, [str(Path(__file__).parents[1])]), find_spec(name)
    if not (ours and ours.loader) or (importable and importable.origin == ours.origin):
        return
    if name in sys.modules:
        raise ImportError(f"Caseline has a package `{name}`, and another is in use. Move yours into a package.")
    sys.modules[name] = module_from_spec(ours)
    ours.loader.exec_module(sys.modules[name])


_import_neighbour("assets")
_import_neighbour("resources")
