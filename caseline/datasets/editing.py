"""Changes a dataset's file, keeping its comments and layout."""

import io
import json
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml.comments import CommentedMap
from upath import UPath

from caseline.core.base.errors import ConflictError
from caseline.core.settings import files as settings_files
from caseline.core.settings.dataset import DatasetSettings
from caseline.core.settings.sources import as_in_checkout
from caseline.datasets import comments, origins
from caseline.datasets.context import ProjectContext
from caseline.store import files


def plain_values(settings: DatasetSettings) -> dict[str, Any]:
    """The settings that differ from their defaults, with paths as a checkout spells them."""
    values: dict[str, Any] = json.loads(as_in_checkout(settings.model_dump_json(by_alias=True, exclude_defaults=True)))
    return values


def add_failure_classes(project: ProjectContext, names: Sequence[str]) -> None:
    """Add those that `caseline.yaml` lacks."""
    present = project.settings.failure_classes
    if not set(names) <= set(present):
        set_failure_classes(project, list(dict.fromkeys([*present, *names])))


def set_failure_classes(project: ProjectContext, names: list[str]) -> None:
    """The file keeps its comments."""
    path = UPath(project.root / "caseline.yaml")
    yaml, buffer, before = YAML(), io.BytesIO(), files.read_if_there(path) or b""
    data = yaml.load(before) or CommentedMap()
    _set(data, "failure_classes", names)
    yaml.dump(data, buffer)
    files.write(path, comments.restored(before.decode(), buffer.getvalue().decode()).encode())


def _set(holder: CommentedMap, name: str, value: Any) -> None:
    """A list stays in the style that it has, and its items keep their comments."""
    present = holder.get(name)
    if value is None:
        holder.pop(name, None)
    elif isinstance(present, list) and isinstance(value, list):
        for place in reversed(range(len(present))):
            if str(present[place]) not in value:
                del present[place]
        for place, item in enumerate(value):
            if place >= len(present) or str(present[place]) != item:
                present.insert(place, item)
        while len(present) > len(value):
            del present[len(present) - 1]
    elif name in holder or "sources" not in holder:
        holder[name] = value
    else:
        holder.insert(list(holder).index("sources"), name, value)


class DatasetFile:
    """A dataset's file, opened for a change. Change `data`, then `save`."""

    def __init__(self, path: Path, text: str | None = None) -> None:
        """With a `text`, that is to take the place of what the file holds."""
        self.path = path
        self._yaml = YAML()
        self._yaml.preserve_quotes, self._yaml.width = True, 1000
        self._yaml.indent(mapping=2, sequence=4, offset=2)
        self._before = path.read_bytes() if path.exists() else b""
        start = self._before if text is None else text.encode()
        self._parse(start)
        self.data: Any = self._yaml.load(start) or CommentedMap()

    def settings(self) -> DatasetSettings:
        """The settings as they would be saved. Raises if they are not valid."""
        return self._parse(self._content())

    def put(self, values: Mapping[str, Any]) -> None:
        """Set top-level settings. An empty value takes its setting out."""
        for name, value in values.items():
            if not value:
                self.data.pop(name, None)
            elif name in self.data or "sources" not in self.data:
                self.data[name] = value
            else:
                self.data.insert(list(self.data).index("sources"), name, value)

    def set(self, name: str, value: Any) -> None:
        """Set one setting, such as `labels` or `split.seed`. None takes it out."""
        outer, _, inner = name.rpartition(".")
        holder = (self.data.get(outer) or CommentedMap()) if outer else self.data
        _set(holder, inner, value)
        if outer:
            _set(self.data, outer, holder or None)

    def restore_comments(self) -> None:
        """Keep the comments that stood beside or below what was taken out."""
        text = comments.restored(self._before.decode(), self.text())
        self.data = self._yaml.load(text) or CommentedMap()

    def text(self) -> str:
        return self._content().decode()

    def save(self, *, is_edit: bool = True) -> None:
        """An edit is noted, so that a checkout which still has the old value cannot undo it through a server."""
        settings = self._parse(content := self._content())
        if content == self._before:
            return
        if (files.read_if_there(UPath(self.path)) or b"") != self._before:
            raise ConflictError(f"Someone else has changed datasets/{self.path.name} meanwhile. Try again.")
        files.write(UPath(self.path), content)
        if is_edit and self._before:
            origins.note_edit(
                self.path.parents[1], self.path.stem, plain_values(self._parse(self._before)), plain_values(settings)
            )
        self._before = content

    def _content(self) -> bytes:
        buffer = io.BytesIO()
        self._yaml.dump(self.data, buffer)
        return buffer.getvalue()

    def _parse(self, content: bytes) -> DatasetSettings:
        return settings_files.parse(content, DatasetSettings, f"datasets/{self.path.name}")
