"""What a source's `layout` and `leave_out` do to a table before its columns get their roles."""

from dataclasses import replace

import polars as pl

from caseline.core.base import cells, words
from caseline.core.base.report import Report
from caseline.core.settings.reading import Limits
from caseline.core.settings.sources import LayoutName, TableSource
from caseline.ingest.readers import Table
from caseline.ingest.rows import paths, records, roles
from caseline.ingest.rows.layouts import annotations, benchmarks, exported, promptfoo

JSON_STRING = r'^"(?:[^"\\\x00-\x1f]|\\["\\/bfnrt]|\\u00[0-9a-fA-F]{2})*"$'


def prepared(table: Table, layout: LayoutName | None, limits: Limits, report: Report) -> Table:
    """The table as the layout's maker means it. Most layouts need nothing, and get the same table back."""
    if layout == "promptfoo":
        return promptfoo.resolved(table, limits, report)
    if layout == "caseline" and not records.is_records(table):
        return exported.restored(table, report)
    if layout in ("truthfulqa", "big-bench", "distractors"):
        return benchmarks.with_choices(table, report)
    if layout == "label-studio":
        return annotations.with_answers(table, report)
    if layout == "bfcl":
        return benchmarks.with_expected_calls(table, report)
    if layout == "langfuse" and not table.typed and "createdAt" in table.frame.columns:
        return _unquoted(table)
    return table


def _unquoted(table: Table) -> Table:
    """Langfuse writes texts into a CSV file as JSON strings: all of them or, in some releases, those with a comma."""
    texts = [table.text(name) for name in table.frame.columns]
    if not table.frame.select(pl.any_horizontal(text.str.contains(JSON_STRING).any() for text in texts)).item():
        return table
    plain = (cells.decode(pl.when(text.str.contains(JSON_STRING)).then(text)).fill_null(text) for text in texts)
    return replace(table, frame=table.frame.select(plain))


def without_left_out(table: Table, source: TableSource, report: Report) -> Table:
    for name, values in source.leave_out.items():
        opened = paths.expand(table, [name])[0]
        column = roles.find_column(name, opened.frame.columns)
        if column is None:
            report.errors.append(f"`leave_out` names the column `{name}`, which the file lacks. Mend or remove it.")
            continue
        marked = opened.frame.select(opened.text(column).is_in(list(values)).alias("marked")).to_series()
        where = f"whose `{column}` is {' or '.join(values)}"
        if marked.any() and marked.all():
            report.errors.append(f"There are only rows {where}, and `leave_out` passes over those.")
        elif marked.any():
            report.notices.append(f"Left out {words.count(int(marked.sum()), 'row')} {where}.")
            table = replace(table, frame=table.frame.filter(~marked), rows=table.rows.filter(~marked))
    return table
