"""Proves an export: makes it again from its version, in memory, and compares the bytes. That spends no look."""

import json
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import PurePosixPath
from typing import Any

import msgspec
import polars as pl
from upath import UPath

from caseline.core.base import words
from caseline.core.base.errors import ConflictError, NotFoundError
from caseline.datasets import selections
from caseline.datasets.context import DatasetContext
from caseline.datasets.snapshot import Snapshot
from caseline.datasets.splits.assign import SET, seed_order
from caseline.evals.exports import saving
from caseline.evals.exports.formats import FORMATS
from caseline.evals.exports.render import MANIFEST, Export, File
from caseline.store import files
from caseline.store.damage import Damage
from caseline.store.history import MAKES_VERSION, History

_AGAIN = "Export the cases again."


class _Manifest(msgspec.Struct):
    store: str
    dataset: str
    version: int
    format: str
    files: dict[str, Any]
    hash: str | None = None
    export: str | None = None
    split: dict[str, Any] | None = None


@dataclass(frozen=True)
class Proof:
    """What was found of one export. It is proven if it has no damage."""

    manifest: UPath
    damages: list[Damage]
    version: int | None = None
    erased: int = 0
    """How many of its cases were erased after it was made."""
    edited_runners: tuple[UPath, ...] = ()


def manifests(place: UPath) -> list[UPath]:
    """Those of the exports in or under a folder, or that of one exported file."""
    if place.is_file():
        beside = (place, place.with_name(f"{place.stem}.{MANIFEST}"), place.with_name(MANIFEST))
        covering = [path for path in beside if _is_manifest(path) and _covers(path, place)][:1]
    else:
        below = (path for path in files.below(place) if _is_manifest(path))
        covering = sorted(path for path in below if not any(part[0] == "." for part in path.parts[len(place.parts) :]))
    if not covering:
        raise NotFoundError(f"{place} has no export with a {MANIFEST}. Give an export's folder, or its file.")
    return covering


def _covers(manifest: UPath, file: UPath) -> bool:
    """An unreadable manifest may have listed the file, and is reported when it is proven."""
    content = files.read_if_there(manifest)
    if content is None:
        return False
    try:
        return manifest == file or file.name in msgspec.json.decode(content, type=_Manifest).files
    except ValueError:
        return True


def prove(dataset: DatasetContext, path: UPath) -> Proof:
    try:
        manifest = msgspec.json.decode(path.read_bytes(), type=_Manifest)
    except ValueError:
        return Proof(path, [Damage(path, "is no manifest of an export", _AGAIN)])
    if manifest.dataset != dataset.key:
        remedy = "Prove it with its own dataset's key, or give a folder without it."
        return Proof(path, [Damage(path, f"is not of `{dataset.key}`", remedy)], manifest.version)
    history = dataset.log.read()
    if problem := _wrong_pin(dataset, manifest, history):
        return Proof(path, [Damage(path, problem, _AGAIN)], manifest.version)
    stamp, exported = manifest.export or "", selections.Exported(dataset.folder)
    recipes = exported.recipes(stamp) if selections.version_of(stamp) == manifest.version else []
    if not recipes or manifest.format not in FORMATS or not manifest.files:
        return Proof(path, [Damage(path, f"names an export that `{dataset.key}` never made", _AGAIN)], manifest.version)
    chosen = exported.load(stamp)
    if erased := _erased(history, chosen):
        problem = (
            f"lists {words.count(erased, 'case that was', 'cases that were')} erased since, so it cannot be proven"
        )
        return Proof(path, [Damage(path, problem, f"Delete the export. {_AGAIN}")], manifest.version, erased)
    closest = None
    for recipe in sorted(recipes, key=lambda recipe: (recipe.split != manifest.split, -recipe.seq)):
        proof = _compare(path, manifest, _made_again(dataset, history, manifest, recipe))
        if closest is None or len(proof.damages) < len(closest.damages):
            closest = proof
        if not proof.damages:
            break
    assert closest is not None
    return closest


def _wrong_pin(dataset: DatasetContext, manifest: _Manifest, history: History) -> str | None:
    if manifest.store != dataset.project.store.id:
        return "was exported from another store"
    if manifest.hash is None:
        return "pins no hash, as those of the first release do not, so it cannot be proven"
    if not history.has(manifest.version, manifest.hash):
        return f"pins another version {manifest.version} than the change log has"
    return None


def _erased(history: History, chosen: pl.DataFrame) -> int:
    rows = history.rows.filter(MAKES_VERSION, "erased", pl.col("version").is_in(chosen["version"].implode()))
    return int(rows.select(pl.col("version").n_unique()).collect().item())


def _made_again(
    dataset: DatasetContext, history: History, manifest: _Manifest, recipe: selections.Recipe
) -> Export | None:
    """Only the format comes from the manifest. None if that format cannot have taken these cases."""
    stamp, exported = manifest.export or "", selections.Exported(dataset.folder)
    snapshot = Snapshot(dataset, manifest.version, history.as_it_was(recipe.seq), recipe.policy)
    index = snapshot.index.join(exported.load(stamp), on="version")
    if recipe.split:
        index = index.sort(pl.col("part").cast(SET), seed_order(recipe.split["seed"]))
    try:
        export = Export.of(
            snapshot, manifest.format, index if recipe.split else index.sort("id"), recipe.split, exported.scope(stamp)
        )
    except ConflictError:
        return None
    return replace(export, left_out=recipe.left_out) if export.stamp == stamp else None


def _compare(path: UPath, manifest: _Manifest, export: Export | None) -> Proof:
    version = manifest.version
    if export is None:
        return Proof(path, [Damage(path, f"lists other cases than version {version} gave", _AGAIN)], version)
    damages, runners = [], []
    for file in _files(path, manifest, export):
        on_disk = path.parent / file.name
        content = files.read_if_there(on_disk)
        if content is None:
            damages.append(Damage(on_disk, "is missing", _AGAIN))
        elif content != file.data and file.is_runner:
            runners.append(on_disk)
        elif content != file.data and not (on_disk == path and _says_the_same(content, file.data)):
            damages.append(Damage(on_disk, f"is not what version {version} gives{_place(content, file.data)}", _AGAIN))
    return Proof(path, damages, version, edited_runners=tuple(runners))


def _files(path: UPath, manifest: _Manifest, export: Export) -> Iterator[File]:
    """An export to a file that a person named has that file first in its manifest."""
    if path.name == MANIFEST:
        return export.files()
    stem, first = path.name.removesuffix(f".{MANIFEST}"), PurePosixPath(next(iter(manifest.files)))
    is_named = first.stem == stem and first.name == str(first)
    return saving.files_for(export, PurePosixPath(first.name if is_named else stem + export.form.suffix))


def _says_the_same(actual: bytes, wanted: bytes) -> bool:
    """A manifest counts the version's erased cases, and others than its own may have been erased since."""
    return bool(json.loads(actual) | {"erased": 0} == json.loads(wanted) | {"erased": 0})


def _place(actual: bytes, wanted: bytes) -> str:
    pairs = enumerate(zip(actual.splitlines(), wanted.splitlines(), strict=False), 1)
    line = next((number for number, (one, other) in pairs if one != other), None)
    return f", from line {line:,} on" if line and wanted.startswith(b"{") else ""


def _is_manifest(path: UPath) -> bool:
    return path.name == MANIFEST or path.name.endswith(f".{MANIFEST}")
