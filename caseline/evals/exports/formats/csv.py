"""Cases as CSV for a spreadsheet: one column for each key, and no cell that would run as a formula."""

import io

import polars as pl

from caseline.core.base import cells, words
from caseline.core.model.shape import Shape
from caseline.core.settings.grading import Policy
from caseline.evals.exports.formats.base import Format

_FORMULA = r"^[\s']*[=+\-@＝＋－＠]|^'*[\t\r]"
"""It passes over apostrophes, so that taking one off each match gives every text back."""
_NUMBER = r"^-\d+(\.\d+)?$"


def prepare(cases: pl.DataFrame, shape: Shape, policy: Policy) -> pl.DataFrame:
    """Adds `flat`, the row to write. All files of one export have the same columns."""
    columns = {"id": cases["id"]}

    def add(part: str, key: str, values: pl.Series) -> None:
        while key in columns:
            key = f"{part}.{key}"
        columns[key] = values

    for part, keys in (("input", shape.inputs), ("expected", [shape.output]), ("grading", ()), ("metadata", ())):
        objects = [cells.split(text) for text in cases[part]]
        for key in keys or sorted({key for members in objects for key in members}):
            column = pl.Series([members.get(key) for members in objects], dtype=pl.String)
            add(part, key, pl.select(cells.decode(pl.lit(column).replace("null", None))).to_series())
    if cases["failure_class"].count():
        add("case", "failure_class", cases["failure_class"])
    header = pl.lit(cells.dumps(list(columns)))
    return cases.with_columns(
        header=header, flat=pl.concat_list(pl.lit(values).fill_null("") for values in columns.values())
    )


def content(cases: pl.DataFrame) -> bytes:
    header = cells.loads(cases["header"][0])
    rows = pl.concat([pl.Series("flat", [header]), cases["flat"]]).list.eval(as_text(pl.element()))
    return written(rows.to_frame().select(pl.first().list.get(n).alias(str(n)) for n in range(len(header))))


def written(rows: pl.DataFrame) -> bytes:
    """The file of some rows, of which the first is the header."""
    buffer = io.BytesIO()
    # Excel reads UTF-8 only after a byte-order mark.
    rows.write_csv(buffer, include_header=False, include_bom=True, quote_style="always", line_terminator="\r\n")
    return buffer.getvalue()


def warnings(cases: pl.DataFrame, shape: Shape) -> list[str]:
    number = int(cases["flat"].list.eval(_is_formula(pl.element())).list.sum().sum())
    if not number:
        return []
    counted = words.count(number, "cell starts", "cells start")
    return [
        f"{counted} like a formula, and got an apostrophe in front to stay text. The format `full` changes no cell."
    ]


def _is_formula(text: pl.Expr) -> pl.Expr:
    return text.str.contains(_FORMULA) & ~text.str.contains(_NUMBER)


def as_text(text: pl.Expr) -> pl.Expr:
    return pl.when(_is_formula(text)).then(pl.lit("'") + text).otherwise(text)


FORMAT = Format(
    content=content, suffix=".csv", media_type="text/csv", image_files=True, prepare=prepare, warnings=warnings
)
