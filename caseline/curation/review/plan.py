"""Works out the edits that a filled workbook asks for. Nothing is changed here."""

from dataclasses import dataclass, field, replace
from typing import Any

import msgspec
import polars as pl

from caseline.core.base import cells, words
from caseline.core.base.attachment import Attachment
from caseline.core.base.errors import SettingsError
from caseline.curation.editor import KEEP, Edit
from caseline.curation.review import layout, sheet
from caseline.curation.review.ballots import Answers, Ballot
from caseline.curation.review.layout import Case
from caseline.curation.values import Values
from caseline.datasets.context import DatasetContext
from caseline.datasets.fields import shape_of
from caseline.datasets.snapshot import Snapshot
from caseline.store.history import MAKES_VERSION

_VOTED = (layout.EXPECTED, layout.FAILURE_CLASS)


@dataclass(frozen=True)
class CellChange:
    """One cell that the reviewer changed."""

    row: int
    id: str
    column: str
    old: str
    new: str


@dataclass(frozen=True)
class Clash:
    """A cell that the reviewer changed, in a case that someone else has changed since."""

    change: CellChange
    """Its `old` is what the case has now."""
    author: str


@dataclass
class WorkbookChanges:
    """What applying a workbook would do."""

    edits: list[Edit] = field(default_factory=list)
    """For one `Editor.edit` call. Each holds only if its case is still as the reviewer saw it."""
    changes: list[CellChange] = field(default_factory=list)
    ballots: dict[int, Ballot] = field(default_factory=dict)
    """The votes by row, where a case needs several."""
    clashes: list[Clash] = field(default_factory=list)
    applied: int = 0
    """How many edited rows already agree with the dataset."""
    stale: dict[int, str] = field(default_factory=dict)
    """The ids, by row, of edited cases that have changed since the workbook was written."""
    removed: dict[int, str] = field(default_factory=dict)
    warnings: list[str] = field(default_factory=list)


def plan(dataset: DatasetContext, file: Attachment) -> WorkbookChanges:
    """Raises one `SettingsError` that lists every bad cell."""
    filled, history, origin = sheet.read(dataset, file), dataset.log.read(), layout.origin(dataset)
    rows = history.without_erasures().rows.filter(pl.col("version").is_in(filled.versions))
    past = rows.select(*layout.CONTENT, "grading").collect()
    erased = dict(past.join(history.erasures.select("id"), on="id").select("version", "id").rows())
    shown = {layout.ref(origin, case): case for case in past.iter_rows(named=True)}
    latest = history.latest([*layout.CONTENT, "grading", "removed"], ids=past["id"].drop_nulls().to_list())
    present = {case["id"]: case for case in latest.filter(~pl.col("removed")).iter_rows(named=True)}
    made = history.rows.filter(MAKES_VERSION, pl.col("version").is_in(latest["version"].implode()))
    authors = dict(made.select("version", "author").collect().rows())
    values, answers = Values(dataset, shape_of(dataset, history)), Answers(Snapshot(dataset, history=history))
    planner = _Planner(values, answers, authors, WorkbookChanges(warnings=filled.warnings))
    for number, written in filled.rows.items():
        row = {layout.essence(name): value for name, value in written.items()}
        case = shown.get(row[layout.REF].strip().removesuffix(layout.BLIND))
        ref = layout.parse_ref(row[layout.REF].strip())
        if ref and ref[1] in erased:
            planner.plan.warnings.append(f"Row {number} is left out, as its case `{erased[ref[1]]}` was erased.")
        elif case is None:
            if any(row.get(name, "").strip() for name in (layout.ID, layout.REF, *planner.columns)):
                planner.refuse(
                    number,
                    layout.REF,
                    "It names no case. Restore the cell, or delete the row: a workbook adds no cases.",
                )
        elif not _is_untouched(row[layout.ID], case["id"]):
            planner.refuse(number, layout.ID, "It does not go with `ref`. Keep the ids, and sort all columns together.")
        else:
            planner.take(number, row, case, present.get(case["id"]))
    if planner.problems:
        lines = [f"Column `{name}`, {words.rows(rows)}: {why}" for (name, why), rows in planner.problems.items()]
        raise SettingsError("\n".join([f"Nothing was applied. Correct these cells of {file.name}:", *lines]))
    return planner.plan


