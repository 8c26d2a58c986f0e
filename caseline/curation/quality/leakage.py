"""Checks that no case which judges a model has a match among those that tune it."""

from dataclasses import replace

import polars as pl

from caseline.core.base import words
from caseline.core.base.errors import CaselineError
from caseline.core.settings.split import NEAR_DUPLICATES, PARAPHRASES, columns_among
from caseline.curation.quality.subject import Finding, Subject
from caseline.datasets import likeness
from caseline.datasets.side_groups import group_values
from caseline.datasets.snapshot import Snapshot
from caseline.datasets.splits.split import split
from caseline.datasets.visibility import OPEN


def twin_leakage(subject: Subject) -> Finding:
    cases = subject.twins.select("id", "twin", "place", node="twin").drop_nulls().filter(pl.col("twin").is_duplicated())
    links = cases.select(a=pl.col("node").unique()).with_columns(b="a", similarity=1.0)
    cause = "They are pinned apart, or one had its set before a pin or an edit gave it a twin."
    return _leaks(subject, cases, links, "a twin", cause)


def near_duplicate_leakage(subject: Subject) -> Finding:
    return _alike(subject, NEAR_DUPLICATES, "a near-duplicate")


def paraphrase_leakage(subject: Subject) -> Finding:
    return _alike(subject, PARAPHRASES, "a paraphrase")


def _alike(subject: Subject, kind: str, match: str) -> Finding:
    snapshot = subject.snapshot
    matches = snapshot.inputs.matches if kind == NEAR_DUPLICATES else snapshot.alike(kind, snapshot.index)
    links = matches.links
    nodes = matches.nodes
    if matches.families is not None:  # A case's closest match in its family is one with the same words.
        same = matches.families.select("twin", node=-1 - pl.col("same"))
        nodes = pl.concat([nodes, same])
        links = pl.concat([links, same.select(a="node", b="node", similarity=1.0).unique()])
    # Most inputs match no other, and need not be sorted.
    matched = pl.concat([matches.pairs["a"], matches.pairs["b"].alias("a")]).implode()
    repeated = subject.twins["twin"].implode()
    nodes = nodes.filter(
        pl.col("node").is_duplicated() | pl.col("node").is_in(matched) | pl.col("twin").is_in(repeated)
    )
    cases = _placed(subject).join(nodes, on="twin")
    remedy = ""
    if snapshot.pins or snapshot.index["pin"].count():
        remedy = "Pinned rows stay where they are."
    elif kind == NEAR_DUPLICATES and _has_oversized_cluster(subject):
        remedy = "Their clusters are too large for any set."
    elif kind not in snapshot.settings.split.group_by:
        remedy = f"`group_by: {kind}` keeps each cluster in one set."
    finding = _leaks(subject, cases, links, match, remedy)
    message, facts = finding.message, finding.facts | {"complete": matches.complete}
    if facts["holdout"]:
        message += " So the holdout's score is optimistic."
        if kind == PARAPHRASES and kind not in snapshot.settings.holdout_by:
            message += f" `holdout_by: {kind}` prevents that for new cases."
    if not matches.complete:
        message += f" {likeness.incomplete(kind)}"
    return replace(finding, passed=finding.passed and matches.complete, message=message, facts=facts)


def _has_oversized_cluster(subject: Subject) -> bool:
    dev = _placed(subject).filter(pl.col("place") != "holdout")
    largest_set = max(dev["place"].value_counts()["count"], default=0)
    return bool(subject.snapshot.inputs.copies.without_clusters_over(largest_set, dev["twin"]).chained)


