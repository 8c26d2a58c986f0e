"""Which cases must share a set, and which stratum each belongs to."""

from collections.abc import Sequence

import polars as pl

from caseline.core.base import cells, words
from caseline.core.base.errors import SettingsError
from caseline.core.settings.dataset import NEEDS_MODEL
from caseline.core.settings.split import NEAR_DUPLICATES, PARAPHRASES, SESSION
from caseline.datasets import likeness
from caseline.datasets.copies import Copies
from caseline.datasets.snapshot import Snapshot

_LONGEST_CONVERSATION = 50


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


def strata(snapshot: Snapshot, cases: pl.DataFrame) -> pl.Series | pl.Expr:
    name = snapshot.settings.split.stratify
    return column(snapshot, cases, name, "stratify") if name else pl.lit(0)


def groups(
    snapshot: Snapshot,
    cases: pl.DataFrame,
    searches: Sequence[Copies],
    most: int,
    notices: list[str],
    *,
    sessions: bool = False,
) -> pl.Series:
    """Twins, copies and the cases with one value in a column of `group_by` share a group. `most` is the largest set."""
    settings = snapshot.settings
    keys = [cases["twin"], *(copies.clusters(cases["twin"]) for copies in searches)]
    for name in settings.group_columns:
        values, held = column(snapshot, cases, name, "group_by"), snapshot.index.filter("holdout")
        keys.append(values)
        crossing = column(snapshot, held, name, None).is_in(values.drop_nulls().implode()).sum() if held.height else 0
        if crossing and name not in settings.holdout_by:  # Then the check `group_leakage` tells of it.
            notices.append(
                f"{words.count(int(crossing), 'holdout case shares its', 'holdout cases share their')} `{name}` "
                "with dev. `group_by` acts on the sets. `holdout_by` keeps the groups of new cases on one side."
            )
    linked = _with_sessions(snapshot, cases, keys, most, notices) if sessions else likeness.linked(keys)
    if settings.split.group_by:
        sizes = linked.value_counts()["count"]
        if len(large := sizes.filter(sizes > most)):
            notices.append(
                f"A group of {large[0]:,} cases is larger than any set should be. "
                "It stays together, so the sizes are off."
            )
    return linked


def _with_sessions(
    snapshot: Snapshot, cases: pl.DataFrame, keys: list[pl.Series], most: int, notices: list[str]
) -> pl.Series:
    """The groups, joined by sessions. One that is too large for any set is no conversation, and joins nothing."""
    sessions = pl.DataFrame({"session": column(snapshot, cases, SESSION, None)})
    fits = pl.len().over("session") <= max(most, _LONGEST_CONVERSATION)
    linked = likeness.linked([*keys, sessions.select(pl.when(fits).then("session")).to_series()])
    if left := sessions.drop_nulls().filter(~fits).height:
        notices.append(f"{left:,} cases are of sessions that are larger than any set. They are split like other cases.")
    largest = linked.value_counts()["count"].sort().last()
    if sessions["session"].count() and isinstance(largest, int) and largest > max(most, _LONGEST_CONVERSATION):
        notices.append(
            f"Sessions with the same inputs form a group of {largest:,} cases. It stays together, so the sizes are "
            "off. `group_sessions: false` parts it for new cases."
        )
    return linked


def copies_in_sets(snapshot: Snapshot, cases: pl.DataFrame, most: int, notices: list[str]) -> list[Copies]:
    """The copies that share a set: near-duplicates always, and paraphrases if `group_by` names them."""
    inputs = snapshot.inputs
    if snapshot.settings.similarity and not inputs.matches.complete:
        notices.append(likeness.incomplete(NEAR_DUPLICATES))
    near = inputs.copies.without_clusters_over(most, cases["twin"])
    _mention_chains(NEAR_DUPLICATES, near, notices)
    named = [name for name in snapshot.settings.split.group_by if name == PARAPHRASES]
    return [near, *searched_copies(snapshot, named, snapshot.index.filter(~pl.col("holdout")), cases, most, notices)]


def searched_copies(
    snapshot: Snapshot, names: Sequence[str], searched: pl.DataFrame, cases: pl.DataFrame, most: int, notices: list[str]
) -> list[Copies]:
    """What each named search finds among the `searched`, but for clusters with more than `most` of the cases."""
    searches = []
    for kind in likeness.searches(snapshot.settings, names):
        matches = snapshot.alike(kind, searched)
        if not matches.complete:
            notices.append(likeness.incomplete(kind))
        copies = Copies.of(matches).joined(snapshot.erased.links).without_clusters_over(most, cases["twin"])
        _mention_chains(kind, copies, notices)
        searches.append(copies)
    return searches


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
        [copies] = searched_copies(snapshot, [kind], searched, cases, max(2, cases.height // 2), chained)
        keys.append(copies.clusters(cases["twin"]))
        if chained:
            notices.append(
                f"There are too many {likeness.NOUNS[kind]} to group them all, so some count as independent."
            )
    return likeness.linked(keys)


def _mention_chains(kind: str, copies: Copies, notices: list[str]) -> None:
    if copies.chained and kind == PARAPHRASES:
        notices.append(
            f"{copies.chained:,} cases form chains of paraphrases that are too large for any set. They "
            "are split like other cases, so paraphrases cross sets. Raise `paraphrases` to a similarity such as 0.98."
        )
    elif copies.chained:
        notices.append(
            f"{copies.chained:,} cases form clusters of near-duplicates that are too large for any set, "
            "as when inputs are made of a few words. They are split like other cases, so near-duplicates cross sets. "
            "If similar words do not mean similar cases here, set `near_duplicates: false`."
        )
