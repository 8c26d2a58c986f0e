"""Reads and validates each source's files. A source in error keeps its last good load."""

import time
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import asdict
from functools import partial
from typing import Any

import msgspec
import polars as pl

from caseline.core.base import hashing, words
from caseline.core.base.errors import ConflictError, UnreadableFileError
from caseline.core.base.quotes import without_quotes
from caseline.core.base.report import Report
from caseline.core.model import fingerprints
from caseline.core.model.shape import Identity, Shape
from caseline.core.settings.options import Options
from caseline.core.settings.platforms import PlatformSource
from caseline.core.settings.sources import Column, TableSource, UploadSource
from caseline.datasets.erased import left_out_notice
from caseline.datasets.erased_elsewhere import admitted, may_hold_erased
from caseline.ingest.merge.loads import Load
from caseline.ingest.readers.batches import Pieces
from caseline.ingest.rows.layouts.choice import Choice
from caseline.ingest.rows.reading import Reading
from caseline.ingest.rows.shelf import Shelf
from caseline.ingest.sources import pictures
from caseline.ingest.sources.kinds import is_remote, list_files
from caseline.ingest.sources.source_file import OutOfReachError, UnsettledError
from caseline.operations.steps.base import Step
from caseline.operations.steps.raw_upload import Fetched, RawUpload
from caseline.store import files, images, records, uploads
from caseline.store.files import Stamp
from caseline.store.memory import MEMORY
from caseline.store.records import WHOLE, Outcome
from caseline.store.root import Store

_UNRECOGNISED = (
    "its input columns have changed, so the erased cases that it held can no longer be told from its other rows. "
    "Take their rows out of it, and run once with the old columns."
)


class GoodLoad(msgspec.Struct, frozen=True):
    """A source's rows as they were last read without an error."""

    file: str
    stamp: Stamp
    content: str
    shape: Shape
    identity: Identity
    has_output: bool
    rows: int
    summary: str
    roles: list[dict[str, str]]
    given: str
    """The hash of the `columns` in the settings."""
    columns: dict[str, Any]
    """Those columns, completed by the usual names. The choice is kept, so that a new column cannot upset it."""
    source_settings: dict[str, Any] = {}
    """What else was chosen for the source, such as `records`."""
    dataset_settings: dict[str, Any] = {}
    """The graders that its layout is meant for."""
    erased: int = 0
    """How many rows were left out for being erased cases."""
    more_files: dict[str, Stamp] = {}
    """The parts that follow `file`, if the rows are many."""

    @property
    def files(self) -> dict[str, Stamp]:
        return {self.file: self.stamp} | self.more_files

    def in_files(self, stamps: dict[str, Stamp]) -> "GoodLoad":
        (file, stamp), *more = stamps.items()
        return msgspec.structs.replace(self, file=file, stamp=stamp, more_files=dict(more))

    def shelf(self, read: Callable[[str], bytes]) -> Shelf:
        return Shelf(partial(read, name) for name in self.files)

    def choice_for(self, source: TableSource) -> Choice | None:
        """What was chosen, unless the source has other roles now."""
        if self.given != _given(source):
            return None
        columns = {name: Column.model_validate(column) for name, column in self.columns.items()}
        return Choice(columns, None, dict(self.source_settings), dict(self.dataset_settings))


class Typed(msgspec.Struct, frozen=True):
    """What the last reading of one source gave."""

    location: str
    key: str
    """The hash of the files and settings that were read."""
    report: Report
    good: GoodLoad | None
    missing: bool = False
    images: dict[str, str | None] = {}
    """The token of each image file that its cells name."""

    def load(self, read: Callable[[str], bytes]) -> Load | None:
        """The last good rows, for the merge. `read` gives the content of the step's files."""
        good = self.good
        if good is None:
            return None
        shelf = good.shelf(read)
        rows = partial(shelf.index, good.shape)
        return Load(good.shape, good.identity, good.has_output, good.content, rows, shelf.filled)


TYPED_IN_DRY_RUN = "typed in a dry run"
"""Where `MEMORY` has what a dry run has typed, by its key, so that the step need not type it again."""


class TypedOutcome(Outcome, kw_only=True):
    """Has one entry for each source, in the order of the settings."""

    sources: list[Typed] = msgspec.field(name="detail")


def _given(source: TableSource) -> str:
    return hashing.of_values(source.columns, source.layout) if source.layout else hashing.of_values(source.columns)