def group_leakage(subject: Subject) -> Finding:
    """A group can straddle the sides if it is older than `holdout_by`, or through an edit or a pin."""
    snapshot = subject.snapshot
    cases = snapshot.fetch(subject.cases, ["input", "metadata", "failure_class"])
    names = columns_among(snapshot.settings.holdout_by)
    values = {name: group_values(cases, name, snapshot.shape) for name in names}
    empty = [f"`{name}`" for name in names if not values[name].count()]
    if empty:
        return Finding(
            False, 0, f"No case has a value for {words.listing(empty)}, so `holdout_by` groups nothing by it."
        )
    in_dev = [found.is_in(found.filter(~cases["holdout"]).drop_nulls().implode()) for found in values.values()]
    number = cases.filter("holdout", pl.any_horizontal(in_dev)).height
    columns = " or ".join(f"`{name}`" for name in names)
    if not number:
        return Finding(True, 0, f"No holdout case shares its {columns} with dev.")
    message = (
        f"{words.count(number, 'holdout case shares its', 'holdout cases share their')} {columns} with dev. "
        "No stored case changes side, so remove the group's cases from one of the sides."
    )
    return Finding(False, number, message, hidden=number)


def held_out(subject: Subject) -> Finding:
    """Compares with each test set's test cases and holdout."""
    dataset = subject.snapshot.dataset
    judging = []
    for key in dataset.settings.test_sets:
        try:
            other = Snapshot(dataset.project.dataset(key))
            tested = other.index.filter(pl.col("holdout") | pl.col("id").is_in(split(other).ids("test").implode()))
        except CaselineError as error:
            return Finding(False, 0, f"The test set `{key}` cannot be compared. {error}")
        judging.append(tested.select("twin", test_set=pl.lit(key), hidden="holdout"))
    shared = subject.cases.join(pl.concat(judging), on="twin").sort("id")
    if shared.is_empty():
        return Finding(True, 0, f"No case is shared with {words.listing(dataset.settings.test_sets)}.")
    number = shared["id"].n_unique()
    shown = shared.filter(OPEN, ~pl.col("hidden")).select("test_set", case="id").unique(maintain_order=True)
    named = shown["case"].unique(maintain_order=True)
    such_as = f", such as {words.listing(named.head(5))}" if len(named) else ""
    message = (
        f"{words.count(number, 'case is', 'cases are')} also in the evaluation part of "
        f"{words.listing(shared['test_set'].unique().sort())}{such_as}. Remove them from this training set."
    )
    return Finding(False, number, message, hidden=number - len(named)).listing(shown, subject.most)


def _placed(subject: Subject) -> pl.DataFrame:
    return subject.cases.select("id", "twin", "place").drop_nulls()


def _leaks(subject: Subject, cases: pl.DataFrame, links: pl.DataFrame, match: str, remedy: str) -> Finding:
    """The cases that have a match in an earlier place, each with its closest."""
    earliest = cases.sort("place", "id").unique("node", keep="first").select(b="node", match="id", match_place="place")
    closest = links.join(earliest, on="b").sort("similarity", "match", descending=[True, False])
    closest = closest.unique(["a", "match_place"], keep="first")
    leaks = cases.join(closest, left_on="node", right_on="a").filter(pl.col("match_place") < pl.col("place"))
    leaks = leaks.sort("similarity", "id", "match", descending=[True, False, False])
    leaks = leaks.unique("id", keep="first", maintain_order=True)
    counts = {name: leaks.filter(place=name).height for name in ("val", "test", "holdout")}
    if leaks.is_empty():
        return Finding(True, 0, f"No val, test or holdout case has {match} on its tuning side.", facts=counts)
    # A dev case that matches a holdout case would give it away, so neither is shown.
    showable = leaks.filter(pl.col("place") != "holdout")
    shown = showable[: subject.most]
    inputs = subject.inputs(pl.concat([shown["id"], shown["match"]]))
    examples = [
        {
            "case": leak["id"],
            "set": leak["place"],
            "input": inputs.get(leak["id"], ""),
            "match": leak["match"],
            "match_set": leak["match_place"],
            "match_input": inputs.get(leak["match"], ""),
            "similarity": round(leak["similarity"], 3),
        }
        for leak in shown.to_dicts()
    ]
    where = ", ".join(f"{number:,} in {name}" for name, number in counts.items() if number)
    counted = words.count(leaks.height, "case has", "cases have")
    message = f"{counted} {match} on the tuning side ({where}). {remedy if shown.height else ''}"
    left_out = showable.height - shown.height
    return Finding(False, leaks.height, message.strip(), examples, counts, left_out, hidden=counts["holdout"])
