"""Works out the adds, edits and removals that bring the cases in line with their sources."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from functools import cached_property

import polars as pl

from caseline.base import cells, words
from caseline.base.report import Report
from caseline.merge import fields, rekey
from caseline.merge.loads import BlockedError, Load
from caseline.model import fingerprints, ids, readiness
from caseline.model.shape import Identity, Shape
from caseline.store.history import CASE, CONTENT, SOURCE_DIGEST, History, as_changes, no_changes

_INDEX = ("owner", "listed", "removed", SOURCE_DIGEST, "digest", "holdout", "source", "pin")
_KEPT = ("evidence", "from_evidence", "trace_id", "release", "prompt", "added", "holdout", "version")
"""The columns that a case keeps when its source changes it."""
_EDITED = pl.col("digest") != pl.col(SOURCE_DIGEST)
_SOURCE = {"file": cells.encode(pl.col("file")), "row": pl.col("row").cast(pl.String)}


@dataclass
class Reconciliation:
    """The stored cases beside the rows that their sources now list."""

    history: History
    shape: Shape
    loads: Mapping[str, Load]
    """The sources whose rows have changed, by name."""
    emptied: Collection[str]
    """The sources that are gone, and take their cases along."""
    rekeyed: Mapping[str, Identity]
    """The earlier identity of each source whose rows are matched by value."""
    report: Report

    @cached_property
    def known(self) -> pl.DataFrame:
        """The stored cases without their content."""
        return self.history.latest(_INDEX)

    @cached_property
    def rows(self) -> pl.DataFrame:
        """All loaded rows, each with its `id` and, in `previous_id`, the id of the case that it continues."""
        if not self.loads:
            return self.known.clear().with_columns(previous_id=pl.col("id"))
        frames = {name: self._recognise(name, load) for name, load in self.loads.items()}
        rows = pl.concat(frames.values())
        if rows["id"].has_nulls():
            # A row may come back, or move here from another source.
            free = self.known.filter(pl.col("owner").is_not_null() & (~pl.col("listed") | self._is_loaded))
            rows = _match(rows, free.filter(~_among("id", pl.concat([rows["id"], rows["previous_id"]]))))
            rows = ids.allot(rows, self.known["id"])
        own = _among("id", self.known["id"]) & ~_among("id", rows["previous_id"])
        rows = rows.with_columns(previous_id=pl.coalesce("previous_id", pl.when(own).then("id")))
        self._check_ids(rows)
        return rows

    @cached_property
    def dropped(self) -> pl.DataFrame:
        """The present cases that their source no longer lists."""
        return self.known.filter(self._is_loaded, "listed", ~pl.col("removed"), ~_among("id", self.rows["previous_id"]))

    def present(self, name: str) -> pl.DataFrame:
        """A source's cases before this load."""
        return self.known.filter("listed", ~pl.col("removed"), owner=name)

    def unedited(self, name: str) -> pl.DataFrame:
        """Those of them that no one has edited, with `twin` and `answered`."""
        return self.history.fetch(self.present(name).filter(~_EDITED), ("twin", "answered"))

    def changes(self) -> pl.DataFrame:
        former_ids = self.rows.filter(pl.col("previous_id") != pl.col("id"))["previous_id"]
        renamed = self.known.filter(_among("id", former_ids), "listed")
        self._mention_losses()
        leaving = self.history.fetch(pl.concat([self.dropped, renamed]), tuple(CASE))
        removal = pl.when("removed").then(pl.lit("base")).otherwise(pl.lit("remove"))
        removals = as_changes(leaving, removal).with_columns(removed=True, listed=False)
        if not self.loads:
            return removals
        rows = readiness.summarized(self.rows, self.shape).with_columns(
            pl.col("digest").alias(SOURCE_DIGEST),
            source=pl.coalesce("source", cells.pack(_SOURCE)),
            listed=True,
        )
        new = as_changes(rows.filter(pl.col("previous_id").is_null()), "add")
        return pl.concat([removals, self._updates(rows.filter(pl.col("previous_id").is_not_null())), new])

    @property
    def _is_loaded(self) -> pl.Expr:
        return pl.col("owner").is_in([*self.loads, *self.emptied]).fill_null(False)

    def _recognise(self, name: str, load: Load) -> pl.DataFrame:
        rows = load.rows().with_columns(owner=pl.lit(name), previous_id=pl.lit(None, pl.String))
        own = self.known.filter("listed", owner=name)
        if name in self.rekeyed:
            cases = self.history.fetch(own, (*CONTENT, "base"))
            rows = rows.with_columns(previous_id=rekey.predecessors(rows, cases, self.rekeyed[name], load.identity))
            same = pl.col("previous_id").str.head(fingerprints.STEM_LENGTH) == pl.col("stem")
            return rows.with_columns(id=pl.coalesce("id", pl.when(same).then("previous_id")))
        return _match(rows, own) if rows["id"].has_nulls() else rows

    def _check_ids(self, rows: pl.DataFrame) -> None:
        # A removed source may come back to its cases, also after a restore.
        retired = pl.col("owner").is_in(list(self.history.state.retired)).fill_null(False)
        others = self.known.filter(~self._is_loaded & ~retired & (pl.col("listed") | ~pl.col("removed")))
        clashes = rows.filter(pl.col("id").is_duplicated() | _among("id", others["id"]))
        if clashes.height:
            name = clashes["owner"][-1]
            raise BlockedError(
                name,
                f"the id in {words.rows(clashes.filter(owner=name)['row'])} belongs to another case as well. "
                "Give this source an `id_prefix`. If its file replaces another, change that source's path instead.",
            )
        sides = self.known.select("id", "holdout")
        moved = (
            rows.select("id", "previous_id", "owner")
            .join(sides, on="id")
            .join(sides, left_on="previous_id", right_on="id")
        )
        crossing = moved.filter(pl.col("holdout") != pl.col("holdout_right"))
        if crossing.height:
            raise BlockedError(crossing["owner"][0], "a new id is an old one of the other side. Set an `id_prefix`.")

    def _updates(self, rows: pl.DataFrame) -> pl.DataFrame:
        """The changes to cases that the rows continue."""
        old = self.known.select("seq", pl.exclude("seq").name.prefix("old_"))
        rows = rows.join(old, left_on="previous_id", right_on="old_id", maintain_order="left").filter(
            (pl.col(SOURCE_DIGEST) != pl.col(f"old_{SOURCE_DIGEST}"))
            | (pl.col("owner") != pl.col("old_owner"))
            | (pl.col("id") != pl.col("previous_id"))
            | ~pl.col("old_listed")
            | pl.col("pin").ne_missing(pl.col("old_pin"))
        )
        if rows.is_empty():
            return no_changes()
        stored = self.history.fetch(rows.select("seq"), tuple(CASE))
        rows = rows.with_columns(
            *stored.select(_KEPT),
            removed=pl.col("old_removed") & pl.col("old_listed"),
            base=pl.lit(None, pl.String),
        )
        rows = self._keep_manual_edits(rows, stored)
        change = (
            pl.when("removed")
            .then(pl.lit("base"))
            .when(pl.col("old_removed") | (pl.col("id") != pl.col("previous_id")))
            .then(pl.lit("add"))
            .when((pl.col("digest") != pl.col("old_digest")) | (pl.col("owner") != pl.col("old_owner")))
            .then(pl.lit("edit"))
            .otherwise(pl.lit("base"))
        )
        # A `base` row repeats its version, so it must show users nothing new.
        source = pl.when(change == "base").then("old_source").otherwise("source")
        same_answer = pl.col("expected").eq_missing(stored["expected"])
        return as_changes(rows.with_columns(source=source, from_evidence=pl.col("from_evidence") & same_answer), change)

    def _keep_manual_edits(self, rows: pl.DataFrame, stored: pl.DataFrame) -> pl.DataFrame:
        places = stored.select(_EDITED).to_series().arg_true()
        if places.is_empty():
            return rows
        merged, conflicts = [], []
        for case, row in zip(stored[places].to_dicts(), rows[places].to_dicts(), strict=True):
            theirs = fields.content(row)
            content, clashing = fields.three_way(fields.base(case), fields.content(case), theirs, self.shape)
            merged.append(content | {"base": cells.dumps(theirs) if content != theirs else None})
            if clashing:
                conflicts.append(f"{row['id']} ({', '.join(clashing)})")
        if conflicts:
            self.report.warnings.append(
                f"{words.count(len(conflicts), 'conflict')} between the source and a manual edit. "
                f"The manual value stays: {words.listing(conflicts)}."
            )
        result = fingerprints.derive(pl.DataFrame(merged, dict.fromkeys(merged[0], pl.String)), self.shape)
        return rows.with_columns(rows[column.name].clone().scatter(places, column) for column in result)

    def _mention_losses(self) -> None:
        edited, held = self.dropped.select(_EDITED.sum(), pl.col("holdout").sum()).row(0)
        lost = [words.count(n, what) for n, what in ((edited, "manually edited case"), (held, "holdout case")) if n]
        if lost:
            generated = any(load.identity.id_column is None for load in self.loads.values())
            hint = " Without an `id` column, a corrected input is a new case." if generated else ""
            self.report.warnings.append(f"The load removes {' and '.join(lost)}.{hint} Earlier versions keep them.")


def _match(rows: pl.DataFrame, known: pl.DataFrame) -> pl.DataFrame:
    """A row is compared with what its source last gave, whatever people have made of the case since."""
    return ids.match(rows, known.with_columns(digest=SOURCE_DIGEST))


def _among(column: str, values: pl.Series) -> pl.Expr:
    return pl.col(column).is_in(values.drop_nulls().implode())