class TypedCases(Step):
    """Turns the stored files into validated rows."""

    name = "typed_cases"
    stage = "load"
    logic = 2
    outcome_type = TypedOutcome
    outcome: TypedOutcome | None
    parents: Sequence[RawUpload]

    @property
    def sources(self) -> list[Typed]:
        return self.outcome.sources if self.outcome else []

    def settings(self) -> object:
        return [self._settings_of(source) for source in self.dataset.settings.tables]

    @property
    def can_start(self) -> bool:
        """Files that were fetched for other sources than the settings have now must be fetched again first."""
        raw = self.parents[0]
        return raw.outcome is not None and raw.outcome.code == raw.code

    def has_remote_source(self, options: Options) -> bool:
        return any(source.images and is_remote(source.location) for source in self.sources)

    def outdated_by(self, options: Options) -> str | None:
        if options.ask_remote and self.dataset.project.connections.assets and not all(s.key for s in self.sources):
            return "a source was out of reach"
        watched = (source for source in self.sources if options.ask_remote or not is_remote(source.location))
        return "an image changed" if any(map(self._images_changed, watched)) else super().outdated_by(options)

    def build(self, options: Options) -> TypedOutcome:
        raw = self.parents[0].outcome
        assert raw is not None
        sources = self.type_all(raw.sources)
        report = Report()
        for source in sources:
            report.include(source.report)
        loads = [source.good for source in sources if source.good]
        stamps = {name: stamp for load in loads for name, stamp in load.files.items()}
        files.sweep(self.dataset.folder.typed, keep=[self.folder / name for name in stamps], older_than=3600)
        rows = sum(load.rows for load in loads)
        summary = loads[0].summary if len(loads) == 1 else words.count(rows, "row")
        columns = [role for load in loads for role in load.roles]
        figures = {"dagster/row_count": rows, "state": report.state, "summary": summary, "columns": columns}
        return TypedOutcome(
            versions={WHOLE: hashing.of_values([(s.good and s.good.content, s.missing) for s in sources])},
            summary=f"{summary}, {report.state}" if loads else report.state,
            figures={WHOLE: figures},
            stamps=stamps,
            sources=sources,
            report=report,
        )

    def drop_replaced(self) -> None:
        """Once the merge has the last rows, it needs no earlier ones. A newer file is that of a build under way."""
        if self.outcome:
            kept = [self.folder / name for name in self.outcome.stamps]
            files.sweep(self.dataset.folder.typed, keep=kept, older_than=time.time() - self.outcome.time)

    def type_all(self, fetched: Sequence[Fetched]) -> list[Typed]:
        pairs = enumerate(zip(self.dataset.settings.tables, fetched, strict=True))
        return [self._type(source, raw, self._last(position, source)) for position, (source, raw) in pairs]

    @property
    def image_store(self) -> Store | None:
        return self.dataset.project.store

    def read_upload(self, source: TableSource, name: str, sha256: str) -> Pieces:
        upload = uploads.find(self.dataset.folder, sha256)
        if upload and upload.suffix == uploads.PACKED and (original := self._original(source, name, sha256)):
            return original
        return partial(uploads.in_pieces, upload) if upload else self.read_source(source, name, sha256)

    def _original(self, source: TableSource, name: str, sha256: str) -> Pieces | None:
        """A file on this machine that is still as it was stored, and so need not be unpacked."""
        project = self.dataset.project
        with suppress(UnreadableFileError):
            is_here = isinstance(source, UploadSource) and not is_remote(source.location)
            for file in list_files(project, source) if is_here else ():
                if file.name == name and project.fingerprints.recall(name, file.token) == sha256:
                    return file.stream
        return None

    def read_source(self, source: TableSource, name: str, sha256: str) -> Pieces:
        """A file of which the store has no copy."""
        listed = (file for file in list_files(self.dataset.project, source, into=self.dataset) if file.name == name)
        pieces = next((file.opened() for file in listed), tuple)
        if hashing.of_pieces(pieces()) != sha256:
            if isinstance(source, PlatformSource):
                raise OutOfReachError(f"{source.location} has changed, and is read at its next pull.")
            raise ConflictError(f"{name} changed while it was being read. Run again when it is saved.")
        return pieces

    def read(self, name: str) -> bytes:
        return records.read_output(self.folder / name, (self.folder / name).stem)

    def write(self, name: str, data: bytes, sha256: str) -> Stamp:
        return files.write(self.folder / name, data, sha256)

    def write_parts(self, parts: Iterable[bytes]) -> dict[str, Stamp]:
        """Store typed rows. No two parts are the same, since each row has its file and number."""
        stamps, folder = {}, self.dataset.folder
        for data in parts:
            sha256 = hashing.of_bytes(data)
            name = folder.name_of(folder.typed / f"{sha256}.parquet")
            stamps[name] = self.write(name, data, sha256)
        return stamps

    def has_rows_of(self, load: GoodLoad) -> bool:
        return all(self.is_intact(name, stamp) for name, stamp in load.files.items())

    def _settings_of(self, source: TableSource) -> object:
        dataset, project = self.dataset.settings, self.dataset.project.settings
        classed = any(column.role == "failure_class" for column in source.columns.values())
        grading = dataset.model_dump(include={"grade", "answers", "tolerance", "allow_code"}, exclude_unset=True)
        return [
            source.model_dump(mode="json", exclude_defaults=True, exclude={"name", "split", "upload"}),
            [dataset.labels, dataset.purpose, dataset.split.weights if dataset.purpose == "test" else None],
            project.limits.model_dump(mode="json", exclude_defaults=True, exclude={"run_cases", "request_size"}),
            project.failure_classes if classed else (),
            *([grading] if grading else []),  # A dataset that sets none of it keeps its hash.
            *([dataset.renamed_labels] if dataset.renamed_labels else []),
        ]

    def kept_choice(self, source: TableSource) -> Choice | None:
        """The roles that an earlier load chose for a source whose settings leave them open."""
        loads = (last.good for last in self.sources if last.location == source.place and last.good)
        return next(filter(None, (load.choice_for(source) for load in loads)), None)

    def _last(self, position: int, source: TableSource) -> Typed | None:
        alike = [last for last in self.sources if last.location == source.place]
        earlier = sum(other.place == source.place for other in self.dataset.settings.tables[:position])
        return alike[earlier] if earlier < len(alike) else None

    def _type(self, source: TableSource, raw: Fetched, last: Typed | None) -> Typed:
        key = hashing.of_values(self.logic, raw, self._settings_of(source))
        kept = last.good if last else None
        chosen = kept.choice_for(source) if kept else None
        if kept and not self.has_rows_of(kept):
            kept = None
        elif last and last.key == key and not self._images_changed(last):
            return last
        if not raw.files:
            return Typed(source.place, key, Report([raw.error] if raw.error else []), kept, raw.missing)
        from_dry_run: dict[str, tuple[Typed, list[Callable[[], bytes]]]] = MEMORY.notes(TYPED_IN_DRY_RUN)
        typed, parts = from_dry_run.pop(key, (None, []))
        if typed and typed.good:
            return msgspec.structs.replace(typed, good=typed.good.in_files(self.write_parts(part() for part in parts)))
        reading = Reading(self.dataset, source, self.image_store, chosen, has_erased=may_hold_erased(self.dataset))
        try:
            for name, sha256 in raw.files.items():
                self._add(reading, name, sha256)
        except OutOfReachError as error:  # After an erasure, the store has no copy to read instead.
            return Typed(source.place, "", Report(notices=[f"{error} Until then its cases stay as they are."]), kept)
        rows = reading.finish()
        good = kept if rows is None else self._keep(rows, reading, last.good if last else None) or kept
        if reading.has_erased:
            reading.report.errors = list(map(without_quotes, reading.report.errors))
        # Relative paths, so that a copy of the project watches its own images.
        watched = {self.dataset.project.relative(path): token for path, token in reading.images.items()}
        return Typed(source.place, key, reading.report, good, images=watched)

    def _add(self, reading: Reading, name: str, sha256: str) -> None:
        """A source that cannot be reached fails the step, which is tried again. A file that is wrong does not."""
        pieces = self.read_upload(reading.source, name, sha256)
        try:
            reading.add_in_pieces(pieces, name)
        except UnsettledError as error:
            raise ConflictError(str(error)) from None
        except UnreadableFileError as error:
            reading.report.errors.append(str(error))

    def _keep(self, rows: pl.DataFrame, reading: Reading, last: GoodLoad | None) -> GoodLoad | None:
        """None if the rows must not be loaded. The reading's report then says why."""
        roles, choice = reading.roles[0], reading.choice
        assert choice
        identity, has_output = roles.identity(reading.source.id_prefix), roles.one("output") is not None
        # The order of rows is not content, except that the first row is all that single mode uses.
        unordered = rows.select(pl.concat_str("digest", "id", "pin", ignore_nulls=True).sort())
        first = None if has_output else rows["digest"][0]
        shape = {name: keys for name, keys in asdict(roles.shape).items() if keys is not None}  # As format 1 had it.
        content = hashing.of_values(fingerprints.of_rows(unordered), first, shape, identity, has_output)
        given, rows = rows.height, admitted(self.dataset, self.dataset.log.read(), rows, reading.shelf.filled)
        left_out = given - rows.height
        if last and left_out < last.erased and set(last.shape.inputs) != set(roles.shape.inputs):
            reading.report.errors.append(f"{reading.source.place}: {_UNRECOGNISED}")
            return None
        if left_out:
            reading.report.warnings.append(f"{reading.source.place}: {left_out_notice(left_out)}")
        if reading.held_images:
            for reference in images.mentioned(reading.shelf.filled(rows)["input"]) & reading.held_images.keys():
                images.put(self.dataset.project.store, reference, reading.held_images[reference])
        (file, stamp), *more = self.write_parts(reading.shelf.as_parts(rows)).items()
        return GoodLoad(
            file=file,
            stamp=stamp,
            more_files=dict(more),
            erased=left_out,
            content=content,
            shape=roles.shape,
            identity=identity,
            has_output=has_output,
            rows=rows.height,
            summary=reading.summary(rows.height),
            roles=[{"column": b.column, "role": b.role, "kind": b.kind, "key": b.key} for b in roles.columns],
            given=_given(reading.source),
            columns={name: column.model_dump() for name, column in choice.columns.items()},
            source_settings=choice.source,
            dataset_settings=choice.dataset,
        )

    def _images_changed(self, source: Typed) -> bool:
        root = self.dataset.project.root
        return any(pictures.token(files.locate(root, path)) != token for path, token in source.images.items())
