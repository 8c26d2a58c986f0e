"""Works out the adds, edits and removals that bring the cases in line with their sources."""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property, partial

import polars as pl

from caseline.core.base import cells, words
from caseline.core.base.access import PIPELINE
from caseline.core.base.report import Report
from caseline.core.model import fingerprints, ids
from caseline.core.model.shape import Identity, Shape
from caseline.datasets.copies import among
from caseline.ingest.merge import corrections, fields, heirs, overruled, rekey
from caseline.ingest.merge.branches import OtherBranches
from caseline.ingest.merge.loads import BlockedError, Load
from caseline.store.history import CASE, CONTENT, SHELVED, SOURCE_DIGEST, History, as_changes, no_changes

_OF_THE_SOURCE = ("owner", "listed", "source", "pin", "stem", SOURCE_DIGEST)
_INDEX = ("removed", "erased", "digest", "twin", "holdout", "change", "author", *_OF_THE_SOURCE)
_KEPT = ("evidence", "from_evidence", "trace_id", "release", "prompt", "added", "holdout", "version")
"""The columns that a case keeps when its source changes it."""
_EDITED = pl.col("digest") != pl.col(SOURCE_DIGEST)
_NO_TEXT = pl.lit(None, pl.String)
_NOT_SHELVED = pl.lit(None, pl.Int64).alias(SHELVED)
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
    correctable: Collection[str] = ()
    """The sources whose columns are as they were, so that a row can be compared with the stored cases."""
    branches: OtherBranches | None = None

    @cached_property
    def kept(self) -> pl.Series:
        """The ids of the cases that stay as another branch has left them."""
        own = self.known.filter(self._is_loaded)["id"]
        return own.filter(own.is_in(self.branches.kept(self.rows).implode())) if self.branches else own.clear()

    @cached_property
    def known(self) -> pl.DataFrame:
        """The stored cases without their content."""
        return self.history.latest(_INDEX).with_columns(pl.col("erased").fill_null(False))

    @cached_property
    def rows(self) -> pl.DataFrame:
        """All loaded rows, each with its `id` and, in `previous_id`, the id of the case that it continues."""
        if not self.loads:
            return self.known.clear().with_columns(previous_id=pl.col("id"))
        frames = {name: self._recognise(name, load) for name, load in self.loads.items()}
        rows = pl.concat(frames.values())
        if rows["id"].has_nulls():
            # A row may come back, or move here from another source.
            rows = _match(rows, self._free(rows))
        rows = self._with_corrections(rows)
        if rows["id"].has_nulls():
            rows = ids.allot(rows, self.known["id"])
        own = among("id", self.known["id"]) & ~among("id", rows["previous_id"])
        rows = rows.with_columns(previous_id=pl.coalesce("previous_id", pl.when(own).then("id")))
        self._check_ids(rows)
        return rows

    @cached_property
    def dropped(self) -> pl.DataFrame:
        """The present cases that their source no longer lists."""
        continued = pl.concat([self.rows["previous_id"], self.kept])
        return self.known.filter(self._is_loaded, "listed", ~pl.col("removed"), ~among("id", continued))

    def present(self, name: str) -> pl.DataFrame:
        """A source's cases before this load."""
        return self.known.filter("listed", ~pl.col("removed"), owner=name)

    def unedited(self, name: str) -> pl.DataFrame:
        """Those of them that no one has edited, with `twin` and `answered`."""
        return self.history.fetch(self.present(name).filter(~_EDITED, ~among("id", self.kept)), ("twin", "answered"))

    def fill(self, rows: pl.DataFrame) -> pl.DataFrame:
        """Some of the loaded rows, or of the changes, with all their content."""
        if SHELVED not in rows.columns or not rows[SHELVED].count():
            return rows
        places = rows[SHELVED]
        for name, load in self.loads.items():
            rows = load.fill(rows.with_columns(pl.when(owner=name).then(places).alias(SHELVED)))
        return rows

    def changes(self) -> pl.DataFrame:
        """Those that add a new case may be `shelved`."""
        former_ids = self.rows.filter(pl.col("previous_id") != pl.col("id"))["previous_id"]
        renamed = self.known.filter(among("id", former_ids), "listed")
        changes = self._loaded_changes(renamed)
        passed_on = heirs.inherit(self.history, self._worked_on(), changes, self.shape, self.report)
        self._mention_losses(passed_on.filter(change="edit").height)
        return pl.concat([changes, passed_on], how="diagonal") if passed_on.height else changes

    def _loaded_changes(self, renamed: pl.DataFrame) -> pl.DataFrame:
        leaving = self.history.fetch(pl.concat([self.dropped, renamed]), tuple(CASE))
        removal = pl.when("removed").then(pl.lit("base")).otherwise(pl.lit("remove"))
        removals = as_changes(leaving, removal).with_columns(_NOT_SHELVED, removed=True, listed=False)
        if not self.loads:
            return removals
        rows = self.rows.filter(~among("id", self.kept)) if len(self.kept) else self.rows
        rows = rows.with_columns(
            pl.col("digest").alias(SOURCE_DIGEST),
            source=pl.coalesce("source", cells.pack(_SOURCE)),
            listed=True,
        )
        new = rows.filter(pl.col("previous_id").is_null())
        updates = self._updates(rows.filter(pl.col("previous_id").is_not_null())).with_columns(_NOT_SHELVED)
        parts = [part for part in (removals, updates, as_changes(new, "add").with_columns(new[SHELVED])) if part.height]
        return pl.concat(parts or [removals], rechunk=False)

    def _inputs(self, rows: pl.DataFrame) -> Iterator[pl.Series]:
        return (self.fill(piece)["input"] for piece in rows.iter_slices(cells.SLICE))

    @property
    def _is_loaded(self) -> pl.Expr:
        return pl.col("owner").is_in([*self.loads, *self.emptied]).fill_null(False)

    @property
    def _is_retired(self) -> pl.Expr:
        return pl.col("owner").is_in(list(self.history.state.retired)).fill_null(False)

    def _free(self, rows: pl.DataFrame) -> pl.DataFrame:
        """The cases that a source once gave, and that no row continues."""
        is_left = ~pl.col("listed") | self._is_loaded | self._is_retired
        taken = pl.concat([rows["id"], rows["previous_id"]])
        return self.known.filter(pl.col("owner").is_not_null(), is_left, ~pl.col("erased"), ~among("id", taken))

    def _with_corrections(self, rows: pl.DataFrame) -> pl.DataFrame:
        """Give a corrected row without an id that of its case. A row that is only like a case gets it as its `kin`."""
        if self.known.is_empty():
            return rows
        is_last = pl.col("row") == pl.col("row").max().over("owner", "file")
        is_new = ~among("id", self.known["id"]) & pl.col("previous_id").is_null()
        waiting = rows.with_row_index("place").with_columns(is_last=is_last)
        waiting = waiting.filter(is_new, pl.col("owner").is_in(list(self.correctable)))
        if waiting.height and (free := self._free(rows)).height:
            cases = corrections.of_cases(self.history, free, self.shape)
            waiting = self.fill(waiting)
            others = partial(self._inputs, rows)
            matches = corrections.match(corrections.of_rows(waiting, self.shape), cases, others, self.shape)
            given = rows["id"].gather(matches["place"])
            is_case = ids.GENERATED.fill_null(False) & given.is_null()
            matches = matches.with_columns(
                id=pl.when(is_case).then("id").otherwise(given), kin=pl.when(~is_case).then("kin")
            )
            rows = _scattered(rows, matches)
            waiting = waiting.filter(~among("place", matches["place"]))
        # A new file may be the next version of one that is still there.
        waiting, listed = waiting.filter(~among("twin", self.known["twin"])), self.known.filter("listed")
        if waiting.height:
            waiting = waiting.join(listed.select("owner", heirs.FILE), on=["owner", "file"], how="anti")
        if waiting.height and listed.height:
            cases = corrections.of_cases(self.history, listed, self.shape)
            rows = _scattered(rows, corrections.variants(corrections.of_rows(self.fill(waiting), self.shape), cases))
        return rows

    def _worked_on(self) -> pl.DataFrame:
        """The cases that leave with a manual edit, or that a person had removed from a file that is gone now."""
        removed = self.known.filter(self._is_loaded, "listed", "removed", ~among("id", self.rows["previous_id"]))
        if removed.height and self.loads:
            files = self.rows.select("owner", "file")
            removed = removed.with_columns(heirs.FILE).join(files, on=["owner", "file"], how="anti").drop("file")
        cases = pl.concat([self.dropped.filter(_EDITED), removed])
        return self.history.fetch(cases, (*CASE, "time")) if cases.height else cases

    def _recognise(self, name: str, load: Load) -> pl.DataFrame:
        rows = load.rows().with_columns(owner=pl.lit(name), previous_id=_NO_TEXT, kin=_NO_TEXT)
        own = self.known.filter("listed", owner=name)
        if name in self.rekeyed:
            rows, cases = load.fill(rows), self.history.fetch(own, (*CONTENT, "base"))
            rows = rows.with_columns(previous_id=rekey.predecessors(rows, cases, self.rekeyed[name], load.identity))
            same = pl.col("previous_id").str.head(fingerprints.STEM_LENGTH) == pl.col("stem")
            return rows.with_columns(id=pl.coalesce("id", pl.when(same).then("previous_id")))
        return _match(rows, own) if rows["id"].has_nulls() else rows

    def _check_ids(self, rows: pl.DataFrame) -> None:
        # A removed source may come back to its cases, also after a restore.
        others = self.known.filter(~self._is_loaded & ~self._is_retired & (pl.col("listed") | ~pl.col("removed")))
        clashes = rows.filter(pl.col("id").is_duplicated() | among("id", others["id"]))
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
        rows, stored = self.fill(rows), self.history.fetch(rows.select("seq"), tuple(CASE))
        is_removed_by_hand = (pl.col("old_change") == "remove") & (pl.col("old_author") != PIPELINE.name)
        rows = rows.with_columns(
            *stored.select(_KEPT),
            removed=pl.col("old_removed") & (pl.col("old_listed") | is_removed_by_hand),
            base=_NO_TEXT,
            kin=pl.when(pl.col("id") != pl.col("previous_id")).then("old_twin"),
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
        rulings = overruled.of_cases(self.history, stored["id"], self.shape)
        places = stored.select(_EDITED | pl.col("id").is_in(list(rulings))).to_series().arg_true()
        if places.is_empty():
            return rows
        merged, conflicts = [], []
        for case, row in zip(stored[places].to_dicts(), rows[places].to_dicts(), strict=True):
            theirs = fields.content(row)
            content, clashing = fields.three_way(fields.base(case), fields.content(case), theirs, self.shape)
            content = overruled.upheld(content, rulings.get(case["id"], {}))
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

    def _mention_losses(self, inherited: int) -> None:
        edited, held = self.dropped.select(_EDITED.sum(), pl.col("holdout").sum()).row(0)
        edited = max(0, edited - inherited)
        lost = [words.count(n, what) for n, what in ((edited, "manually edited case"), (held, "holdout case")) if n]
        if lost:
            generated = any(load.identity.id_column is None for load in self.loads.values())
            hint = " Without an `id` column, an input that is rewritten is a new case." if generated else ""
            self.report.warnings.append(f"The load removes {' and '.join(lost)}.{hint} Earlier versions keep them.")


def _match(rows: pl.DataFrame, known: pl.DataFrame) -> pl.DataFrame:
    """A row is compared with what its source last gave, whatever people have made of the case since."""
    return ids.match(rows, known.with_columns(digest=SOURCE_DIGEST, edited=_EDITED))


def _scattered(rows: pl.DataFrame, matches: pl.DataFrame) -> pl.DataFrame:
    """The rows with the values of `found`, each at its `place`."""
    return rows.with_columns(rows[new.name].clone().scatter(matches["place"], new) for new in matches.drop("place"))
