"""The code location, its jobs, and the commands that materialize assets."""

import sys
from importlib.util import find_spec
from pathlib import Path

# Many Dagster projects have packages named `assets` and `resources` too. The ones beside this package must win.
_home = Path(__file__).parents[1]
for _name in ("assets", "resources"):
    if getattr(find_spec(_name), "origin", None) != str(_home / _name / "__init__.py"):
        sys.path.insert(0, str(_home))
