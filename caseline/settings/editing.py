"""Changes a dataset's file, keeping its comments and layout."""

import io
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml.comments import CommentedMap
from upath import UPath

from caseline.settings import files as settings_files
from caseline.settings.dataset import DatasetSettings
from caseline.store import files


@contextmanager
def editing(path: Path) -> Iterator[Any]:
    """Yield the file's data. It is written back if it is still valid and has changed."""
    yaml = YAML()
    yaml.preserve_quotes, yaml.width = True, 1000
    yaml.indent(mapping=2, sequence=4, offset=2)
    before = b""
    if path.exists():
        settings_files.read(path, DatasetSettings, f"datasets/{path.name}")
        before = path.read_bytes()
    data = yaml.load(before) or CommentedMap()
    yield data
    buffer = io.BytesIO()
    yaml.dump(data, buffer)
    settings_files.parse(buffer.getvalue(), DatasetSettings, f"datasets/{path.name}")
    if buffer.getvalue() != before:
        files.write(UPath(path), buffer.getvalue())
