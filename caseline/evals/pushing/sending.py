"""Carries a push out. It can be interrupted anywhere, since the next one starts from what the platform has."""

from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass

import polars as pl

from caseline.core.base.rest import ServiceError
from caseline.datasets import listing
from caseline.datasets.snapshot import Snapshot
from caseline.evals.pushing import changes as comparing
from caseline.evals.pushing.changes import Changes
from caseline.evals.pushing.pulled import Link, Pulled
from caseline.ingest.platforms.base import Platform, owner_of

_REFUSED_CONTENT = (400, 413, 422)


@dataclass(frozen=True)
class Sent:
    """What one push did."""

    added: int
    updated: int
    removed: int
    unchanged: int
    warnings: list[str]


def push(
    platform: Platform, snapshot: Snapshot, index: pl.DataFrame, links: Sequence[Link], pull_again: Callable[[], None]
) -> Sent:
    """Make the platform's dataset hold the indexed cases, each of which has its `part`.

    `pull_again` is called if a linked source's items may have been changed.
    """
    owner, erased = owner_of(snapshot.dataset), set(snapshot.erased.ids)
    present = platform.read()
    is_pulled = (pl.col("owner").is_in([link.name for link in links]) & pl.col("listed")).fill_null(False)
    others = index.filter(~is_pulled)
    cases = listing.self_contained(snapshot, others).with_columns(others["part"])
    changes = comparing.between(platform, present or [], comparing.as_items(cases, owner), owner, erased)
    foreign = [item for item in present or () if item.owner != owner]
    for link in links:
        Pulled(platform, link, foreign).add_changes(changes, snapshot, index.filter(is_pulled, owner=link.name), erased)
    with _explained(platform):
        if present is None and changes.writes:
            platform.create()
        try:
            _carry_out(platform, changes)
        finally:
            if any(write.old and write.old.owner != owner for write in changes.writes):
                pull_again()
    added = sum(write.old is None for write in changes.writes)
    removed = len(changes.leaving) + len(changes.erased)
    return Sent(added, len(changes.writes) - added, removed, changes.unchanged, changes.warnings)


def delete_erased(platform: Platform, owner: str, erased: Collection[str], links: Sequence[Link]) -> int:
    """Delete the items of erased cases and change nothing else, whatever state the dataset's build is in."""
    present = platform.read()
    if present is None:
        return 0
    items = [item for item in present if item.owner == owner and item.case_id in erased]
    listed = {item.case_id for item in items}
    foreign = [item for item in present if item.owner != owner]
    for link in links:
        items += [item for case_id, item in Pulled(platform, link, foreign).by_case.items() if case_id in erased]
    platform.remove(items, for_good=True)
    platform.remove_hidden(owner, sorted(set(erased) - listed))
    return len(items)


def _carry_out(platform: Platform, changes: Changes) -> None:
    """What must not be there goes first. In MLflow it may also be in the way of what comes."""
    platform.remove(changes.erased, for_good=True)
    platform.remove(changes.leaving, for_good=False)
    platform.write(changes.writes)


@contextmanager
def _explained(platform: Platform) -> Iterator[None]:
    """The platform's own reason may quote a case."""
    try:
        yield
    except ServiceError as error:
        if error.status not in _REFUSED_CONTENT:
            raise
        raise ServiceError(
            f"{platform.name} refused some cases for `{platform.settings.dataset}` with the status {error.status}. "
            "They may be too large for it, or not fit a schema that the dataset has there.",
            error.status,
        ) from None
