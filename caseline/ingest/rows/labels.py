"""Declared labels, and the warnings that a labelled set can earn."""

import difflib
import re
from collections.abc import Collection, Mapping

import msgspec
import polars as pl

from caseline.core.base import cells, words
from caseline.core.base.errors import MisspelledLabelError
from caseline.core.base.report import Report
from caseline.core.settings.conditions import number
from caseline.core.settings.dataset import Labels

_BOOLEANS = {"true": "true", "1": "true", "false": "false", "0": "false"}
_LEAST_ROWS = 300
_LEAST_IN_CLASS = 20
MOST_CLASSES = 200
"""Answers with more distinct values than this are free text, not labels."""


def accept(cell: pl.Expr, labels: Labels) -> pl.Expr:
    """The cell to store for an answer, or null if the labels do not allow it."""
    text = cells.decode(cell)
    if labels == "boolean":
        return text.str.strip_chars().str.to_lowercase().replace_strict(_BOOLEANS, default=None)
    return pl.when(text.is_in(list(labels))).then(cell)


def text(cell: str) -> str:
    """A label as people write it."""
    return str(cells.loads(cell)) if cell.startswith('"') else cell


def renamed(answers: pl.Series, renames: Mapping[str, str]) -> pl.Series:
    """The cells of answers, with each old label under its present name."""
    if not renames:
        return answers
    return answers.replace({cell: renamed_cell(cell, renames) for cell in answers.drop_nulls().unique()})


def renamed_cell(cell: str, renames: Mapping[str, str]) -> str:
    """A number stays a number if its new name is one. In a list, each item is a label."""
    if cell.startswith("["):
        items = [bytes(item).decode() for item in msgspec.json.decode(cell, type=list[msgspec.Raw])]
        new_items = [renamed_cell(item, renames) for item in items]
        return cell if new_items == items else f"[{','.join(dict.fromkeys(new_items))}]"
    new = renames.get(text(cell))
    if new is None:
        return cell
    return new if number(cell) is not None and number(new) is not None else cells.dumps(new)


def allowed(labels: Labels) -> str:
    return "true, false, 1 or 0" if labels == "boolean" else f"one of {words.listing(labels)}"


def are_classes(answers: pl.Series) -> bool:
    """Whether answers repeat as labels do."""
    distinct = answers.drop_nulls().n_unique()
    return 0 < distinct <= min(MOST_CLASSES, max(2, answers.count() // 2))


def meant(typed: str, known: Collection[str]) -> str:
    """The known label that differs only in letter case or separators, else the text. Raises for a likely slip."""
    if typed in known:
        return typed
    by_spelling = {_spelling(label): label for label in known}
    spelling = _spelling(typed)
    if spelling in by_spelling:
        return by_spelling[spelling]
    # `level 4` beside `level 3` is a label of its own.
    others = [other for other in by_spelling if re.sub(r"\d+", "", other) != re.sub(r"\d+", "", spelling)]
    near = difflib.get_close_matches(spelling, others, 1, 0.75) or [one for one in others if one.startswith(spelling)]
    if near:
        raise MisspelledLabelError(
            f"No case has the label {words.quoted([typed])}. Did you mean {words.quoted([by_spelling[near[0]]])}? "
            "If not, confirm that it is a new label (`new_label`)."
        )
    return typed


def _spelling(label: str) -> str:
    return re.sub(r"[\s_]+", " ", label).strip().casefold()


def warn_of_letter_case(answers: pl.Series, rows: pl.Series, column: str, report: Report) -> None:
    if answers.n_unique() > 50 * MOST_CLASSES:
        return
    frame = pl.DataFrame({"answer": answers, "row": rows}).drop_nulls()
    commonest = pl.col("answer").mode().min().over(pl.col("answer").str.to_lowercase())
    if odd := frame.filter(pl.col("answer") != commonest)["row"].to_list():
        report.warnings.append(
            f"Column `{column}`, {words.rows(odd)}: the label differs from another only in letter case."
        )


def warn_of_size(cases: pl.DataFrame, report: Report) -> None:
    """Warn of a test set that is too small to measure with."""
    if cases.height < _LEAST_ROWS:
        report.warnings.append(
            f"The test set has {words.count(cases.height, 'row')}. Scores on fewer than {_LEAST_ROWS} are rough."
        )
    thin = cases.filter(pl.len().over("expected") < _LEAST_IN_CLASS).unique("expected", maintain_order=True)
    if thin.height and are_classes(cases["expected"]):
        report.warnings.append(
            f"{words.count(thin.height, 'class has', 'classes have')} fewer than {_LEAST_IN_CLASS} rows: "
            f"see the label in {words.rows(thin['row'])}."
        )
