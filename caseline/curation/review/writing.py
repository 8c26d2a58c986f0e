"""Chooses cases and writes them to a workbook."""

import io
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import polars as pl
import xlsxwriter
from upath import UPath

from caseline.core.base import cells
from caseline.core.base.access import Actor
from caseline.core.base.errors import ConflictError, SettingsError
from caseline.curation.review import layout
from caseline.datasets import listing
from caseline.datasets.fields import check_failure_class
from caseline.datasets.query import Query
from caseline.datasets.snapshot import Snapshot
from caseline.datasets.visibility import OPEN
from caseline.store import files

_MOST_ROWS = 1_048_575
_WIDTHS = {layout.ID: 18, layout.EXPECTED: 40, layout.FAILURE_CLASS: 20, layout.REF: 30}


@dataclass(frozen=True)
class Choice:
    """The cases for a workbook."""

    index: pl.DataFrame
    pending_holdout: int
    """How many holdout cases have no answer and are not among the chosen."""
    withheld: int
    """How many matching cases were left out as twins of holdout cases."""


def choose(
    snapshot: Snapshot, actor: Actor, query: Query, *, holdout: bool = False, limit: int | None = None
) -> Choice:
    check_failure_class(snapshot.dataset, query.failure_class)
    known = snapshot.visible(actor)
    matching = listing.newest_first(listing.matching(snapshot, known, query, actor))
    chosen = (matching if holdout else matching.filter(OPEN)).slice(0, limit)
    waiting = known.filter("holdout", pl.col("lacks").is_not_null()).join(chosen, on="id", how="anti")
    return Choice(chosen, waiting.height, 0 if holdout else int(matching["withheld"].sum()))


def render(snapshot: Snapshot, index: pl.DataFrame) -> tuple[bytes, int]:
    """A workbook of the indexed cases, and how many cells are too long to be shown whole."""
    if index.height > _MOST_ROWS:
        raise SettingsError(f"A sheet holds {_MOST_ROWS:,} cases at most. Choose fewer with --limit.")
    return _render(snapshot, listing.read(snapshot, index))


def save(data: bytes, path: Path, *, overwrite: bool) -> None:
    if path.suffix.lower() != ".xlsx":
        raise SettingsError(f"A review workbook is an Excel file. End the name {path.name} in .xlsx.")
    if path.exists() and not overwrite:
        raise ConflictError(f"{path} exists, and may hold someone's work. Choose another name, or give --yes.")
    try:
        files.write(UPath(path), data)
    except OSError as error:
        raise SettingsError(f"{path} cannot be written: {error.strerror}. Choose another --out.") from None


def _render(snapshot: Snapshot, cases: pl.DataFrame) -> tuple[bytes, int]:
    dataset, buffer, cut = snapshot.dataset, io.BytesIO(), 0
    inputs = [layout.input_column(key) for key in snapshot.shape.inputs]
    held = {name for parts in cases["evidence_parts"] for name in cells.split(parts)}
    evidence = [layout.EVIDENCE, *(column for column, name in layout.EVIDENCE_PARTS.items() if name in held)]
    is_blind = dataset.settings.review.reviewers > 1
    header = [
        layout.ID,
        *inputs,
        *evidence,
        layout.EXPECTED,
        *_grading_columns(snapshot),
        layout.FAILURE_CLASS,
        *([layout.COMMENT] if is_blind else []),
        layout.REF,
    ]
    origin = layout.origin(dataset)
    with xlsxwriter.Workbook(buffer, {"in_memory": True}) as book:
        sheet = book.add_worksheet(layout.SHEET)
        text = {"num_format": "@", "text_wrap": True, "valign": "top"}  # `@` keeps a typed 007 from becoming 7.
        plain, fixed = book.add_format(text), book.add_format(text | {"font_color": "#666666"})
        title = book.add_format(text | {"bold": True, "bg_color": "#DDE5F0"})
        styles = [fixed if name in (layout.ID, *evidence, layout.REF) else plain for name in header]
        for column, name in enumerate(header):
            sheet.set_column(column, column, _WIDTHS.get(name, 60), styles[column])
            _write(sheet, 0, column, name, title)
        for row, case in enumerate(cases.iter_rows(named=True), 1):
            values = {name: layout.text(cell) for name, cell in layout.editable(case).items()}
            values |= {layout.ID: case["id"], layout.REF: layout.ref(origin, case), **layout.evidence(case)}
            if is_blind:  # A cell that is filled in already could not tell agreement from a row that was not read.
                values |= {layout.EXPECTED: "", layout.FAILURE_CLASS: "", layout.REF: values[layout.REF] + layout.BLIND}
            for column, name in enumerate(header):
                shown = layout.fit(whole := values.get(name) or "")
                cut += shown != whole
                _write(sheet, row, column, shown, styles[column])
        sheet.freeze_panes(1, 1)
        sheet.autofilter(0, 0, cases.height, len(header) - 1)
        sheet.ignore_errors({"number_stored_as_text": "A1:XFD1048576"})

        if guidelines := dataset.settings.review.guidelines:
            page = book.add_worksheet("Guidelines")
            page.set_column(0, 0, 120, plain)
            for row, line in enumerate(guidelines.splitlines()):
                _write(page, row, 0, layout.fit(line), plain)
        # A list written into the rule itself may have 255 characters, and no comma in a value.
        lists = book.add_worksheet("Lists")
        lists.hide()
        labels = ("true", "false") if dataset.settings.labels == "boolean" else dataset.settings.labels or ()
        classes = dataset.project.settings.failure_classes
        for place, (name, choices) in enumerate(((layout.EXPECTED, labels), (layout.FAILURE_CLASS, classes))):
            for row, choice in enumerate(choices):
                _write(lists, row, place, choice, plain)
            if choices:
                column, letter = header.index(name), "AB"[place]
                rule = {"validate": "list", "source": f"=Lists!${letter}$1:${letter}${len(choices)}"}
                sheet.data_validation(1, column, max(cases.height, 1), column, rule)
    return buffer.getvalue(), cut


def _grading_columns(snapshot: Snapshot) -> list[str]:
    """Those that any case of the dataset has, or that its graders need."""
    needs = {"rubric": "rubric", "tools": "expected_tools", "faithfulness": "context"}
    fields = {needs.get(grader) for grader in snapshot.policy.grade}
    held = {name for holds in snapshot.index["holds"].drop_nulls().unique() for name in holds.split(",")}
    return [column for column, name in layout.GRADING.items() if name in fields | held]


def _write(sheet: Any, row: int, column: int, value: str, style: Any) -> None:
    if not value:
        sheet.write_blank(row, column, None, style)
    elif value.startswith("<r>") and value.endswith("</r>"):  # xlsxwriter would take it for its own XML.
        sheet.write_rich_string(row, column, value[0], value[1], value[2:], style)
    else:
        sheet.write_string(row, column, value, style)
