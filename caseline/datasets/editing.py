"""Changes a dataset's file, keeping its comments and layout."""

import io
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml.comments import CommentedMap
from upath import UPath

from caseline.core.base.errors import ConflictError
from caseline.core.settings import files as settings_files
from caseline.core.settings.dataset import DatasetSettings
from caseline.store import files


class DatasetFile:
    """A dataset's file, opened for a change. Change `data`, then `save`."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._yaml = YAML()
        self._yaml.preserve_quotes, self._yaml.width = True, 1000
        self._yaml.indent(mapping=2, sequence=4, offset=2)
        self._before = path.read_bytes() if path.exists() else b""
        self._parse(self._before)
        self.data: Any = self._yaml.load(self._before) or CommentedMap()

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

    def save(self) -> None:
        self._parse(content := self._content())
        if content == self._before:
            return
        if (files.read_if_there(UPath(self.path)) or b"") != self._before:
            raise ConflictError(f"Someone else has changed datasets/{self.path.name} meanwhile. Try again.")
        files.write(UPath(self.path), content)
        self._before = content

    def _content(self) -> bytes:
        buffer = io.BytesIO()
        self._yaml.dump(self.data, buffer)
        return buffer.getvalue()

    def _parse(self, content: bytes) -> DatasetSettings:
        return settings_files.parse(content, DatasetSettings, f"datasets/{self.path.name}")
