"""Which cases must share a set, and which stratum each belongs to."""

from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

import polars as pl

from caseline.base import cells, words
from caseline.base.errors import SettingsError
from caseline.dataset import likeness
from caseline.dataset.snapshot import Snapshot
from caseline.settings.dataset import NEEDS_MODEL
from caseline.settings.split import NEAR_DUPLICATES, PARAPHRASES

if TYPE_CHECKING:
    from caseline.model.near import Matches


def column(snapshot: Snapshot, cases: pl.DataFrame, name: str, setting: str | None) -> pl.Series:
    """The cases' values of `label`, `failure_class`, an input or an item of metadata. An empty one is null.

    With a `setting` to blame, a column that none of them has is an error.
    """
    values = _stored(snapshot, cases, name, setting)
    erased = snapshot.erased
    places = cases["seq"].is_in(list(erased.remains.peers)).arg_true()
    if places.is_empty():
        return values
    # An erased row has the value of its peer or, if that is erased too, one that only its peers share.
    peers = pl.DataFrame({"seq": [erased.peer(seq, name) for seq in cases["seq"][places]]}, {"seq": pl.Int64})
    known = peers.drop_nulls().unique()
    known = known.with_columns(value=_stored(snapshot, known, name, None))
    known = known.with_columns(pl.col("value").fill_null(pl.format("erased {}", "seq")))
    return values.scatter(places, peers.join(known, on="seq", how="left", maintain_order="left")["value"])


def _stored(snapshot: Snapshot, cases: pl.DataFrame, name: str, setting: str | None) -> pl.Series:
    shape = snapshot.shape
    if name in ("label", shape.output):
        return snapshot.fetch(cases, ["expected"])["expected"].alias("value")
    if name == "failure_class":
        return snapshot.fetch(cases, [name])[name].alias("value")
    part = "input" if name in shape.inputs else "metadata"
    objects = snapshot.fetch(cases, [part])[part]
    values = cells.member(objects, name)
    if setting and objects.count() and not values.count() and not _was_erased(snapshot, name):
        if (setting, name) == ("group_by", PARAPHRASES):
            raise SettingsError(f"`group_by: paraphrases` {NEEDS_MODEL}")
        known = ["label", "failure_class", *shape.inputs, *cells.split(objects.drop_nulls()[0])]
        raise SettingsError(
            f"`{setting}: {name}` names no column of `{snapshot.dataset.key}`. It has {words.listing(known)}."
        )
    return values.to_frame("value").select(cells.as_string(pl.first().replace(['""', "null"], None))).to_series()


def _was_erased(snapshot: Snapshot, name: str) -> bool:
    """Whether an erased case had the column."""
    return any(name in peers for peers in snapshot.erased.remains.peers.values())


def groups(snapshot: Snapshot, cases: pl.DataFrame, most: int, notices: list[str]) -> pl.Series:
    """Twins always share a group. `most` is the size of the largest set."""
    settings = snapshot.settings
    names = settings.group_columns
    if not settings.split.group_by:
        return cases["twin"]
    keys = [cases["twin"], *(column(snapshot, cases, name, "group_by") for name in names)]
    held = snapshot.index.filter("holdout")
    for name, values in zip(names, keys[1:], strict=True):
        crossing = column(snapshot, held, name, None).is_in(values.drop_nulls().implode()).sum() if held.height else 0
        if crossing and name not in settings.holdout_by:  # Then the check `group_leakage` tells of it.
            notices.append(
                f"{words.count(int(crossing), 'holdout case shares its', 'holdout cases share their')} `{name}` "
                "with dev. `group_by` acts on the sets. `holdout_by` keeps the groups of new cases on one side."
            )
    for kind in likeness.searches(settings, settings.split.group_by):
        keys.append(_alike(kind, snapshot, snapshot.index.filter(~pl.col("holdout")), cases, most, notices))
    found = likeness.linked(keys)
    sizes = found.value_counts()["count"]
    large = sizes.filter(sizes > most)
    if len(large):
        notices.append(
            f"A group of {large[0]:,} cases is larger than any set should be. It stays together, so the sizes are off."
        )
    return found


def clusters(snapshot: Snapshot, cases: pl.DataFrame, group_by: Sequence[str], notices: list[str]) -> pl.Series:
    """The groups among any cases, of either side, for a test that must not take their results as independent."""
    searches = likeness.searches(snapshot.settings, group_by)
    names = [name for name in group_by if name not in (NEAR_DUPLICATES, *searches)]
    keys = [cases["twin"], *(column(snapshot, cases, name, None) for name in names)]
    if not all(key.count() for key in keys):
        notices.append("These cases lack a column that `group_by` names, so it groups none of them.")
    for kind in searches:
        searched = snapshot.index.filter(~pl.col("holdout") | pl.col("id").is_in(cases["id"].implode()))
        chained: list[str] = []
        most = max(2, cases.height // 2)
        keys.append(_alike(kind, snapshot, searched, cases, most, chained))
        if chained:
            notices.append(
                f"There are too many {likeness.NOUNS[kind]} to group them all, so some count as independent."
            )
    return likeness.linked(keys)


def _alike(
    kind: str, snapshot: Snapshot, searched: pl.DataFrame, cases: pl.DataFrame, most: int, notices: list[str]
) -> pl.Series:
    matches = snapshot.alike(kind, searched)
    if not matches.complete:
        notices.append(likeness.incomplete(kind))
    if snapshot.erased:
        matches = _with_erased(matches, cases["twin"], snapshot.erased.remains.near)
    nodes = cases.select("twin").join(matches.nodes, on="twin", maintain_order="left")["node"]
    pairs = matches.pairs.filter(pl.col("a").is_in(nodes.implode()), pl.col("b").is_in(nodes.implode()))
    clusters = likeness.components(matches.nodes.height, [pairs])[nodes].to_frame("cluster")
    too_large = pl.len().over("cluster") > most
    chained = clusters.filter(too_large).height
    if chained and kind == PARAPHRASES:
        notices.append(
            f"{chained:,} of {cases.height:,} cases form chains of paraphrases that are too large for any set. They "
            "are split like other cases, so paraphrases cross sets. Raise `paraphrases` to a similarity such as 0.98."
        )
    elif chained:
        notices.append(
            f"{chained:,} of {cases.height:,} cases form clusters of near-duplicates that are too large for any set, "
            "as when inputs are made of a few words. They are split like other cases, so near-duplicates cross sets. "
            "If similar words do not mean similar cases here, set `near_duplicates: false`."
        )
    return clusters.select(pl.when(~too_large).then("cluster")).to_series()


def _with_erased(matches: "Matches", twins: pl.Series, near: dict[str, list[str]]) -> "Matches":
    """Adds the twins that the search could not read, with the matches that they had when they were erased."""
    unread = twins.unique().sort().to_frame("twin").join(matches.nodes, on="twin", how="anti", maintain_order="left")
    numbers = pl.int_range(matches.nodes.height, matches.nodes.height + pl.len())
    nodes = pl.concat([matches.nodes, unread.with_columns(node=numbers)], how="vertical_relaxed")
    links = pl.DataFrame(
        [(twin, other) for twin, others in near.items() for other in others],
        {"twin": pl.String, "other": pl.String},
        orient="row",
    )
    links = links.join(nodes, on="twin").join(nodes, left_on="other", right_on="twin")
    pairs = pl.concat([matches.pairs, links.select(a="node", b="node_right", similarity=1.0)], how="vertical_relaxed")
    return replace(matches, nodes=nodes, pairs=pairs)
