"""When a case leaves with its file, and another file has the same row, the manual work passes to that row's case."""

import polars as pl

from caseline.core.base import words
from caseline.core.base.report import Report
from caseline.core.model.shape import Shape
from caseline.datasets.copies import among
from caseline.ingest.merge import corrections, fields
from caseline.store.history import CASE, CONTENT, History, as_changes

FILE = pl.col("source").str.json_path_match("$.file").alias("file")
"""The file that a stored case came from."""


def inherit(
    history: History, leaving: pl.DataFrame, changes: pl.DataFrame, shape: Shape, report: Report
) -> pl.DataFrame:
    """The changes that give other cases the edits and removals of those `leaving`, once `changes` have been made.

    The leaving cases are whole rows of the log, each with the `time` of its last change.
    """
    if leaving.is_empty():
        return changes.clear()
    stored = history.latest().filter(~among("id", changes["id"])).drop("seq")
    staying = pl.concat([stored, changes.select(list(CASE))]).filter("listed", ~pl.col("removed"))
    staying = staying.filter(pl.col("version").is_not_null()).with_columns(FILE)
    staying = staying.join(leaving.select("owner", FILE), on=["owner", "file"], how="anti").drop("file")
    if staying.is_empty():
        return changes.clear()
    given = pl.coalesce(pl.col("base").str.json_path_match("$.input"), "input")
    rows = staying.with_row_index("place").with_columns(input=given, row=pl.lit(None, pl.Int64), is_last=False)
    earlier = corrections.of_cases(history, leaving, shape)
    matches = corrections.match(corrections.of_rows(rows, shape), earlier, lambda: [rows["input"]], shape).drop_nulls(
        "id"
    )
    heirs, givers = staying[matches["place"]], matches.select("id").join(leaving, on="id", maintain_order="left")
    # A person who removed one of two cases that were both there may have meant to keep the other.
    is_removed = givers["removed"] & (givers["time"] < heirs["added"])
    removals = as_changes(heirs.filter(is_removed), "remove").with_columns(removed=True)
    released = as_changes(givers.filter(is_removed), "base").with_columns(listed=False)
    heirs, givers = heirs.filter(~is_removed), givers.filter(~is_removed)
    contents = [_merged(giver, heir, shape) for giver, heir in zip(givers.to_dicts(), heirs.to_dicts(), strict=True)]
    edited = fields.rewritten(
        heirs, heirs.with_columns(pl.DataFrame(contents, dict.fromkeys(CONTENT, pl.String))), shape
    )
    edits = as_changes(edited.filter(pl.col("digest") != heirs["digest"]), "edit")
    if number := removals.height + edits.height:
        cases = words.count(number, "case")
        report.notices.append(f"The manual work on {cases} passes to the same rows in another file.")
    return pl.concat([released, removals, edits])


def _merged(giver: dict[str, object], heir: dict[str, object], shape: Shape) -> fields.Content:
    """The heir's row with the giver's edits, and its own on top of those."""
    inherited, _ = fields.three_way(fields.base(giver), fields.content(giver), fields.base(heir), shape)
    return fields.three_way(fields.base(heir), fields.content(heir), inherited, shape)[0]
