"""Finds the accidents in a spreadsheet that would spoil cases without removing any."""

import polars as pl

from caseline.ingest.merge.loads import BlockedError, Load

_FEW = 5
"""Fewer changes than this are taken as meant."""


def check(name: str, load: Load, cases: pl.DataFrame, rows: pl.DataFrame) -> None:
    """`cases` are the source's present ones that no one has edited, and `rows` what it lists now."""
    old, new = cases.select("id", "twin"), rows.select("twin", id="previous_id")
    left, arrived = old.join(new, on=["id", "twin"], how="anti"), new.join(old, on=["id", "twin"], how="anti")
    moved = left.join(arrived, on="twin", how="semi").height
    if load.identity.id_column and moved >= _FEW:
        raise BlockedError(
            name,
            f"{moved:,} inputs have moved to another id, as when rows are sorted or numbered anew. Sides and edits "
            f"would stay with the ids. Put the ids back, or give `{load.identity.id_column}` the role `skip` and run "
            "with --rekey. If it is meant, run with --allow-removal.",
        )
    answered = cases.filter("answered")
    unanswered = rows.filter(pl.col("expected").is_null())
    emptied = answered.join(unanswered, left_on="id", right_on="previous_id", how="semi").height
    if load.has_output and emptied >= _FEW and emptied * 2 > answered.height:
        raise BlockedError(
            name,
            f"it would empty {emptied:,} of its {answered.height:,} answers. "
            "If that is meant, run with --allow-removal.",
        )
