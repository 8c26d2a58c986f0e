"""Types a table's rows into cases: roles and kinds applied, and every problem reported at once.

The sides are not known yet, so a message names rows and columns and never a cell's value.
"""

from collections import defaultdict
from dataclasses import dataclass, field, replace

import polars as pl

from caseline.core.base import cells, words
from caseline.core.base.report import Report
from caseline.core.model import fingerprints
from caseline.core.model.shape import Shape
from caseline.core.settings.dataset import DatasetSettings
from caseline.core.settings.project import ProjectSettings
from caseline.core.settings.sources import Column, TableSource
from caseline.ingest.readers import Table
from caseline.ingest.rows import kinds, labels, paths, pins, records, roles
from caseline.ingest.rows.bad_cells import BadCells
from caseline.ingest.rows.content import Content
from caseline.ingest.rows.roles import Bound, Roles
from caseline.store.log import TIME, Schema, conform

TYPED: Schema = {
    **dict.fromkeys(["id", "stem", "input", "expected", "metadata", "failure_class", "digest", "twin"], pl.String),
    "grading": pl.String,
    "file": pl.String,
    "row": pl.Int64,
    "pin": pl.String,
    # Only a full record brings these.
    **dict.fromkeys(["source", "trace_id", "release", "prompt"], pl.String),
    "added": TIME,
    "holdout": pl.Boolean,
    "from_evidence": pl.Boolean,
}
_LONG_INPUT = 100_000


