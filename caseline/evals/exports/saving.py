"""Writes an export to a file that a person names, with its runner and manifest beside it."""

import os
import re
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from pathlib import Path, PurePath

import polars as pl
from upath import UPath

from caseline.core.base.attachment import Attachment
from caseline.core.base.errors import NotAllowedError, SettingsError
from caseline.core.base.failures import unless_read_only
from caseline.core.base.report import Report
from caseline.core.settings.sources import UploadSource
from caseline.datasets import outputs
from caseline.datasets.context import ProjectContext
from caseline.evals.exports import ownership
from caseline.evals.exports.formats.base import STAMP
from caseline.evals.exports.render import MANIFEST, Export, File
from caseline.ingest.sources.uploads import local_matches
from caseline.store import files

_EXPORTED_LINE = re.compile(
    rb'\{.*(metadata":\{("failure_class":.*)?"case_id(_json)?":|,"version":\d+,"from_evidence":)'
)


class Target:
    """A place for an export. One that cannot take it is refused before anything is written, or counted as a look."""

    def __init__(self, project: ProjectContext, key: str, out: Path) -> None:
        self.out, self._project, self._key = out, project, key
        self._check_place()
        self._folder = UPath(out.parent.resolve())
        self._written = ownership.listed_in(self._folder / _beside(MANIFEST, out))
        if _is_empty_or_export(out):
            self._written.setdefault(out.name, set())
        elif out.exists() and ownership.differs(UPath(out), self._written.get(out.name, ())):
            raise NotAllowedError(f"{out} exists and is no export. Choose another name, or delete it first.")
        manifest = _beside(MANIFEST, out)
        ownership.refuse_foreign(manifest, "", self._folder / manifest, self._written)

    @property
    def is_under_exports(self) -> bool:
        return _is_under(self.out.resolve(), self._project.exports)

    def write(self, attached: Sequence[Attachment], runners: Collection[str], stamp: str) -> Report:
        """Write the export's files. Returns what there is to say of runners that were left as they are."""
        contents = [File(file.name, file.data, file.sha256, file.name in runners) for file in attached]
        for file in contents:
            if file.name != self.out.name and not re.fullmatch(r"(images/)?[^/\\:]+", file.name):
                raise NotAllowedError(f"The export names a file outside its folder: {file.name}.")
            if not file.is_runner:
                ownership.refuse_foreign(file.name, file.sha256, self._folder / file.name, self._written)
        if self._project.exists:
            with unless_read_only():
                outputs.remember(self._project, self._key, "manifest", self.out.parent / _beside(MANIFEST, self.out))
        report = Report()
        for file in contents:
            if not ownership.spare_runner(file, self._folder / file.name, self._written, stamp, report):
                files.write((self._folder / file.name).resolve(), file.data, file.sha256)
        return report

    def _check_place(self) -> None:
        out, project = self.out, self._project
        if out.is_dir():
            raise SettingsError(f"{out} is a folder. Give a file's name, such as {out / 'cases.jsonl'}.")
        target = out.resolve()
        nearest = next(parent for parent in target.parents if parent.exists())
        if not (nearest.is_dir() and os.access(nearest, os.W_OK)):
            raise SettingsError(f"{out} cannot be written, as {nearest} is no folder that you may write to.")
        if _is_under(target, project.storage) or _is_under(target.parent, project.exports / self._key):
            raise NotAllowedError(f"The pipeline manages {project.show(target.parent)}. Choose another place.")
        for key, dataset in project.datasets.items():
            uploads = [source.upload for source in dataset.settings.tables if isinstance(source, UploadSource)]
            if target in {path.resolve() for upload in uploads for path in local_matches(project.root, upload)}:
                raise NotAllowedError(f"{out} is a source of `{key}`. Choose another name.")


def files_for(export: Export, out: PurePath) -> Iterator[File]:
    """The export's files, named after the one that holds the cases."""
    renamed = replace(export, cases=export.cases.with_columns(part=pl.lit(out.stem)))
    return renamed.files(lambda name: out.name if name == out.stem + export.form.suffix else _beside(name, out))


def _is_empty_or_export(path: Path) -> bool:
    """An export that went to standard output has no manifest, and is known by its first line."""
    if not path.is_file():
        return False
    with path.open("rb") as file:
        first = file.readline()
    return not first or bool(_EXPORTED_LINE.match(first))


def _beside(name: str, out: PurePath) -> str:
    if name in (MANIFEST, STAMP):
        return f"{out.stem}.{name}"
    return (
        name.replace("caseline", f"caseline_{out.stem.replace('-', '_')}") if name.endswith((".py", ".cjs")) else name
    )


def _is_under(target: Path, folder: UPath) -> bool:
    return files.is_local(folder) and target.is_relative_to(Path(folder.path).resolve())
