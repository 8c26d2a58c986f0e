"""An export that a person or a key asks for: any version, format and split."""

from dataclasses import dataclass, replace
from pathlib import Path

import polars as pl
from upath import UPath

from caseline import words
from caseline.access import Actor
from caseline.cases.snapshot import Snapshot, Tally
from caseline.errors import ConflictError, NotAllowedError, SettingsError
from caseline.evals.ledger import Ledger
from caseline.exports.formats import FORMATS
from caseline.exports.render import MANIFEST, NONE_READY, Export
from caseline.settings.sources import UploadSource
from caseline.settings.split import SETS
from caseline.sources.uploads import local_matches
from caseline.splits.split import Split, split
from caseline.store import files

SPLITS = (*SETS, "dev", "holdout", "all")


@dataclass(frozen=True)
class Selection:
    """The cases of one split, before those that are not ready are left out."""

    index: pl.DataFrame
    split: Split | None


def select(snapshot: Snapshot, name: str, actor: Actor) -> Selection:
    if name not in SPLITS:
        raise SettingsError(f"There is no split `{name}`. Choose one of {words.listing(SPLITS)}.")
    if name in ("holdout", "all") and actor.is_key:
        raise NotAllowedError("A key gets holdout cases only through a holdout run. Choose the split `dev`.")
    if name in SETS:
        result = split(snapshot)
        return Selection(in_sets(snapshot, result.sets.filter(set=name)), result)
    index = snapshot.index
    if name == "all":
        return Selection(index.with_columns(withheld=False), None)
    return Selection(index.filter(holdout=name == "holdout"), None)


def in_sets(snapshot: Snapshot, sets: pl.DataFrame) -> pl.DataFrame:
    """The index of a split's cases, set by set."""
    ordered = sets.sort("set", maintain_order=True).select("id", part=pl.col("set").cast(pl.String))
    return ordered.join(snapshot.index, on="id", maintain_order="left")


def prepare(snapshot: Snapshot, form: str, name: str, actor: Actor, *, pending: bool) -> tuple[Export, str]:
    """The export, and the sentences that count it. With `pending`, cases that are not ready go in too."""
    if form not in FORMATS:
        raise SettingsError(f"There is no format `{form}`. Choose one of {words.listing(FORMATS)}.")
    if name in SETS and not snapshot.index["ready"].any():
        raise ConflictError(f"{NONE_READY}.")
    chosen = select(snapshot, name, actor)
    tally = Tally.of(chosen.index)
    index = chosen.index.filter(~pl.col("withheld"), pl.col("ready") | pending).with_columns(part=pl.lit(name))
    index = index if chosen.split else index.sort("id")
    if index.is_empty():
        raise ConflictError(f"{NONE_READY}. {str(tally).partition('. ')[2]}".strip())
    summary = str(replace(tally, pending=0, no_input=0) if pending else tally)
    if unready := index.height - tally.ready:
        summary += f" {words.count(unready, 'is not ready and is', 'are not ready and are')} included."
    if held := int(index["holdout"].sum()):
        summary += f" The export includes {words.count(held, 'holdout case')}."
    return Export.of(snapshot, form, index, chosen.split.describe() if chosen.split else None), summary


def release(export: Export, actor: Actor) -> None:
    """Count the look, if it is one, before the export is handed out."""
    dataset = export.snapshot.dataset
    if export.cases["holdout"].any():
        Ledger(dataset.project.store).count_export(dataset, actor)
    export.remember()


def _check_target(export: Export, out: Path) -> None:
    """Refuse a place that cannot take the export, before anything is written or counted."""
    project = export.snapshot.dataset.project
    if out.is_dir():
        raise SettingsError(f"{out} is a folder. Give a file's name, such as {out / 'cases.jsonl'}.")
    target = out.resolve()
    if export.cases["holdout"].any() and _is_under(target, project.exports):
        raise NotAllowedError("An export with holdout cases never goes under exports/. Choose another place.")
    if _is_under(target, project.store.path) or _is_under(target.parent, project.exports / export.snapshot.dataset.key):
        raise NotAllowedError(f"The pipeline manages {project.show(target.parent)}. Choose another place.")
    uploads = (source.upload for source in export.snapshot.settings.tables if isinstance(source, UploadSource))
    if target in {path.resolve() for upload in uploads for path in local_matches(project.root, upload)}:
        raise NotAllowedError(f"{out} is a source of this dataset. Choose another name.")
    if out.suffix != ".jsonl" and out.is_file() and not _holds_lines(out):
        raise NotAllowedError(f"{out} exists and is no export. Choose another name, or delete it first.")


def _holds_lines(path: Path) -> bool:
    """Whether a file is empty, or starts as an export does."""
    with path.open("rb") as file:
        first = file.readline()
    return not first or (first.startswith(b"{") and first.endswith(b"}\n"))


def save(export: Export, out: Path, actor: Actor) -> list[Path]:
    """Write the data to `out`, with the runner and the manifest named after it."""
    _check_target(export, out)
    out.parent.mkdir(parents=True, exist_ok=True)
    release(export, actor)
    export = replace(export, cases=export.cases.with_columns(part=pl.lit(out.stem)))
    written = []
    for name, data, sha256 in export.files(lambda name: _beside(name, out)):
        written.append(out.parent / name)
        files.write(UPath(written[-1].resolve()), data, sha256)
    return written


def _beside(name: str, out: Path) -> str:
    if name == f"{out.stem}.jsonl":
        return out.name
    if name == MANIFEST:
        return f"{out.stem}.{name}"
    return name.replace("caseline", f"caseline_{out.stem.replace('-', '_')}") if name.endswith(".py") else name


def _is_under(target: Path, folder: UPath) -> bool:
    return files.is_local(folder) and target.is_relative_to(Path(folder.path).resolve())
