"""The files of a checkout that a dataset reads: what a lock records, and what a client sends to its server."""

import os
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path, PurePosixPath

from caseline.core.base import hashing
from caseline.core.base.errors import CaselineError
from caseline.core.settings.sources import UploadSource
from caseline.datasets.context import DatasetContext, ProjectContext
from caseline.ingest.readers import check_size, read_table
from caseline.ingest.sources.uploads import local_matches

_IMAGE = r"(?i)\.(png|jpe?g|gif|webp)\s*$"
_PLAIN_TEXT = (".csv", ".tsv", ".json", ".jsonl", ".ndjson", ".yaml", ".yml", ".txt")


def of_dataset(dataset: DatasetContext) -> dict[str, Path]:
    """Each file by its name: its path from the project's folder, or its whole path if it lies elsewhere."""
    project = dataset.project
    files: dict[str, Path] = {}
    for source in dataset.settings.tables:
        if isinstance(source, UploadSource):
            files |= of_source(project, source, with_images=any(one.kind == "image" for one in source.columns.values()))
    with suppress(OSError, ValueError):  # An artifact may be a text, which is no valid path.
        if (artifact := dataset.settings.split.artifact) and (project.root / artifact).is_file():
            files[artifact] = project.root / artifact
    return files


def of_source(project: ProjectContext, source: UploadSource, *, with_images: bool) -> dict[str, Path]:
    tables = [path for path in local_matches(project.root, source.upload) if path.is_file()]
    for path in tables:
        check_size(path.stat().st_size, project.show(path), project.settings.limits)
    images = [image for path in tables if with_images for image in _images_named_in(project, source, path)]
    return {_name(project, source.location, path): path for path in (*tables, *images)}


def hashes(dataset: DatasetContext) -> dict[str, str]:
    """The SHA-256 of each file, for a lock. Git may give a text file other line ends on another machine."""
    contents = ((name, path.read_bytes()) for name, path in sorted(of_dataset(dataset).items()))
    return {
        name: hashing.of_bytes(data.replace(b"\r\n", b"\n") if name.lower().endswith(_PLAIN_TEXT) else data)
        for name, data in contents
    }


def of_settings(dataset: DatasetContext) -> str:
    """The hash of what the dataset's file says. Comments and layout make no difference."""
    return hashing.of_values(dataset.settings.model_dump(mode="json", exclude_defaults=True))


def _name(project: ProjectContext, location: str, path: Path) -> str:
    """A file's path, starting as its source's location does."""
    if location.startswith("~") and path.is_relative_to(Path.home()):
        return f"~/{path.relative_to(Path.home()).as_posix()}"
    is_whole = Path(location).is_absolute() and not path.is_relative_to(project.root / "uploads")
    return (path if is_whole else Path(project.show(path))).as_posix()


def _images_named_in(project: ProjectContext, source: UploadSource, path: Path) -> Iterator[Path]:
    """The images in the table's folder that its cells name. A table that cannot be read is the load's to report."""
    try:
        frame = read_table(path.read_bytes(), path.name, source, project.settings.limits).frame
    except CaselineError:
        return
    for column in frame.iter_columns():
        for cell in column.filter(column.str.contains(_IMAGE.replace(r"\s*$", "")) & (column.str.len_bytes() < 4096)):
            for text in {cell, *re.findall(r'"([^"]+)"', cell)}:
                image = Path(os.path.normpath(path.parent / PurePosixPath(text.strip().replace("\\", "/"))))
                with suppress(OSError, ValueError):
                    if re.search(_IMAGE, text) and image.resolve().is_relative_to(path.parent.resolve()):
                        yield from [image] * image.is_file()
