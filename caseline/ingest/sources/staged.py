"""Files that were uploaded: first while they wait for an operation, then as a dataset's source."""

import re
import secrets
import time
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import msgspec
from upath import UPath

from caseline.core.base.access import Actor
from caseline.core.base.errors import NotFoundError
from caseline.core.settings.sources import on_server
from caseline.datasets.context import ProjectContext
from caseline.store import files

_ID = "[0-9a-f]{16}"
_KEEP_SECONDS = 24 * 3600
_LONGEST_NAME = 60


class Found(msgspec.Struct, frozen=True):
    """What the last preview made of the file."""

    columns: dict[str, dict[str, Any]] = {}
    """The settings of each column that it offered, in its order."""
    source: dict[str, Any] = {}
    """The source's settings as they were previewed, and will be imported."""
    dataset: dict[str, Any] = {}
    """Likewise for the dataset."""
    open_topics: list[str] = []
    """The topics of the questions that have no reply yet."""
    ready: int = 0
    pinned: dict[str, int] = {}
    is_valid: bool = False


class Draft(msgspec.Struct, kw_only=True):
    """What a person has chosen so far."""

    author: str
    token: str | None
    dataset: str | None = None
    """The dataset to extend. Without one, the import makes a dataset."""
    replaces: str | None = None
    """The place of the source whose file this one replaces."""
    file: str | None = None
    """The file's name. None for a dataset of the library."""
    library: str | None = None
    """The key of the dataset that is imported in place of a file."""
    source: dict[str, Any] = {}
    """The source's settings, but for the file's path."""
    settings: dict[str, Any] = {}
    """The dataset's settings that the person chose, or that come with a dataset of the library."""
    edits: dict[str, dict[str, Any]] = {}
    """The columns to which the person gave a role. They keep it, however the file is read."""
    replies: dict[str, str] = {}
    """To the import's questions, by topic."""
    sample_row: int = 0
    sample_output: str = ""
    """What the person tries against the graders of that row."""
    found: Found = Found()


@dataclass(frozen=True)
class Staged:
    """One import in preparation. It is in the scratch folder, and so no part of any dataset."""

    project: ProjectContext
    id: str

    @classmethod
    def begin(cls, project: ProjectContext, draft: Draft) -> "Staged":
        for old in folder_of_all(project).glob("*"):
            with suppress(FileNotFoundError):
                if time.time() - old.stat().st_mtime > _KEEP_SECONDS:
                    files.remove(old)
        staged = cls(project, secrets.token_hex(8))
        staged.save(draft)
        return staged

    def load(self, actor: Actor) -> Draft:
        """Only its author may see it."""
        content = files.read_if_there(self._folder / "draft.json") if re.fullmatch(_ID, self.id) else None
        draft = msgspec.json.decode(content, type=Draft) if content else None
        if draft is None or (draft.author, draft.token) != (actor.name, actor.token):
            raise NotFoundError("This import is finished, or has expired. Start another.")
        return draft

    def save(self, draft: Draft) -> None:
        files.write(self._folder / "draft.json", msgspec.json.encode(draft))

    def discard(self) -> None:
        files.remove(self._folder)

    def file(self, name: str) -> Path:
        return Path(self._folder.path, "file", name)

    def lasting_file(self, key: str, name: str) -> Path:
        """Each upload has a folder of its own, so it overwrites nothing, and its cells can name no other file."""
        return self.project.root / "uploads" / key / self.id / name

    @property
    def progress(self) -> UPath:
        return self._folder / "progress"

    @property
    def _folder(self) -> UPath:
        return folder_of_all(self.project) / self.id


def folder_of_all(project: ProjectContext) -> UPath:
    return UPath(project.scratch / "staged")


def safe_name(given: str) -> str:
    """A file's name without its folders, and without what a pattern or a file system would take for more."""
    name = re.sub(r"[^\w .()+-]", "_", re.split(r"[/\\]", given)[-1])[-_LONGEST_NAME:]
    return name.strip(". ") or "upload"


def is_uploaded(key: str, location: str) -> bool:
    """Whether a source's file is one that Caseline itself put there."""
    return bool(re.fullmatch(rf"uploads/{re.escape(key)}/{_ID}/[^/]+", location))


def drop_uploaded(project: ProjectContext, key: str, place: str | None = None) -> None:
    """Delete the uploaded file at a source's place, or all of a dataset's, unless some dataset reads it."""
    folder = project.root / "uploads" / key
    present = (path.relative_to(project.root).as_posix() for path in folder.glob("*/*") if path.is_file())
    settings = [path.read_text("utf-8", "replace") for path in project.files().values()]
    for name in list(present):
        is_read = any(name.rpartition("/")[0] in text for text in settings)
        if is_uploaded(key, name) and (place is None or place.startswith(name)) and not is_read:
            (project.root / name).unlink()
            files.remove_if_empty(UPath(project.root / name).parent)
    files.remove_if_empty(UPath(folder))


def drop_sent(project: ProjectContext, key: str, keep: Iterable[Path] = ()) -> None:
    """Delete a server's copies of the files that checkouts sent for a dataset."""
    folder = (project.root / on_server(key, "any")).parent
    for path in sorted({*folder.rglob("*"), folder, folder.parent} - set(keep), reverse=True):
        path.unlink() if path.is_file() else files.remove_if_empty(UPath(path))
