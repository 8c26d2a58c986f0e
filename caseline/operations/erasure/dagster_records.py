"""Finds the Dagster instances that a project has used, and has its own runs that hold text deleted from them.

The library imports no Dagster, so `pipelines.erasing` does that work in a process of its own.
"""

import os
import subprocess
import sys
from collections.abc import Collection
from pathlib import Path

import msgspec

from caseline.core.base import words
from caseline.datasets.context import ProjectContext
from caseline.store import journal


class Request(msgspec.Struct, frozen=True):
    """What `pipelines.erasing` is asked. It answers with a list of sentences, one for each run that had to stay."""

    home: str
    store_id: str
    keys: list[str]
    """The datasets whose text must go."""
    known_keys: list[str]
    """Every dataset that the project has or had."""
    unfinished: str
    """A file that names the deleted runs until their bytes are gone too."""


def remember(project: ProjectContext, home: Path) -> None:
    """Note an instance outside the project, for a command that has no `DAGSTER_HOME`."""
    if home.resolve() not in _homes(project):
        project.scratch.mkdir(exist_ok=True)
        with _known_homes(project).open("a", encoding="utf-8") as known:
            known.write(f"{home.resolve()}\n")


def clear(project: ProjectContext, keys: Collection[str]) -> list[str]:
    """Returns a sentence for each run or instance that may still hold text."""
    if (project.scratch / "ui.log").exists():
        os.truncate(project.scratch / "ui.log", 0)
    given = os.environ.get("DAGSTER_HOME")
    homes = dict.fromkeys([*_homes(project), *([Path(given).resolve()] if given else [])])
    problems = []
    for number, home in enumerate(homes):
        if (home / "dagster.yaml").exists() or (home / "history").exists():
            request = Request(
                home=str(home),
                store_id=project.store.id,
                keys=sorted(keys),
                known_keys=_known_keys(project),
                unfinished=str(project.scratch / f"deleted_dagster_runs_{number}"),
            )
            problems += _delete_runs(request)
    return problems


def _delete_runs(request: Request) -> list[str]:
    """An instance that cannot be reached must not hold up every write, so it is named and left."""
    # The user's working folder may have a `pipelines` package of its own.
    path = os.pathsep.join(filter(None, [str(Path(__file__).parents[3]), os.environ.get("PYTHONPATH")]))
    done = subprocess.run(
        [sys.executable, "-P", "-m", "pipelines.erasing"],
        input=msgspec.json.encode(request),
        env=os.environ | {"PYTHONPATH": path},
        capture_output=True,
        check=False,
    )
    if done.returncode == 0:
        return msgspec.json.decode(done.stdout.splitlines()[-1], type=list[str])
    cause = words.shorten(done.stderr.decode(errors="replace").strip().rpartition("\n")[2], 200)
    return [
        f"The Dagster instance at {request.home} was not cleared ({cause}). Mend that, and erase the same ids again."
    ]


def _known_keys(project: ProjectContext) -> list[str]:
    deleted = (journal.read(project.store, name).deleted for name in journal.names(project.store))
    return sorted({*project.files(), *project.store.dataset_keys(), *filter(None, deleted)})


def _homes(project: ProjectContext) -> list[Path]:
    known = _known_homes(project)
    lines = known.read_text("utf-8").splitlines() if known.exists() else []
    return list(dict.fromkeys([(project.scratch / "dagster").resolve(), *map(Path, lines)]))


def _known_homes(project: ProjectContext) -> Path:
    return project.scratch / "dagster_homes"
