"""Writes an export to a file that a person names, with its runner and manifest beside it."""

import os
import re
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path, PurePath

import polars as pl
from upath import UPath

from caseline.core.base.access import Actor
from caseline.core.base.errors import NotAllowedError, SettingsError
from caseline.core.base.failures import unless_read_only
from caseline.core.base.report import Report
from caseline.core.settings.sources import UploadSource
from caseline.datasets import outputs
from caseline.evals.exports import ownership
from caseline.evals.exports.formats.base import STAMP
from caseline.evals.exports.render import MANIFEST, Export, File
from caseline.evals.exports.request import release
from caseline.ingest.sources.uploads import local_matches
from caseline.store import files

_EXPORTED_LINE = re.compile(
    rb'\{.*(metadata":\{("failure_class":.*)?"case_id(_json)?":|,"version":\d+,"from_evidence":)'
)


def save(export: Export, out: Path, actor: Actor) -> tuple[list[Path], Report]:
    """Returns the files of the export, and what there is to say of runners that were left as they are."""
    _check_target(export, out)
    folder, report = UPath(out.parent.resolve()), Report()
    contents = list(files_for(export, out))
    written = ownership.listed_in(folder / _beside(MANIFEST, out))
    if _is_empty_or_export(out):
        written.setdefault(out.name, set())
    elif out.exists() and ownership.differs(UPath(out), written.get(out.name, ())):
        raise NotAllowedError(f"{out} exists and is no export. Choose another name, or delete it first.")
    for file in contents:
        if not file.is_runner:
            ownership.refuse_foreign(file.name, file.sha256, folder / file.name, written)
    release(export, actor)
    with unless_read_only():
        outputs.remember(export.snapshot.dataset, "manifest", out.parent / _beside(MANIFEST, out))
    for file in contents:
        if not ownership.spare_runner(file, folder / file.name, written, export.stamp, report):
            files.write((folder / file.name).resolve(), file.data, file.sha256)
    return [out.parent / file.name for file in contents], report


def files_for(export: Export, out: PurePath) -> Iterator[File]:
    """The export's files, named after the one that holds the cases."""
    renamed = replace(export, cases=export.cases.with_columns(part=pl.lit(out.stem)))
    return renamed.files(lambda name: out.name if name == out.stem + export.form.suffix else _beside(name, out))


def _check_target(export: Export, out: Path) -> None:
    """Refuse a place that cannot take the export, before anything is written or counted."""
    project = export.snapshot.dataset.project
    if out.is_dir():
        raise SettingsError(f"{out} is a folder. Give a file's name, such as {out / 'cases.jsonl'}.")
    target = out.resolve()
    nearest = next(parent for parent in target.parents if parent.exists())
    if not (nearest.is_dir() and os.access(nearest, os.W_OK)):
        raise SettingsError(f"{out} cannot be written, as {nearest} is no folder that you may write to.")
    if export.cases["holdout"].any() and _is_under(target, project.exports):
        raise NotAllowedError("An export with holdout cases never goes under exports/. Choose another place.")
    if _is_under(target, project.store.path) or _is_under(target.parent, project.exports / export.snapshot.dataset.key):
        raise NotAllowedError(f"The pipeline manages {project.show(target.parent)}. Choose another place.")
    for key, dataset in project.datasets.items():
        uploads = [source.upload for source in dataset.settings.tables if isinstance(source, UploadSource)]
        if target in {path.resolve() for upload in uploads for path in local_matches(project.root, upload)}:
            raise NotAllowedError(f"{out} is a source of `{key}`. Choose another name.")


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
