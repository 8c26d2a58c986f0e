"""Takes erased rows out of the files that came through the pages. Caseline wrote them, and they are a source too."""

from dataclasses import dataclass
from pathlib import PurePosixPath

import polars as pl
from upath import UPath

from caseline.core.base import cells
from caseline.core.settings.reading import ReadOptions
from caseline.core.settings.sources import UploadSource
from caseline.datasets.context import DatasetContext, ProjectContext
from caseline.datasets.editing import DatasetFile
from caseline.datasets.erased_elsewhere import admitted
from caseline.datasets.source_names import stable_names
from caseline.ingest.readers import Table
from caseline.ingest.sources import staged
from caseline.operations.erasure import raw_files
from caseline.store import files
from caseline.store.history import as_they_are


@dataclass(frozen=True)
class _Rewritten:
    """A source's file with the rows that stay, in a plain format."""

    source: UploadSource
    data: bytes


def clear(project: ProjectContext, key: str, text: str | None = None) -> list[str]:
    """Drop the rows of erased cases, and all else that holds `text`. Returns a sentence for each deleted file."""
    project = project.reopened()
    staged.drop_sent(project, key)  # The checkouts have those, and send them again for each load.
    if key not in project.datasets:
        return [f"uploads/{key} was not searched, as the dataset's file is broken."] if _has_any(project, key) else []
    dataset, problems = project.datasets[key], []
    uploaded = [
        (position, source)
        for position, source in enumerate(dataset.settings.sources)
        if isinstance(source, UploadSource) and staged.is_uploaded(key, source.upload)
    ]
    # Read first, since two sources may be sheets of one file.
    contents = {source.upload: files.read_if_there(UPath(project.root / source.upload)) for _, source in uploaded}
    for position, source in uploaded:
        if data := contents[source.upload]:
            problems += _clear_source(dataset, position, source, data, text)
    staged.drop_uploaded(project, key)
    _drop_replaced(project.reopened(), [source.upload for _, source in uploaded])
    return problems


def _drop_replaced(project: ProjectContext, places: list[str]) -> None:
    """Delete what no dataset reads any more in the folders of these files."""
    in_use = {
        project.root / source.location for dataset in project.datasets.values() for source in dataset.settings.tables
    }
    for folder in {(project.root / place).parent for place in places}:
        for path in set(folder.glob("*")) - in_use:
            if path.is_file():
                path.unlink()


def _has_any(project: ProjectContext, key: str) -> bool:
    return any((project.root / "uploads" / key).glob("*/*"))


def _clear_source(
    dataset: DatasetContext, position: int, source: UploadSource, data: bytes, text: str | None
) -> list[str]:
    if text is not None and not raw_files.holds(data, text):
        return []
    typed = raw_files.read(dataset, source, source.upload, data)
    if typed is None:
        return _delete(dataset, source) if text or _has_erased_cases(dataset, source) else []
    table, rows = typed
    kept = admitted(dataset, dataset.log.read(), rows, as_they_are)
    going = rows.join(kept, on=["row", "digest"], how="anti")["row"]
    if text is not None:
        going = pl.concat([going, raw_files.numbers_with(table, text).cast(going.dtype)])
    elif going.is_empty():
        return []
    rewritten = _rewritten(source, position, table, going)
    if not _gives_the_same_cases(dataset, rewritten, kept) or (text and raw_files.holds(rewritten.data, text)):
        return _delete(dataset, source)
    _save(dataset, position, rewritten)
    return []


def _has_erased_cases(dataset: DatasetContext, source: UploadSource) -> bool:
    history, tables = dataset.log.read(), dataset.settings.tables
    owner = stable_names(tables, history.state)[tables.index(source)]
    return not history.rows.filter("erased", owner=owner).select("seq").collect().is_empty()


def _delete(dataset: DatasetContext, source: UploadSource) -> list[str]:
    """A source that is missing keeps its cases."""
    (dataset.project.root / source.upload).unlink(missing_ok=True)
    return [
        f"{source.upload} could not be written without the erased rows, so it is deleted. Its other cases stay. "
        "Upload the file again without those rows."
    ]


def _rewritten(source: UploadSource, position: int, table: Table, going: pl.Series) -> _Rewritten:
    """CSV if every cell is text, and else JSON. A file that is read otherwise than before gets another name."""
    frame = table.frame.filter(~table.rows.is_in(going.implode()))
    if not table.typed:
        suffix, options, data = ".csv", {"separator": "comma", "quote": "double"}, frame.write_csv(quote_style="always")
    else:
        objects = [cells.join({name: cell for name, cell in row.items() if cell}) for row in frame.to_dicts()]
        suffix, options, data = ".jsonl", {}, "".join(f"{line}\n" for line in objects)
        if table.under and table.under == source.records:
            members = {name: value.decode() for name, value in table.beside.items()}
            suffix, options = ".json", {"records": table.under}
            data = cells.join(members | {table.under: f"[{','.join(objects)}]"})
    path = PurePosixPath(source.upload)
    is_read_as_before = path.suffix == suffix and all(
        getattr(source, name) in (None, options.get(name)) for name in ReadOptions.model_fields
    )
    if not is_read_as_before or source.records:
        path = path.with_name(f"{path.name.partition('.')[0]}-{position + 1}{suffix}")
    changes = dict.fromkeys(ReadOptions.model_fields) | options | {"upload": str(path)}
    return _Rewritten(source.model_copy(update=changes), data.encode())


def _gives_the_same_cases(dataset: DatasetContext, rewritten: _Rewritten, kept: pl.DataFrame) -> bool:
    typed = raw_files.read(dataset, rewritten.source, rewritten.source.upload, rewritten.data)
    content = ("id", "stem", "digest", "pin")
    return typed is not None and typed[1].select(content).equals(kept.select(content))


def _save(dataset: DatasetContext, position: int, rewritten: _Rewritten) -> None:
    source, file = rewritten.source, DatasetFile(dataset.project.file(dataset.key))
    files.write(UPath(dataset.project.root / source.upload), rewritten.data, durable=True)
    entry = file.data["sources"][position]
    for name in ("upload", *ReadOptions.model_fields):
        if (value := getattr(source, name)) is None:
            entry.pop(name, None)
        else:
            entry[name] = value
    file.save()
