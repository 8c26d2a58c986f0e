"""Finds the images that an upload's cells name, and keeps them in the store."""

import re
from collections.abc import Callable
from dataclasses import dataclass, field

from upath import UPath

from caseline.core.base.errors import UnreadableFileError
from caseline.store import files, images


@dataclass
class Pictures:
    """The images of one upload."""

    folder: UPath | None
    """The folder that paths start from and must stay in. None if the cells cannot be paths."""
    put: Callable[[str, bytes], None]
    """Takes each image's reference and content."""
    most_bytes: int
    seen: dict[str, str | None] = field(default_factory=dict)
    """The token of each file that was looked for, so that a change to it can be noticed."""

    def keep(self, cell: str) -> str:
        """Store the image that a cell names, and return its reference. A URL stays as it is."""
        cell = cell.strip()
        if re.match(images.URL, cell):
            return cell
        data = images.from_data_uri(cell) if cell.lower().startswith("data:") else self._read(cell)
        reference = images.reference_to(data, self.most_bytes)
        self.put(reference, data)
        return reference

    def _read(self, cell: str) -> bytes:
        if self.folder is None:
            raise UnreadableFileError("this source has no folder, so an image must be a data URI or a URL")
        parts = cell.replace("\\", "/").split("/")
        path = self.folder.joinpath(*(part for part in parts if part not in ("", ".")))
        try:
            inside = path.resolve().is_relative_to(self.folder.resolve()) if files.is_local(path) else ".." not in parts
            if not inside or not parts[0] or ":" in parts[0]:
                raise UnreadableFileError("the path leaves the upload's folder. Put the image beside the upload")
            self.seen[str(path)] = token(path)
            if not path.is_file():
                raise FileNotFoundError
            with path.open("rb") as file:
                return file.read(self.most_bytes + 1)
        except (OSError, ValueError):
            raise UnreadableFileError("there is no such image beside the upload") from None


def token(path: UPath) -> str | None:
    try:
        return files.probe(path).token
    except (OSError, ValueError):
        return None
