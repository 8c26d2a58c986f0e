"""The list of cases as a person searches it: also by what the system said, by comments and by conflicts."""

from dataclasses import dataclass
from typing import Any

import msgspec
import polars as pl

from caseline.core.model.shape import Shape
from caseline.curation import conflicts
from caseline.curation.review import views
from caseline.curation.review.rounds import Rounds
from caseline.datasets import filters, listing
from caseline.datasets.query import Query
from caseline.datasets.snapshot import Snapshot
from caseline.datasets.splits.selection import select
from caseline.operations.caller import Caller, operation
from caseline.store import evidence
from caseline.store.votes import Votes


@dataclass(frozen=True)
class Found:
    """One page of cases, newest first."""

    cases: list[dict[str, Any]]
    """Each also has what it `lacks`, whether it is `withheld` or `in_conflict`, and where else it was `found_in`."""
    total: int
    shape: Shape


@operation(people_only=True)
def search(caller: Caller, key: str, query: Query, offset: int, limit: int, *, in_conflict: bool = False) -> Found:
    """As `cases.browse`, but the text may also be in the evidence, or in a comment that the caller may read."""
    snapshot = caller.snapshot(key, query.version)
    index = select(snapshot, msgspec.structs.replace(query, text=None), caller.actor).index
    elsewhere: dict[str, str] = {}
    if query.text:
        elsewhere = dict.fromkeys(_commented(snapshot, caller, query.text), "a comment")
        elsewhere |= dict.fromkeys(_with_evidence(snapshot, index, query.text), "the evidence")
        own = filters.containing(snapshot, index, query.text)
        elsewhere = {case_id: elsewhere[case_id] for case_id in elsewhere.keys() - set(own["id"] if elsewhere else ())}
        is_found = pl.col("seq").is_in(own["seq"].implode()) | pl.col("id").is_in(list(elsewhere))
        index = index.filter(is_found) if elsewhere else own
    if in_conflict:
        index = index.filter(pl.col("id").is_in(_conflicting(snapshot, None)))
    page = listing.newest_first(index, offset, limit)
    marked = _conflicting(snapshot, page["id"].to_list())
    rows = listing.for_grading(snapshot, page).hstack(page.select("lacks", "withheld")).to_dicts()
    cases = [row | {"in_conflict": row["id"] in marked, "found_in": elsewhere.get(row["id"])} for row in rows]
    return Found(cases, index.height, snapshot.shape)


def _conflicting(snapshot: Snapshot, among: list[str] | None) -> list[str]:
    is_newest = snapshot.version == snapshot.history.version
    return conflicts.ids_with_any(snapshot.history, among) if is_newest else []


def _with_evidence(snapshot: Snapshot, index: pl.DataFrame, text: str) -> list[str]:
    held = snapshot.history.rows.select("seq", ref="evidence").drop_nulls("ref").collect()
    if held.is_empty():
        return []
    cases = held.join(index.select("seq", "id"), on="seq")
    cases = cases.hstack(evidence.get(snapshot.dataset.project.store, cases["ref"]))
    return cases.filter(_holds("evidence", text) | filters.in_json(["evidence_parts"], text))["id"].to_list()


def _commented(snapshot: Snapshot, caller: Caller, text: str) -> list[str]:
    """A comment that is still kept from the caller, so that it sways no vote, is not found either."""
    if not caller.actor.has("member"):
        return []
    events = Votes(snapshot.dataset.folder).scan()
    ids = events.filter(_holds("comment", text)).select("id").collect()["id"]
    if ids.is_empty():
        return []
    votes = views.votes(Rounds(snapshot, events.filter(pl.col("id").is_in(ids.implode()))), caller.actor)
    return [vote.case_id for vote in votes if text.lower() in (vote.comment or "").lower()]


def _holds(column: str, text: str) -> pl.Expr:
    return pl.col(column).str.to_lowercase().str.contains(text.lower(), literal=True).fill_null(False)
