"""The sets that cases had in the dataset that they came from."""

from collections.abc import Callable
from contextlib import suppress

import polars as pl

from caseline.core.base import cells
from caseline.core.base.errors import CaselineError
from caseline.core.settings.sources import LibrarySource
from caseline.datasets.snapshot import Snapshot
from caseline.datasets.source_names import stable_names
from caseline.datasets.splits import seeds
from caseline.datasets.splits.assign import SET
from caseline.datasets.splits.stable import Assignments
from caseline.store.log import Schema

_SETS: Schema = {"id": pl.String, "set": SET}


def carried(snapshot: Snapshot, cases: pl.DataFrame, sets_of: Callable[[Snapshot], pl.DataFrame]) -> pl.DataFrame:
    """The `id` and `set` of the cases of `dataset:` sources, and of the copies that were made of test cases."""
    project, tables = snapshot.dataset.project, snapshot.dataset.settings.tables
    named = zip(stable_names(tables, snapshot.history.state), tables, strict=True)
    frames = [pl.DataFrame(schema=_SETS)]
    for name, source in named:
        if isinstance(source, LibrarySource) and source.dataset in project.datasets:
            with suppress(CaselineError):  # A source that cannot be split has no sets to pass on.
                theirs = sets_of(Snapshot(project.dataset(source.dataset), source.version))
                frames.append(_taken(_links(snapshot, cases.filter(owner=name)), theirs))
    copied = _links(snapshot, cases.filter(pl.col("owner").is_null()))
    for (key,), links in copied.group_by("dataset"):
        with suppress(CaselineError):  # The dataset may be gone.
            origin = Snapshot(project.dataset(key))
            places = Assignments(origin.dataset.folder).read().of_seed(seeds.choose(origin)).places
            frames.append(_taken(links, places.filter(set="test")))
    return pl.concat(frames)


def _links(snapshot: Snapshot, cases: pl.DataFrame) -> pl.DataFrame:
    """The `dataset` and the `case_id` that each copy names as its source."""
    sources = snapshot.fetch(cases.select("seq"), ["source"])["source"]
    links = cases.select("id", **{name: cells.member(sources, name) for name in ("dataset", "case_id")}).drop_nulls()
    return links.with_columns(cells.decode(pl.col(name)).alias(name) for name in ("dataset", "case_id"))


def _taken(links: pl.DataFrame, sets: pl.DataFrame) -> pl.DataFrame:
    return links.join(sets, left_on="case_id", right_on="id").select("id", pl.col("set").cast(SET))
