"""The groups whose cases must not lie on both sides: near-duplicates, and those that `holdout_by` names."""

from collections.abc import Iterator
from typing import NamedTuple

import polars as pl

from caseline.core.base import cells, words
from caseline.core.base.errors import ConflictError
from caseline.core.model.shape import Shape
from caseline.core.settings.split import PARAPHRASES, SESSION, columns_among
from caseline.core.settings.traces import PSEUDONYM_LENGTH
from caseline.datasets import likeness
from caseline.datasets.context import DatasetContext
from caseline.datasets.copies import ALWAYS_PLACED, Copies
from caseline.datasets.inputs import Inputs
from caseline.store.history import Fill, History, as_they_are

_CONTENT = ("input", "expected", "metadata", "failure_class")
_MERGED_BY_REDACTION = r"\[(?:email|phone|card|api_key|redacted)\]"
_PSEUDONYM = f'#[0-9a-f]{{{PSEUDONYM_LENGTH}}}"$'
"""A value with a mark of redaction and no pseudonym, as format 1 stored it, may stand for any number of groups."""


class _Tie(NamedTuple):
    """One way in which the new cases belong together, and whether it ties each to a stored case of either side."""

    group: pl.Series
    meets_holdout: pl.Series
    meets_dev: pl.Series


class Groups:
    """The groups that some new cases fall into, among themselves and with the cases that are or were stored."""

    def __init__(
        self, dataset: DatasetContext, shape: Shape, *, needs_columns: bool = False, fill: Fill = as_they_are
    ) -> None:
        """With `needs_columns`, a column that no case has is an error, since sides are final."""
        self._dataset, self._shape, self._needs_columns = dataset, shape, needs_columns
        self._fill = fill
        self.warnings: list[str] = []

    def sides(self, new: pl.DataFrame, history: History, edited: pl.DataFrame, share: int) -> pl.Series:
        """The side of each new case. It has `bound`, a side that nothing overrides, or else only `drawn`."""
        settings = self._dataset.settings
        batch = pl.concat([edited, new.select(edited.columns)]) if edited.height else new
        inputs = Inputs(
            self._dataset, history, self._shape, batch=batch, fill=self._fill, similarity=settings.similarity
        )
        stored = pl.concat(rows.select("twin", "holdout") for rows in (inputs.logged, edited))
        ties = [_by_copies(inputs.copies, new["twin"], stored), *self._named_ties(new, history, edited)]
        cases = new.select("id", "bound", "drawn").with_columns(
            group=likeness.linked([new["twin"], *(tie.group for tie in ties)]),
            meets_holdout=pl.any_horizontal(pl.lit(tie.meets_holdout) for tie in ties) | pl.col("bound"),
            meets_dev=pl.any_horizontal(pl.lit(tie.meets_dev) for tie in ties) | ~pl.col("bound"),
        )
        cases = cases.with_columns(
            pl.col("meets_holdout", "meets_dev").any().over("group"),
            meets_only_holdout=pl.col("meets_holdout").fill_null(False) & ~pl.col("meets_dev").fill_null(False),
            size=pl.len().over("group"),
        )
        first = cases.sort("id").unique("group", keep="first").select("group", first="drawn")
        cases = cases.join(first, on="group", maintain_order="left")
        if settings.holdout_by:
            self._warn(cases.filter("meets_holdout", "meets_dev").height)
            side = pl.when("meets_holdout").then(True).when("meets_dev").then(False).otherwise("first")
        else:
            # A case between the sides is withheld in dev. In the holdout, it would cost dev the cases that it matches.
            fits = pl.col("size") <= max(ALWAYS_PLACED, (stored.height + new.height) * share // 100)
            if share and (oversized := cases.filter(~fits, ~pl.col("meets_holdout"), ~pl.col("meets_dev")).height):
                self.warnings.append(
                    f"{oversized:,} new cases stay in dev, as their clusters of near-duplicates are larger than the "
                    "holdout should be. If similar words do not mean similar cases here, set `near_duplicates: false`."
                    + (
                        " Sessions join clusters, unless `group_sessions` is `false`."
                        if settings.keeps_sessions
                        else ""
                    )
                )
            drawn = pl.col("meets_holdout") | (pl.col("first") & fits)
            side = pl.col("meets_only_holdout") | (~pl.col("meets_dev") & drawn)
        return cases.select(pl.coalesce("bound", side)).to_series()

    def _named_ties(self, new: pl.DataFrame, history: History, edited: pl.DataFrame) -> Iterator[_Tie]:
        names = self._dataset.settings.holdout_by
        has_sessions = self._dataset.settings.keeps_sessions and any(
            self._fill(some)["metadata"].str.contains(f'"{SESSION}":').any() for some in new.iter_slices(cells.SLICE)
        )
        if not columns_among(names) and PARAPHRASES not in names and not has_sessions:
            return
        columns = ["id", "twin", "holdout", *_CONTENT]
        stored = history.latest([*columns, "erased"]).filter(~pl.col("erased").fill_null(False)).select(columns)
        stored = pl.concat([stored, edited.select(columns)]).unique("id", keep="last", maintain_order=True)
        cases = pl.concat([self._fill(new).with_columns(holdout=False).select(columns), stored])
        grouping = [self._column(cases, name) for name in columns_among(names)]
        if has_sessions:
            grouping.append(session_values(cases["metadata"]))
        for values in grouping:
            own, others = values.head(new.height), values.slice(new.height)
            yield _tie(own, own, others.filter(stored["holdout"]), others.filter(~stored["holdout"]))
        if PARAPHRASES in names:
            yield _by_copies(self._paraphrases(cases), new["twin"], stored)

    def _column(self, cases: pl.DataFrame, name: str) -> pl.Series:
        values = group_values(cases, name, self._shape)
        if self._needs_columns and not values.count():
            known = [*self._shape.inputs, *cells.split(cases["metadata"][0]), *likeness.NOUNS]
            raise ConflictError(
                f"`holdout_by: {name}` names no column that has a value. Choose one of {words.listing(known)}."
            )
        return values

    def _paraphrases(self, cases: pl.DataFrame) -> Copies:
        matches = likeness.search(PARAPHRASES, self._dataset, self._dataset.settings, cases, self._shape)
        if not matches.complete:
            self.warnings.append(likeness.incomplete(PARAPHRASES))
        copies = Copies.of(matches).placeable(matches.nodes["twin"])
        if copies.chained:
            self.warnings.append(
                f"{copies.chained:,} inputs form chains of paraphrases that are too large for one side. They get "
                "their sides like other cases. Raise `paraphrases` to a similarity such as 0.98."
            )
        return copies

    def _warn(self, number: int) -> None:
        if number:
            self.warnings.append(
                f"{words.count(number, 'new case belongs', 'new cases belong')} to a group that has cases on both "
                "sides. No stored case moves, so any that could go either way went to the holdout."
            )


def group_values(cases: pl.DataFrame, name: str, shape: Shape) -> pl.Series:
    """Each case's value in a column, or null. `17` and `"17"` are the same."""
    if name in ("label", shape.output):
        return cases["expected"]
    if name == "failure_class":
        return cases[name]
    return _known(cells.member(cases["input" if name in shape.inputs else "metadata"], name))


def session_values(metadata: pl.Series) -> pl.Series:
    return _known(cells.member(metadata, SESSION))


def _known(values: pl.Series) -> pl.Series:
    value = cells.as_string(pl.first().replace(['""', "null"], None))
    is_known = ~value.str.contains(_MERGED_BY_REDACTION) | value.str.contains(_PSEUDONYM)
    return values.to_frame().select(pl.when(is_known).then(value)).to_series()


def _by_copies(copies: Copies, twins: pl.Series, stored: pl.DataFrame) -> _Tie:
    in_holdout, in_dev = (copies.around(stored.filter(holdout=side)["twin"]) for side in (True, False))
    return _tie(copies.clusters(twins), twins, in_holdout, in_dev)


def _tie(group: pl.Series, values: pl.Series, in_holdout: pl.Series, in_dev: pl.Series) -> _Tie:
    return _Tie(group, *(values.is_in(side.drop_nulls().implode()).fill_null(False) for side in (in_holdout, in_dev)))
