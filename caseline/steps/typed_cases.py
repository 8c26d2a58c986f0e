"""Reads and validates each source's files. A source in error keeps its last good load."""

import io
from typing import Any

import msgspec
import polars as pl

from caseline import hashing, words
from caseline.cases import fingerprints
from caseline.cases.shape import Identity, Shape
from caseline.errors import UnreadableFileError
from caseline.report import Report
from caseline.rows.reading import Reading
from caseline.settings.sources import Column, TableSource
from caseline.sources import pictures
from caseline.steps.base import WHOLE, Outcome, Step
from caseline.steps.options import Options
from caseline.steps.raw_upload import Fetched, fetched, kept_as
from caseline.store import files
from caseline.store.files import Stamp


class GoodLoad(msgspec.Struct, frozen=True):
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


class Typed(msgspec.Struct, frozen=True):
    location: str
    key: str
    """The hash of the files and settings that were read."""
    report: Report
    good: GoodLoad | None
    missing: bool = False
    images: dict[str, str | None] = {}


def typed(outcome: Outcome | None) -> list[Typed]:
    return msgspec.convert(outcome.detail, list[Typed]) if outcome else []


class TypedCases(Step):
    name = "typed_cases"
    stage = "load"

    def settings(self) -> Any:
        return [self._settings_of(source) for source in self.dataset.settings.tables]

    @property
    def can_start(self) -> bool:
        """Files that were fetched for other sources than the settings have now must be fetched again first."""
        raw = self.parents[0]
        return raw.outcome is not None and raw.outcome.code == raw.code

    def flaw(self, outcome: Outcome, options: Options) -> str | None:
        changed = any(self._images_changed(source) for source in typed(outcome))
        return "an image changed" if changed else super().flaw(outcome, options)

    def build(self, options: Options) -> Outcome:
        pairs = enumerate(zip(self.dataset.settings.tables, fetched(self.upstream), strict=True))
        found = [self._type(source, raw, self._last(place, source)) for place, (source, raw) in pairs]
        report = Report()
        for source in found:
            report.include(source.report)
        loads = [source.good for source in found if source.good]
        stamps = {load.file: load.stamp for load in loads}
        files.sweep(self.folder / "typed", keep=[self.folder / name for name in stamps], older_than=3600)
        rows = sum(load.rows for load in loads)
        summary = loads[0].summary if len(loads) == 1 else words.count(rows, "row")
        figures = {
            "dagster/row_count": rows,
            "state": report.state,
            "summary": summary,
            "columns": [role for load in loads for role in load.roles],
        }
        return Outcome(
            versions={WHOLE: hashing.of_values([(s.good and s.good.content, s.missing) for s in found])},
            summary=f"{summary}, {report.state}" if loads else report.state,
            figures={WHOLE: figures},
            stamps=stamps,
            detail=msgspec.to_builtins(found),
            report=report,
        )

    def _settings_of(self, source: TableSource) -> Any:
        dataset, project = self.dataset.settings, self.dataset.project.settings
        classed = any(column.role == "failure_class" for column in source.columns.values())
        return [
            source.model_dump(mode="json", exclude_defaults=True, exclude={"name", "split", "upload"}),
            [dataset.labels, dataset.purpose, dataset.split.weights if dataset.purpose == "test" else None],
            project.limits.model_dump(mode="json", exclude_defaults=True, exclude={"run_cases"}),
            project.failure_classes if classed else (),
        ]

    def _last(self, place: int, source: TableSource) -> Typed | None:
        alike = [last for last in typed(self.outcome) if last.location == source.location]
        earlier = sum(other.location == source.location for other in self.dataset.settings.tables[:place])
        return alike[earlier] if earlier < len(alike) else None

    def _type(self, source: TableSource, raw: Fetched, last: Typed | None) -> Typed:
        key = hashing.of_values(self.logic, raw, self._settings_of(source))
        kept = last.good if last else None
        given = hashing.of_values(source.columns)
        chosen = (
            {n: Column.model_validate(c) for n, c in kept.columns.items()} if kept and kept.given == given else None
        )
        if kept and not self.dataset.project.fingerprints.matches(self.folder / kept.file, kept.stamp):
            kept = None
        elif last and last.key == key and not self._images_changed(last):
            return last
        if not raw.files:
            return Typed(source.location, key, Report([raw.error] if raw.error else []), kept, raw.missing)
        reading = Reading(self.dataset, source, self.dataset.project.store, chosen)
        for name, sha256 in raw.files.items():
            try:
                reading.add((self.folder / kept_as(sha256)).read_bytes(), name)
            except UnreadableFileError as error:
                reading.report.errors.append(str(error))
        rows = reading.finish()
        good = kept if rows is None else self._keep(rows, reading, given)
        # Relative paths, so that a copy of the project watches its own images.
        images = {self.dataset.project.show(path): token for path, token in reading.images.items()}
        return Typed(source.location, key, reading.report, good, images=images)

    def _keep(self, rows: pl.DataFrame, reading: Reading, given: str) -> GoodLoad:
        roles = reading.roles[0]
        identity, has_output = roles.identity(reading.source.id_prefix), roles.one("output") is not None
        # The order of rows is not content, except that the first row is all that single mode uses.
        unordered = rows.select(pl.concat_str("digest", "id", ignore_nulls=True).sort())
        first = None if has_output else rows["digest"][0]
        content = hashing.of_values(fingerprints.of_rows(unordered), first, roles.shape, identity, has_output)
        buffer = io.BytesIO()
        rows.write_parquet(buffer, compression="lz4", statistics=False)
        sha256 = hashing.of_bytes(buffer.getvalue())
        file = f"typed/{sha256}.parquet"
        return GoodLoad(
            file,
            files.write(self.folder / file, buffer.getvalue(), sha256),
            content,
            roles.shape,
            identity,
            has_output,
            rows.height,
            reading.summary(rows.height),
            [{"column": b.column, "role": b.role, "kind": b.kind, "key": b.key} for b in roles.columns],
            given,
            {name: column.model_dump() for name, column in (reading.columns or {}).items()},
        )

    def _images_changed(self, source: Typed) -> bool:
        root = self.dataset.project.root
        return any(pictures.token(files.locate(root, path)) != token for path, token in source.images.items())
