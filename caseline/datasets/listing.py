"""Cases as users read them."""

from functools import partial

import msgspec
import polars as pl

from caseline.core.base import cells
from caseline.core.base.access import Actor
from caseline.core.model import grader_columns
from caseline.core.model.case import Case
from caseline.datasets import filters, grading, slices
from caseline.datasets.query import Query
from caseline.datasets.snapshot import Snapshot
from caseline.store import evidence, images

FIELDS = (
    *("id", "input", "expected", "metadata", "failure_class", "evidence", "trace_id", "source", "release"),
    *("prompt", "added", "holdout", "version", "from_evidence", "grading"),
)
JSON_FIELDS = (
    "input",
    "expected",
    "metadata",
    "source",
    "prompt",
    "answer",
    "predicted",
    "scores",
    "grading",
    "graders",
    "evidence_parts",
    "settings",
)


def matching(snapshot: Snapshot, index: pl.DataFrame, query: Query, actor: Actor) -> pl.DataFrame:
    """The indexed cases that pass the query's filters, in their order. An error draws only on what the actor sees."""
    if query.slice is not None:
        index = slices.members(snapshot, index, query.slice, snapshot.visible(actor))
    if query.where:
        filters.require_keys(snapshot, snapshot.visible(actor), query.where)
        index = filters.meeting(snapshot, index, query.where)
    if query.pending:
        index = index.filter(pl.col("lacks").is_not_null())
    if query.not_pending:
        index = index.filter(pl.col("lacks").is_null())
    if query.ids is not None:
        index = index.filter(pl.col("id").is_in(list(query.ids)))
    if query.side:
        index = index.filter(holdout=query.side == "holdout")
    if query.failure_class:
        index = snapshot.fetch(index, ["failure_class"]).filter(failure_class=query.failure_class)
    return filters.containing(snapshot, index, query.text)


def newest_first(index: pl.DataFrame, offset: int = 0, limit: int | None = None) -> pl.DataFrame:
    order = index.select("added", "version").with_row_index()
    if limit and offset + limit < index.height:
        # Two searches of one column each are much quicker than one of both.
        oldest = order["added"].top_k(offset + limit).min()
        lowest = order.filter(added=oldest)["version"].top_k(offset + limit).min()
        order = order.filter((pl.col("added") > oldest) | ((pl.col("added") == oldest) & (pl.col("version") >= lowest)))
    return index[order.sort("added", "version", descending=True).slice(offset, limit)["index"]]


def read(snapshot: Snapshot, index: pl.DataFrame) -> pl.DataFrame:
    """The indexed cases with all their fields."""
    return _with_evidence(snapshot, _fields(snapshot, index))


def for_review(snapshot: Snapshot, index: pl.DataFrame) -> pl.DataFrame:
    """The indexed cases without their graders, which take longer to work out than all the rest."""
    cases = snapshot.fetch(index, FIELDS).select(FIELDS).with_columns(pl.col("grading").fill_null("{}"))
    return _with_evidence(snapshot, cases)


def _with_evidence(snapshot: Snapshot, cases: pl.DataFrame) -> pl.DataFrame:
    stored = evidence.get(snapshot.dataset.project.store, cases["evidence"])
    return cases.with_columns(stored["evidence"], stored["evidence_parts"].fill_null("{}"))


def for_grading(snapshot: Snapshot, index: pl.DataFrame) -> pl.DataFrame:
    """The indexed cases with their graders. It reads no evidence and no image."""
    return _fields(snapshot, index).with_columns(evidence=pl.lit(None, pl.String), evidence_parts=pl.lit("{}"))


def self_contained(snapshot: Snapshot, index: pl.DataFrame) -> pl.DataFrame:
    """The indexed cases for code that cannot reach the store: with images as data URIs, and no evidence."""
    cases = for_grading(snapshot, index)
    if not (keys := snapshot.shape.images):
        return cases
    load = partial(images.get, snapshot.dataset.project.store)

    def inline(given: str) -> str:
        members = cells.split(given)
        return cells.join(members | {key: images.inline(members[key], load) for key in keys})

    return cases.with_columns(input=pl.Series([inline(given) for given in cases["input"]], dtype=pl.String))


def record_settings(snapshot: Snapshot) -> str | None:
    """What full records say of their dataset, so that they are graded alike once imported. None if it is all plain."""
    shape = snapshot.shape
    roles = {role: key for role, key in (("choices", shape.choices), ("tools", shape.tools)) if key}
    settings = roles | snapshot.policy.as_settings()
    return cells.dumps({"inputs": shape.inputs, **settings}) if settings else None


def _fields(snapshot: Snapshot, index: pl.DataFrame) -> pl.DataFrame:
    cases = snapshot.fetch(index, FIELDS).select(FIELDS)
    graders = grader_columns.graders(cases, snapshot.shape, grading.with_labels(snapshot, cases))
    return cases.with_columns(pl.col("grading").fill_null("{}"), graders=graders)


def json_lines(rows: pl.DataFrame) -> list[str]:
    """One object for each row. Columns that hold JSON text are spliced in as they are."""

    def cell(name: str) -> pl.Expr:
        if rows.schema[name] == pl.List(pl.Boolean):
            return "[" + pl.col(name).cast(pl.List(pl.String)).list.join(",") + "]"
        return pl.col(name).fill_null("null") if name in JSON_FIELDS else cells.encode(pl.col(name))

    return rows.select(cells.pack({name: cell(name) for name in rows.columns}, sort=False)).to_series().to_list()


def as_cases(rows: pl.DataFrame) -> list[Case]:
    return msgspec.json.Decoder(Case, float_hook=float).decode_lines("\n".join(json_lines(rows)))
