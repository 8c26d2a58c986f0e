"""Decides, once, whether each case is in dev or in the holdout."""

import polars as pl

from caseline.core.base import words
from caseline.core.base.errors import ConflictError
from caseline.core.model.fingerprints import sha256
from caseline.datasets.side_groups import Groups
from caseline.store.history import History, no_changes


def assign(
    new: pl.DataFrame, history: History, share: int, groups: Groups, edited: pl.DataFrame | None = None
) -> pl.DataFrame:
    """Fill `holdout` for cases that are being added.

    A value that is there already is a request, as from a pinned source or an imported record. An id's past side
    comes first, then a request for the holdout or a pin, then a twin's side, then that of its
    near-duplicates and its group under `holdout_by`, then a request for dev, then the hash.
    """
    pinned = pl.col("pinned") if "pinned" in new.columns else pl.lit(False)
    past = history.rows.select("id", "twin", "holdout").filter(pl.col("id").is_not_null()).collect()
    edited = no_changes() if edited is None else edited
    past = pl.concat([past, edited.select(past.columns)])  # What the same batch makes of other cases counts too.
    if new.is_empty() or not (share or past["holdout"].any() or new["holdout"].any()):
        return new.with_columns(holdout=False)
    rows = new.select("id", "twin", requested="holdout", pinned=pinned).join(
        past.select("id", past_side="holdout").unique("id"), on="id", how="left", maintain_order="left"
    )
    rows = rows.with_columns(
        fixed=pl.coalesce("past_side", pl.when("requested").then(True).when("pinned").then(False)),
        drawn=sha256(pl.col("id")).str.head(8).str.to_integer(base=16) % 100 < share,
    )
    known = pl.concat([past.select("twin", "holdout"), rows.select("twin", holdout="fixed")]).drop_nulls()
    twin_sides = known.group_by("twin").agg(twin_side=pl.col("holdout").any())
    sides = rows.join(twin_sides, on="twin", how="left", maintain_order="left").select(
        bound=pl.coalesce("fixed", "twin_side"), drawn=pl.coalesce("requested", "drawn")
    )
    return new.with_columns(holdout=groups.sides(new.hstack(sides), history, edited, share))


def settle_share(wanted: int | None, history: History, *, confirmed: bool) -> int:
    """The share that new cases are drawn with."""
    stored = history.state.share
    if wanted is None or wanted == stored:
        return stored
    if stored:
        raise ConflictError(
            f"The holdout share is {stored}, and is final, because cases never change side. "
            f"Put `holdout: {stored}` back, or make a new dataset for a share of {wanted}."
        )
    present = staying_in_dev(history)
    if present and not confirmed:
        raise ConflictError(
            f"A holdout share of {wanted} is final and applies to new cases only: "
            f"{words.count(present, 'case stays', 'cases stay')} in dev. "
            "Confirm it with --confirm-holdout, or over HTTP with `confirm`."
        )
    return wanted


def staying_in_dev(history: History) -> int:
    return history.latest(["removed", "holdout"]).filter(~pl.col("removed"), ~pl.col("holdout")).height
