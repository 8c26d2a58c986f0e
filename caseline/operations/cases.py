"""Reading and changing cases."""

import os
from collections.abc import Sequence
from functools import partial
from typing import Any, NamedTuple

import polars as pl

from caseline.core.base.errors import NoSuchCaseError, NotFoundError
from caseline.curation import confirming, traces
from caseline.curation import restore as restoring
from caseline.curation.editor import KEEP, Change, Edit, Editor, NewCase
from caseline.datasets import listing
from caseline.datasets.query import Query
from caseline.datasets.splits.selection import select
from caseline.evals import copying
from caseline.operations.caller import Caller, operation
from caseline.store.ledger import Ledger

__all__ = ["KEEP", "Change", "Edit", "NewCase"]

changes_cases = operation("member", "change cases", writes=True)


class Listing(NamedTuple):
    """One page of cases, newest first."""

    rows: pl.DataFrame
    total: int
    """How many cases match."""
    version: int
    is_empty: bool
    """Whether the version has no case at all."""
    states: pl.DataFrame
    """For each row, what it `lacks` to be graded and whether it is `withheld`."""


@operation()
def require_dataset(caller: Caller, key: str) -> None:
    """Raise unless there is such a dataset, with sound settings."""
    caller.project.dataset(key)


@operation()
def browse(caller: Caller, key: str, query: Query, offset: int = 0, limit: int | None = None) -> Listing:
    """List one page of the matching cases, newest first."""
    snapshot = caller.snapshot(key, query.version)
    index = select(snapshot, query, caller.actor).index
    page = listing.newest_first(index, offset, limit)
    rows = listing.read(snapshot, page)
    return Listing(rows, index.height, snapshot.version, snapshot.index.is_empty(), page.select("lacks", "withheld"))


@operation(writes=True)
def take(caller: Caller, key: str, query: Query) -> pl.DataFrame:
    """All matching cases, for a program to use. As for an export, holdout cases among them count as a look."""
    rows = browse(caller, key, query).rows
    if rows["holdout"].any():
        Ledger(caller.project.store).count_export(key, caller.project.dataset(key).settings.looks, caller.actor)
    return rows


@operation()
def show(caller: Caller, key: str, case_id: str, version: int | str | None = None) -> pl.DataFrame:
    """Show one case. To an API key, a holdout case does not exist."""
    snapshot = caller.snapshot(key, version)
    index = snapshot.visible(caller.actor).filter(id=case_id)
    if index.is_empty() and not caller.actor.is_key and case_id in snapshot.erased.ids:
        raise NotFoundError(f"The case `{case_id}` was erased. `caseline versions {key}` says by whom, and when.")
    if index.is_empty():
        raise NoSuchCaseError(key, case_id)
    return listing.read(snapshot, index)


@operation()
def evidence(caller: Caller, key: str, case_id: str, parts: bool | Sequence[str]) -> dict[str, Any]:
    """What confirming these parts of a case's evidence would take, for a person to look at first."""
    choices = confirming.chosen(parts)
    case = show(caller, key, case_id).row(0, named=True)
    return confirming.taken(case_id, choices, case["evidence"], case["evidence_parts"])


@changes_cases
def add(caller: Caller, key: str, case: NewCase, note: str | None = None) -> Change:
    """Add a case. Through a server, an image is a data URI or a URL, which is never fetched."""
    return _editor(caller, key, note).add([case])


@changes_cases
def edit(caller: Caller, key: str, edits: Sequence[Edit], note: str | None = None, seen: int | None = None) -> Change:
    """Change cases, as one batch.

    With `seen`, a case that has changed since that version of the dataset refuses the whole batch.
    """
    return _editor(caller, key, note, seen).edit(edits)


@changes_cases
def remove(
    caller: Caller, key: str, case_ids: Sequence[str], note: str | None = None, seen: int | None = None
) -> Change:
    """Remove cases. Earlier versions keep them.

    `seen` is as for `edit`.
    """
    return _editor(caller, key, note, seen).remove(case_ids)


@changes_cases
def clear_evidence(caller: Caller, key: str, case_ids: Sequence[str], note: str | None = None) -> Change:
    """Erase what the traced system answered and did, from every version."""
    return _editor(caller, key, note).clear_evidence(case_ids, partial(copying.clear_answers, caller.project.store))


@operation("member", "copy cases", writes=True, edits_settings=True)
def copy(caller: Caller, key: str, case_ids: Sequence[str], to: str) -> copying.Copied:
    """Copy dev cases into another dataset, which is made if need be."""
    return copying.copy_chosen(caller.snapshot(key), caller.actor, case_ids, to)


@operation("member", "change cases", writes=True, people_only=True)
def restore(caller: Caller, key: str, version: int | str, note: str | None = None) -> Change:
    """Bring the cases back to what they were at a version, by making new versions."""
    return restoring.restore(_editor(caller, key, note), version)


@changes_cases
def add_trace(
    caller: Caller,
    key: str,
    trace_id: str,
    note: str | None = None,
    *,
    span_id: str | None = None,
    failure_class: str | None = None,
    source: str | None = None,
) -> traces.Added:
    """Add one trace or span from the dataset's own trace sources as a pending case."""
    editor, environment = _editor(caller, key, note), {**os.environ, **caller.environment}
    return traces.add_trace(editor, trace_id, environment, span_id=span_id, failure_class=failure_class, source=source)


def _editor(caller: Caller, key: str, note: str | None, seen: int | None = None) -> Editor:
    return Editor(caller.project.dataset(key), caller.actor, note, caller.folder, seen)