@dataclass(frozen=True)
class Typer:
    """Turns a source's rows into cases, by the roles and kinds of its columns."""

    source: TableSource
    dataset: DatasetSettings
    project: ProjectSettings
    keep_image: kinds.KeepImage
    bad_cells: BadCells
    bad_values: list[str]
    """Gets a line for each value that is in error."""
    is_batch: bool = False
    """Whether the rows are only some of a file's. `review` then does what takes them all."""
    long_inputs: dict[str, list[int]] = field(default_factory=lambda: defaultdict(list))

    @property
    def report(self) -> Report:
        return self.bad_cells.report

    def cases(self, table: Table, file: str, columns: dict[str, Column]) -> tuple[pl.DataFrame, Roles] | None:
        """The typed rows, or None if the report has an error."""
        if table.frame.is_empty():
            self.report.errors.append("There are no rows below the header. Save or export the file again.")
            return None
        pinned = pins.of_rows(table, self.source, Report() if self.is_batch else self.report)
        kept, recorded, shape = None, None, Shape()
        if records.is_records(table) and records.are_wanted(self.source):
            kept, recorded, shape = records.provenance(table), records.grading(table), records.shape(table)
            table, columns = records.flatten(table, columns)
        table, short = paths.expand(table, columns)
        columns = paths.spelled_out(columns, table.frame.columns)
        bound = roles.bind(table.frame.columns, columns, short, self.report, guarded=bool(self.dataset.holdout))
        bound = replace(bound, recorded=shape)
        form, limits = self.source.answer_form, self.project.limits
        content = Content(table, bound, self.dataset, form, limits, self.keep_image, self.report, self.bad_cells)
        inputs = content.inputs()
        parts = {
            "id": self._ids(table, bound.one("id")),
            "expected": self._answers(content),
            "grading": pl.lit(content.grading(recorded)),
            "failure_class": self._failure_classes(table, bound.one("failure_class")),
            "metadata": cells.pack({column.key: _cell(content, column) for column in bound.all("metadata")}),
        }
        if self.report.errors:
            self.bad_values.extend(f"{file}: {line}" for line in self.bad_cells.values(table))
            return None
        others = table.frame.with_columns(**parts).select(*parts)
        frame = self._inputs(table, bound, inputs).with_columns(*others, file=pl.lit(file), row=table.rows, pin=pinned)
        if not self.is_batch:
            self._warn_of_inputs(frame)
        if kept is not None:
            frame = frame.with_columns(kept.drop("failure_class") if bound.one("failure_class") else kept)
        return conform(frame.with_columns(digest=fingerprints.digest(pl.col("hash"))), TYPED), bound

    def review(self, rows: pl.DataFrame, bound: Roles) -> None:
        """Report on a file whose batches gave these rows, and all their `long_inputs`."""
        pins.account(rows["pin"], self.source, self.report)
        if bound.answer:
            labels.warn_of_letter_case(rows["expected"], rows["row"], bound.answer.column, self.report)
        self._warn_of_inputs(rows)

    def _warn_of_inputs(self, rows: pl.DataFrame) -> None:
        for column, long in self.long_inputs.items():
            self.report.warnings.append(f"Column `{column}`, {words.rows(long)}: the input is very long, over 100 kB.")
        if empty := rows["row"].filter(rows["twin"].is_null()).to_list():
            self.report.warnings.append(f"The input is empty in {words.rows(empty)}, so splits leave it out.")

    def _inputs(self, table: Table, bound: Roles, values: dict[str, pl.Series]) -> pl.DataFrame:
        bounds = list(bound.inputs.values())
        as_typed = all((b.role, b.kind) == ("input", "text") and b.also != "output" for b in bounds)
        plain = not table.typed and as_typed and not bound.system
        columns = pl.DataFrame({f"cell{n}": column for n, column in enumerate(values.values())})
        if plain:
            columns = columns.hstack(
                table.frame.select(table.text(b.column).alias(str(n)) for n, b in enumerate(bounds))
            )
        frame = pl.concat(_identify(piece, list(values), plain) for piece in columns.iter_slices(cells.SLICE))
        for one, column in zip(bounds, values.values(), strict=True):
            if long := table.rows.filter(column.str.len_bytes() > _LONG_INPUT).to_list():
                self.long_inputs[one.column] += long
        return frame

    def _answers(self, content: Content) -> pl.Expr:
        table, bound = content.table, content.roles.answer
        if bound is None:
            return pl.lit(None)
        answers = labels.renamed(content.answers(), self.dataset.renamed_labels)
        if self.dataset.purpose == "test":
            self._refuse(table, bound, answers.is_null(), "the label is empty. A test set needs one in each row")
        if self.dataset.labels:
            given = answers.is_not_null()
            answers = answers.to_frame().select(labels.accept(pl.first(), self.dataset.labels)).to_series()
            wrong = given & answers.is_null()
            self._refuse(table, bound, wrong, f"the label must be {labels.allowed(self.dataset.labels)}")
        if not self.is_batch:
            labels.warn_of_letter_case(answers, table.rows, bound.column, self.report)
        return pl.when(answers.is_not_null()).then(cells.pack({content.roles.shape.output: pl.lit(answers)}))

    def _ids(self, table: Table, bound: Bound | None) -> pl.Expr:
        if bound is None:
            return pl.lit(None)
        ids = table.frame.select(table.text(bound.column).alias("id")).to_series()
        self._refuse(table, bound, ids == "", "the id is empty. Fill it, or give the column another role")
        repeated = ids.is_duplicated() & (ids != "")
        self._refuse(table, bound, repeated, "the same id is on several rows. Give each row its own")
        return self.source.id_prefix + pl.lit(ids)

    def _failure_classes(self, table: Table, bound: Bound | None) -> pl.Expr:
        if bound is None:
            return pl.lit(None)
        given = table.frame.select(table.text(bound.column).replace("", None).alias("class")).to_series()
        unknown = ~given.is_in(list(self.project.failure_classes))
        self._refuse(table, bound, unknown, "the class is not under `failure_classes` in caseline.yaml")
        return pl.lit(given)

    def _refuse(self, table: Table, bound: Bound, mask: pl.Series, problem: str) -> None:
        self.bad_cells.add(bound.column, table.rows.filter(mask), problem)


def _cell(content: Content, bound: Bound) -> pl.Expr:
    return content.table.cell(bound.column) if bound.kind == "text" else pl.lit(content.cells(bound))


def _identify(columns: pl.DataFrame, keys: list[str], plain: bool) -> pl.DataFrame:
    """Inputs with their hashes. `columns` has each key's cells and then, if they are all plain, each key's text."""
    cell = {key: pl.nth(n) for n, key in enumerate(keys)}
    if plain:
        text = {key: fingerprints.in_key_order(pl.nth(len(keys) + n)) for n, key in enumerate(keys)}
    else:
        text = {key: fingerprints.input_text(cell[key]) for key in keys}
    frame = columns.with_columns(input=cells.pack(cell))
    frame = frame.with_columns(hash=fingerprints.sha256(pl.col("input")), twin=fingerprints.twin(text))
    of_text = pl.col("hash") if plain else fingerprints.sha256(fingerprints.as_text(cell))
    return frame.select("input", "hash", "twin", stem=fingerprints.stem(of_text))
