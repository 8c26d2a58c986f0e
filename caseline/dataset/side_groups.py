"""The groups of `holdout_by`, whose cases must not lie on both sides."""

import polars as pl

from caseline.base import cells, words
from caseline.base.errors import ConflictError
from caseline.dataset import likeness
from caseline.dataset.context import DatasetContext
from caseline.model.shape import Shape
from caseline.settings.split import columns_among
from caseline.settings.traces import PSEUDONYM_LENGTH
from caseline.store.history import History

_CONTENT = ("input", "expected", "metadata", "failure_class")
_MERGED_BY_REDACTION = r"\[(?:email|phone|card|api_key|redacted)\]"
_PSEUDONYM = f'#[0-9a-f]{{{PSEUDONYM_LENGTH}}}"$'
"""A value with a mark of redaction and no pseudonym, as format 1 stored it, may stand for any number of groups."""
_LEAST_CHAIN = 50


class Groups:
    """The groups that some new cases fall into, among themselves and with the cases that are or were stored."""

    def __init__(self, dataset: DatasetContext, shape: Shape, *, needs_columns: bool = False) -> None:
        """With `needs_columns`, a column that no case has is an error, since sides are final."""
        self._dataset, self._shape, self._needs_columns = dataset, shape, needs_columns
        self.warnings: list[str] = []

    def sides(self, new: pl.DataFrame, history: History, edited: pl.DataFrame | None) -> pl.Series:
        """The side of each new case. It has `bound`, a side that nothing overrides, or else only `drawn`."""
        columns = ["id", "twin", "holdout", *_CONTENT]
        stored = history.latest([*columns, "erased"]).filter(~pl.col("erased").fill_null(False)).select(columns)
        if edited is not None:
            stored = pl.concat([stored, edited.select(columns)]).unique("id", keep="last", maintain_order=True)
        stored = stored.with_columns(bound="holdout", drawn="holdout")
        cases = pl.concat([new.with_columns(holdout=False).select(stored.columns), stored])
        nearest = self._nearest_sides(cases, new.height)
        own = cases.head(new.height).hstack(nearest)
        has_holdout = (pl.col("meets_holdout") | pl.col("bound")).any().over("group")
        has_dev = (pl.col("meets_dev") | ~pl.col("bound")).any().over("group")
        first = pl.col("drawn").sort_by("id").first().over("group")
        self._warn(own.filter(has_holdout & has_dev).height)
        side = pl.when(has_holdout).then(True).when(has_dev).then(False).otherwise(first)
        return own.select(pl.coalesce("bound", side)).to_series()

    def _nearest_sides(self, cases: pl.DataFrame, number: int) -> pl.DataFrame:
        """For each of the first `number` cases its `group` among them, and the sides of the stored ones it meets."""
        settings = self._dataset.settings
        ties = [_sharing(self._column(cases, name)) for name in columns_among(settings.holdout_by)]
        ties += [self._alike(kind, cases, number) for kind in likeness.searches(settings, settings.holdout_by)]
        is_new = pl.int_range(cases.height, eager=True) < number
        groups, meets = [cases["twin"].head(number)], []
        for nodes, pairs in ties:
            fresh = nodes.filter(is_new).drop_nulls().implode()
            among_new = pairs.filter(pl.col("a").is_in(fresh), pl.col("b").is_in(fresh))
            groups.append(likeness.components(cases.height, [among_new]).gather(nodes.head(number)))
            meets.append(_sides_met(nodes, pairs, cases["holdout"], number))
        return pl.DataFrame({"group": likeness.linked(groups)}).with_columns(
            pl.any_horizontal(pl.lit(met[name]) for met in meets).alias(name) for name in ("meets_holdout", "meets_dev")
        )

    def _column(self, cases: pl.DataFrame, name: str) -> pl.Series:
        values = group_values(cases, name, self._shape)
        if self._needs_columns and not values.count():
            known = [*self._shape.inputs, *cells.split(cases["metadata"][0]), *likeness.NOUNS]
            raise ConflictError(
                f"`holdout_by: {name}` names no column that has a value. Choose one of {words.listing(known)}."
            )
        return values

    def _alike(self, kind: str, cases: pl.DataFrame, number: int) -> tuple[pl.Series, pl.DataFrame]:
        matches = likeness.search(kind, self._dataset, self._dataset.settings, cases, self._shape)
        if not matches.complete:
            raise ConflictError(f"`holdout_by: {kind}` cannot be kept. {likeness.incomplete(kind)}")
        nodes = cases.select("twin").join(matches.nodes, on="twin", how="left", maintain_order="left")["node"]
        clusters = likeness.components(cases.height, [matches.pairs]).gather(nodes.head(number)).drop_nulls()
        largest = clusters.value_counts()["count"].to_list()
        if max(largest, default=0) > max(_LEAST_CHAIN, cases.height // 2):
            raise ConflictError(
                f"{max(largest):,} new cases form one chain of {likeness.NOUNS[kind]}, and would all take one side "
                f"for good. Raise the similarity `{kind}`, or take it out of `holdout_by`."
            )
        return nodes, matches.pairs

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
    values = cells.member(cases["input" if name in shape.inputs else "metadata"], name)
    value = cells.as_string(pl.first().replace(['""', "null"], None))
    is_known = ~value.str.contains(_MERGED_BY_REDACTION) | value.str.contains(_PSEUDONYM)
    return values.to_frame().select(pl.when(is_known).then(value)).to_series()


def _sharing(values: pl.Series) -> tuple[pl.Series, pl.DataFrame]:
    """Cases with the same value share a node, and no two nodes are linked."""
    frame = values.to_frame("value").with_columns(place=pl.int_range(pl.len()))
    nodes = frame.select(node=pl.when(pl.col("value").is_not_null()).then(pl.col("place").min().over("value")))
    return nodes["node"], pl.DataFrame(schema={"a": pl.Int64, "b": pl.Int64})


def _sides_met(nodes: pl.Series, pairs: pl.DataFrame, holdout: pl.Series, number: int) -> pl.DataFrame:
    stored = pl.DataFrame({"b": nodes, "holdout": holdout}).slice(number).drop_nulls().unique()
    links = pl.concat([stored.select(a="b", b="b"), pairs.select("a", "b"), pairs.select(a="b", b="a")])
    sides = links.join(stored, on="b").group_by("a")
    met = sides.agg(meets_holdout=pl.col("holdout").any(), meets_dev=~pl.col("holdout").all())
    return nodes.head(number).to_frame("a").join(met, on="a", how="left", maintain_order="left").fill_null(False)
