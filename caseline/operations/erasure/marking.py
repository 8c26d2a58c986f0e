"""Commits the `erase` rows. From then on no read gives the cases, and no load takes them."""

from collections.abc import Collection, Iterable, Mapping

import polars as pl

from caseline.core.base import cells
from caseline.core.base.errors import CaselineError
from caseline.core.settings.split import NEAR_DUPLICATES, SESSION, SplitSettings
from caseline.datasets import likeness, tags
from caseline.datasets.context import DatasetContext
from caseline.datasets.erased import Remains, sketches_of
from caseline.datasets.snapshot import Snapshot
from caseline.datasets.splits import grouping
from caseline.store import images
from caseline.store.history import ERASE, Batch, History, as_changes, no_changes


def mark(
    dataset: DatasetContext, ids: Collection[str], author: str, note: str | None, twins: Mapping[str, str] | None = None
) -> None:
    """An erasure makes no version. A case that is erased already gets no second row.

    `twins` has the twin keys of cases that the log may lack.
    """

    def decide(history: History) -> tuple[Batch, None]:
        new = sorted(set(ids) - set(history.erasures["id"]))
        if not new:
            return Batch(no_changes(), history.state), None
        last = history.latest(["holdout", "twin", "added"], ids=new).drop("seq")
        rows = pl.DataFrame({"id": new}).join(last, on="id", how="left", maintain_order="left")
        rows = rows.with_columns(
            pl.col("holdout").fill_null(False),  # A trace that was still in the inbox has no side.
            twin=pl.coalesce("twin", pl.col("id").replace_strict(twins or {}, default=None, return_dtype=pl.String)),
            remains=pl.Series(map(cells.dumps, _remains(Snapshot(dataset, history=history), new))),
            version=history.version,
            removed=True,
            erased=True,
        )
        return Batch(as_changes(rows, ERASE), history.state), None

    dataset.log.commit(decide, author, note)


def _remains(snapshot: Snapshot, ids: list[str]) -> Iterable[Remains]:
    logged = snapshot.history.without_erasures().rows.filter(pl.col("id").is_not_null())
    rows = logged.select("seq", "id", "twin", goes=pl.col("id").is_in(ids)).collect()
    rows = rows.filter(~pl.col("id").is_in(snapshot.erased.ids.implode()))
    splits = [snapshot.settings.split]
    splits += [SplitSettings(**tag.split) for tag in tags.every(snapshot.dataset) if tag.sets is None]
    columns = {name for split in splits for name in (split.stratify, *split.group_by) if name}
    if snapshot.settings.keeps_sessions:
        columns.add(SESSION)

    searches = likeness.searches(snapshot.settings, sorted({NEAR_DUPLICATES, *columns}))
    columns -= {NEAR_DUPLICATES, *searches}
    peers: dict[int, dict[str, int]] = {seq: {} for seq in rows.filter("goes")["seq"]} if columns else {}
    for name in sorted(columns):
        for seq, peer in _peers(rows, grouping.column(snapshot, rows, name, None)).rows():
            peers[seq][name] = peer
    near: dict[str, list[str]] = {}
    for kind in searches:
        for twin, others in _alike(snapshot, kind, ids).items():
            near.setdefault(twin, []).extend(others)

    going = snapshot.fetch(rows.filter("goes"), ["input", "base"]).partition_by("id", as_dict=True)
    sketches = sketches_of(snapshot.history, ids)
    for case_id in ids:
        own = going.get((case_id,))
        if own is None:
            yield Remains()
            continue
        yield Remains(
            peers={seq: peers[seq] for seq in own["seq"] if seq in peers},
            near={twin: near[twin] for twin in own["twin"] if twin in near},
            images=tuple(sorted(images.mentioned(pl.concat([own["input"], own["base"]])))),
            sketch=sketches.get(case_id, ()),
        )


def _peers(rows: pl.DataFrame, values: pl.Series) -> pl.DataFrame:
    """For each row that goes and has a value, the first row with that value. One that stays comes first."""
    rows = rows.with_columns(value=values).drop_nulls("value").sort("goes", "seq")
    return rows.with_columns(peer=pl.col("seq").first().over("value")).filter("goes").select("seq", "peer")


def _alike(snapshot: Snapshot, kind: str, ids: list[str]) -> dict[str, list[str]]:
    """The twin keys of the near-duplicates or the paraphrases that the cases have in dev."""
    dev = snapshot.index.filter(~pl.col("holdout"))
    going = dev.filter(pl.col("id").is_in(ids))
    if going.is_empty():
        return {}
    try:
        matches = snapshot.alike(kind, dev)
    except CaselineError:  # A model that cannot be had must not hold up an erasure.
        return {}
    links = (
        matches.nodes.join(going, on="twin", how="semi")
        .join(matches.links, left_on="node", right_on="a")
        .join(matches.nodes, left_on="b", right_on="node")
    )
    return dict(links.group_by("twin").agg(pl.col("twin_right").unique().sort()).rows())
