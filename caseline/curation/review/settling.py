"""Ends rounds: by the agreement of their votes, or by a member's decision.

The votes are stored first, then the case, then the end of the round. So a crash loses no vote, and the next call
finishes the work.
"""

from typing import Any

import polars as pl

from caseline.core.base import words
from caseline.core.base.access import Actor
from caseline.core.base.errors import SettingsError, StaleEditError
from caseline.curation.editor import KEEP, Change, Editor
from caseline.curation.review import outcomes
from caseline.curation.review.ballots import RIGHT, Answers, voted_part
from caseline.curation.review.outcomes import Labelling, Outcome
from caseline.curation.review.queueing import not_queued
from caseline.curation.review.rounds import COMPLETE, IS_DONE, Rounds
from caseline.curation.values import Values, checked_cell
from caseline.datasets.context import DatasetContext
from caseline.datasets.snapshot import Snapshot
from caseline.store.history import MAKES_VERSION
from caseline.store.votes import AGREED, DECIDED, Votes, events

_ENDED = {"id": pl.String, "twin": pl.String, "version": pl.Int64, "before": pl.Int64}


def settle(dataset: DatasetContext) -> list[str]:
    """Give each case whose voters agree its answer, as one version in their names. Returns those cases' ids."""

    def decide(present: pl.LazyFrame) -> tuple[pl.DataFrame | None, list[str]]:
        rounds = Rounds.at_hand(Snapshot(dataset), present)
        by_voters: dict[str, list[Outcome]] = {}
        for outcome in _agreed(rounds):
            by_voters.setdefault(", ".join(outcome.voters), []).append(outcome)
        rows = [events(AGREED, _store(rounds, voters, agreed), voters) for voters, agreed in by_voters.items()]
        return (pl.concat(rows), [case_id for ended in rows for case_id in ended["id"]]) if rows else (None, [])

    return Votes(dataset.folder).change(decide)


def _agreed(rounds: Rounds) -> list[Outcome]:
    """Most rounds that wait for a member have no majority, and are passed over without reading their cases."""
    complete = rounds.cases.filter(~pl.col("was_decided"), state=COMPLETE)
    if complete.is_empty():
        return []
    most = rounds.votes.group_by("id", "answer").len().group_by("id").agg(most=pl.col("len").max())
    likely = complete.join(most, on="id", maintain_order="left")
    likely = likely.filter(pl.col("most") >= (rounds.settings.agree or pl.col("votes")))
    return [outcome for outcome in outcomes.of(rounds, likely) if outcome.agreed] if likely.height else []


def _store(rounds: Rounds, voters: str, agreed: list[Outcome]) -> pl.DataFrame:
    """The rows that end these rounds. A case that someone has changed just now is left for the next call."""
    snapshot = rounds.snapshot
    note = f"By the {'votes' if len(agreed[0].votes) > 1 else 'vote'} of {voters}."
    wanted = {outcome.case["id"]: (outcome.case["version"], outcome.agreed) for outcome in agreed if outcome.agreed}
    _, versions = outcomes.store(Editor(snapshot.dataset, Actor(voters), note), wanted)
    cases = snapshot.fetch(rounds.cases.filter(pl.col("id").is_in(list(versions))), ["note"])
    was_interrupted = pl.col("note").eq_missing(note) & (pl.col("version") > pl.col("base"))
    cases = cases.with_columns(before=pl.when(was_interrupted).then("base").otherwise("version"))
    cases = cases.with_columns(version=pl.col("id").replace_strict(versions, return_dtype=pl.Int64))
    return _with_twins(snapshot.dataset, cases.select(*_ENDED))


def _with_twins(dataset: DatasetContext, ended: pl.DataFrame) -> pl.DataFrame:
    """The rows that end some rounds, each with the twin of its version, which has changed if the case got tools."""
    stored = dataset.log.read().rows.filter(MAKES_VERSION, pl.col("version").is_in(ended["version"].implode()))
    twins = stored.select("version", present="twin").collect()
    return ended.join(twins, on="version", how="left", maintain_order="left").select(
        pl.exclude("twin", "present"),
        twin="present",
        former_twin=pl.when(pl.col("twin") != pl.col("present")).then("twin"),
    )


def decide(
    dataset: DatasetContext,
    actor: Actor,
    case_id: str,
    *,
    answer: Any = KEEP,
    failure_class: str | None = KEEP,
    note: str | None = None,
    if_version: int | None = None,
    new_label: bool = False,
    calls: Any = None,
    passages: Any = None,
) -> Change:
    """End a case's round, whether or not it has its votes. What is not given stays as the case has it."""

    def rows(present: pl.LazyFrame) -> tuple[pl.DataFrame, Change]:
        rounds = Rounds(Snapshot(dataset), present)
        case = rounds.visible(actor).filter(~IS_DONE, id=case_id)
        if case.is_empty():
            raise not_queued(dataset.key, case_id)
        [outcome] = outcomes.of(rounds, case)
        chosen = _chosen(rounds, outcome, answer, failure_class, new_label)
        if changes := Answers(rounds.snapshot).grading(calls, passages):
            chosen = chosen._replace(grading=voted_part(chosen.grading, changes))
        version = outcome.case["version"]
        is_stale = if_version not in (None, version) and not chosen.says_the_same(outcome.present)
        voters = f" after the votes of {words.listing(outcome.voters, 50)}" if outcome.votes else ""
        editor = Editor(dataset, actor, f"Decided{voters}. {note or ''}".strip())
        change, versions = outcomes.store(editor, {} if is_stale else {case_id: (version, chosen)})
        if not versions:
            raise StaleEditError(f"`{case_id}` has changed since you saw it. Look at it again.")
        ended = case.select("id", "twin", version=versions[case_id], comment=pl.lit(note, pl.String))
        return events(DECIDED, _with_twins(dataset, ended), actor.name), change

    return Votes(dataset.folder).change(rows)


def _chosen(rounds: Rounds, outcome: Outcome, answer: Any, failure_class: str | None, new_label: bool) -> Labelling:
    snapshot, chosen = rounds.snapshot, outcome.present
    if failure_class is not KEEP:
        chosen = chosen._replace(failure_class=Values(snapshot.dataset, snapshot.shape).failure_class(failure_class))
    if answer is KEEP:
        return chosen
    content = snapshot.fetch(pl.DataFrame({"seq": [outcome.case["seq"]]}), ["input", "expected"]).row(0, named=True)
    was_voted = checked_cell(answer, snapshot.dataset.project.settings.limits) in (
        vote["answer"] for vote in outcome.votes
    )
    cell = Answers(snapshot).cell(answer, content, new_label=new_label or was_voted)
    if cell is None:
        raise SettingsError("The answer is empty. Give one, or keep the one that the case has.")
    if cell == chosen.answer:
        return chosen
    is_evidence = any(vote["evidence"] == RIGHT and vote["answer"] == cell for vote in outcome.votes)
    return chosen._replace(answer=cell, from_evidence=is_evidence)