class _Planner:
    def __init__(self, values: Values, answers: Answers, authors: dict[int, str], found: WorkbookChanges) -> None:
        """`authors` has who made the present version of each case."""
        self.values, self.answers, self.authors, self.plan = values, answers, authors, found
        self.keys = {layout.input_column(key): key for key in values.shape.inputs}
        self.columns = (*self.keys, layout.EXPECTED, layout.FAILURE_CLASS, *layout.GRADING)
        self.problems: dict[tuple[str, str], list[int]] = {}
        self._seen: dict[str, tuple[int, dict[str, str]]] = {}

    def refuse(self, number: int, column: str, why: str) -> None:
        self.problems.setdefault((column, why), []).append(number)

    def take(self, number: int, row: dict[str, str], case: Case, present: Case | None) -> None:
        is_blind = row[layout.REF].strip().endswith(layout.BLIND)
        old = layout.editable(case) | (dict.fromkeys(_VOTED, "null") if is_blind else {})
        typed = {
            name: value
            for name, cell in old.items()
            if (value := row.get(layout.essence(name))) is not None and not _is_untouched(value, layout.text(cell))
        }
        if not typed:
            if is_blind and row.get(layout.COMMENT, "").strip():
                self.plan.warnings.append(f"The comment in row {number} is left out, as the row has no vote.")
            return
        first, earlier = self._seen.setdefault(case["id"], (number, typed))
        if first != number:
            if earlier != typed:
                self.refuse(number, layout.ID, f"Row {first} changes the same case in another way. Delete one.")
        elif present is None:
            self.plan.removed[number] = case["id"]
        elif not set(typed) <= set(self.columns):  # The dataset's keys have changed.
            self.plan.stale[number] = case["id"]
        elif is_blind or self.values.dataset.settings.review.reviewers > 1:
            voted = {name: value for name, value in typed.items() if name in _VOTED}
            self._edit(number, {name: value for name, value in typed.items() if name not in _VOTED}, case, present)
            self._vote(number, voted, old, row.get(layout.COMMENT), case)
        else:
            self._edit(number, typed, case, present)

    def _vote(self, number: int, typed: dict[str, str], old: dict[str, str], comment: str | None, case: Case) -> None:
        if not any(value.strip() for value in typed.values()):
            if typed:
                self.plan.warnings.append(f"Row {number} is left out, as an emptied cell is no vote.")
            return
        ballot = Ballot(case["id"], comment=comment, version=case["version"])
        for name, value in typed.items():
            try:
                if name == layout.EXPECTED:
                    ballot = replace(ballot, answer=_value(value, old[name]))
                    self.answers.cell(ballot.answer, dict(case))
                else:
                    ballot = replace(ballot, failure_class=self.values.failure_class(value.strip()))
            except SettingsError as error:
                self.refuse(number, name, str(error))
        self.plan.ballots[number] = ballot

    def _edit(self, number: int, typed: dict[str, str], case: Case, present: Case) -> None:
        old, now = layout.editable(case), layout.editable(present)
        given, new = {}, {}
        for name, value in typed.items():
            try:
                given[name] = _value(value, old[name])
                new[name] = self._stored(name, given[name], None if self.keys.keys() & typed else case)
            except SettingsError as error:
                self.refuse(number, name, str(error))
        new = {name: cell for name, cell in new.items() if cell != old[name]}
        if not new:
            return
        if all(now.get(name) == cell for name, cell in new.items()):
            self.plan.applied += 1
        elif present["version"] != case["version"]:
            self.plan.stale[number] = case["id"]
            for name, cell in new.items():
                if now[name] not in (old[name], cell):
                    change = CellChange(number, case["id"], name, layout.text(now[name]), layout.text(cell))
                    self.plan.clashes.append(Clash(change, self.authors[present["version"]]))
        else:
            edit = Edit(
                case["id"],
                input={key: given[name] for name, key in self.keys.items() if name in new} or KEEP,
                expected=given.get(layout.EXPECTED, KEEP),
                failure_class=given.get(layout.FAILURE_CLASS, KEEP),
                grading={key: given[name] for name, key in layout.GRADING.items() if name in new} or KEEP,
                if_version=case["version"],
            )
            self.plan.edits.append(edit)
            self.plan.changes += [
                CellChange(number, case["id"], name, layout.text(old[name]), layout.text(cell))
                for name, cell in new.items()
            ]

    def _stored(self, column: str, value: Any, case: Case | None) -> str:
        """The cell that the editor would store. Raises what the editor would. `case` is given if its input stays."""
        if column == layout.FAILURE_CLASS:
            return cells.dumps(self.values.failure_class(value))
        if column == layout.EXPECTED:
            expected = self.values.expected(value)
            expected = self.values.as_letters(case["input"], expected) if case else expected
            return cells.split(expected).get(self.values.shape.output, "null")
        if name := layout.GRADING.get(column):
            return cells.split(self.values.grading({name: value})).get(name, "null")
        key = self.keys[column]
        return cells.split(self.values.input({key: value}))[key]


def _is_untouched(value: str, original: str) -> bool:
    shown = layout.fit(original)
    return value == shown or layout.essence(value) == layout.essence(shown)


def _value(typed: str, old: str) -> Any:
    """What a changed cell means. It is text, unless it replaces JSON."""
    was_cut = layout.length(layout.text(old)) > layout.CELL_LIMIT
    if was_cut or layout.CUT in typed or len(typed.encode("utf-16-le")) // 2 >= layout.CELL_LIMIT:
        raise SettingsError("The text is too long for Excel to hold whole. Undo the change, and edit the case itself.")
    if not typed.strip():
        return ""
    if old.startswith('"') or old == "null":
        return typed
    try:
        return msgspec.json.decode(typed)
    except (msgspec.DecodeError, RecursionError):
        if old.startswith(("[", "{")):
            raise SettingsError("It held JSON, and is no longer valid JSON. Check its quotes and brackets.") from None
        return typed
