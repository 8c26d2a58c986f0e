"""Remembers the files that people had Caseline write at places of their own choice, so that erasure finds them."""

from contextlib import suppress
from pathlib import Path
from typing import Literal

import msgspec
from upath import UPath

from caseline.core.base import hashing
from caseline.datasets.context import ProjectContext
from caseline.store import files

Kind = Literal["manifest", "card", "workbook"]


class _Output(msgspec.Struct, frozen=True):
    kind: Kind
    path: str
    """From the project's folder, if it is in there."""
    root: str
    """The project's folder. A copy of the project must not reach for what the original wrote elsewhere."""


def remember(project: ProjectContext, key: str, kind: Kind, path: Path) -> None:
    output = _Output(kind, project.relative(path.resolve()), str(project.root))
    files.write(_folder(project, key) / hashing.of_values(output), msgspec.json.encode(output))


def remembered(project: ProjectContext, key: str, kind: Kind) -> list[Path]:
    """Those that are still there."""
    found = set()
    for note in files.below(_folder(project, key)):
        with suppress(msgspec.DecodeError, FileNotFoundError):
            output = msgspec.json.decode(note.read_bytes(), type=_Output)
            if output.kind == kind and (output.root == str(project.root) or not Path(output.path).is_absolute()):
                found.add(project.root / output.path)
    return sorted(path for path in found if path.is_file())


def forget(project: ProjectContext, key: str) -> None:
    files.remove(_folder(project, key))


def _folder(project: ProjectContext, key: str) -> UPath:
    return UPath(project.scratch / "outputs" / key)
