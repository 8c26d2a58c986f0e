"""Lays out a new project."""

import json
import re
import shutil
import unicodedata
from collections.abc import Mapping
from importlib.util import find_spec
from itertools import chain, count
from pathlib import Path

from upath import UPath

from caseline.core.base.errors import ConflictError, SettingsError
from caseline.datasets.context import ProjectContext, slug
from caseline.store import files

_IGNORED = (".caseline/", "store/", "exports/", "downloads/")
_SETTINGS = """\
# Every key is optional.
# storage: store            # A folder or s3://bucket/path. It is the only copy of labels and history: back it up.
# failure_classes: [wrong_answer, refusal]
# limits: {run_cases: 2000000}
"""


def init(project: ProjectContext) -> None:
    """Add what is missing, and change nothing that is there."""
    lay_out(project)
    project.store.create()


def lay_out(project: ProjectContext) -> None:
    """Add the files of a project that are missing, but no store."""
    (project.root / "datasets").mkdir(parents=True, exist_ok=True)
    if not (settings := project.root / "caseline.yaml").exists():
        settings.write_text(_SETTINGS)
    ignore = project.root / ".gitignore"
    present = ignore.read_bytes() if ignore.exists() else b""
    if absent := [line for line in _IGNORED if line.encode() not in present.split()]:
        ignore.write_bytes(b"\n".join([*present.splitlines(), *map(str.encode, absent), b""]))


def new_dataset(project: ProjectContext, key: str, settings: Mapping[str, object] | None = None) -> bool:
    """Write the file of a dataset with no sources. Returns False if there is one."""
    if (path := project.file(key)).exists():
        return False
    if clash := next((other for other in project.files() if slug(other).lower() == slug(key).lower()), None):
        raise ConflictError(f"Dagster cannot tell `{key}` from the dataset `{clash}`. Choose another key.")
    lines = [f"{name}: {json.dumps(value)}\n" for name, value in (settings or {}).items()]
    files.create_once(UPath(path), "".join(lines or ["sources: []\n"]).encode())
    return True


def free_key(project: ProjectContext, name: str) -> str:
    """A key that is like a name, and that no dataset has or had. It refuses a name that is empty or in use."""
    if not name.strip():
        raise SettingsError("Give the dataset a name.")
    if any(dataset.name == name for dataset in project.datasets.values()):
        raise ConflictError(f"There is a dataset named `{name}` already. Choose another name.")
    plain = "".join(letter for letter in unicodedata.normalize("NFKD", name) if not unicodedata.combining(letter))
    stem = "-".join(re.findall("[a-z0-9]+", plain.lower()))[:50].strip("-") or "dataset"
    taken = {slug(key).lower() for key in (*project.files(), *project.store.dataset_keys())}
    candidates = chain([stem], (f"{stem}-{number}" for number in count(2)))
    return next(key for key in candidates if slug(key) not in taken)


def copy_example(project: ProjectContext) -> None:
    """Put the example's files into a new folder, or leave an earlier copy as it is."""
    installed = find_spec("caseline_example")
    checkout = Path(__file__).parents[2] / "examples"
    example = (
        checkout if checkout.is_dir() or not installed else Path(next(iter(installed.submodule_search_locations or ())))
    )
    if (project.root / "datasets" / "support.yaml").exists() and (project.root / "data" / "tickets.csv").exists():
        return
    if project.root.exists() and any(project.root.iterdir()):
        raise ConflictError(f"{project.root} is not empty. Name a new folder for the demo.")
    for folder in ("data", "datasets"):
        shutil.copytree(example / folder, project.root / folder)
    shutil.copy(example / "caseline.yaml", project.root)
