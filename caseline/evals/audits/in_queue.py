"""The audits of a dataset as a part of its queue: what they add to its tasks, its figures and its disputes."""

from collections.abc import Sequence
from dataclasses import replace

import msgspec
import polars as pl

from caseline.core.base import cells
from caseline.core.base.access import Actor
from caseline.curation.review import views
from caseline.curation.review.ballots import RIGHT, only_cell
from caseline.curation.review.layout import text
from caseline.curation.review.progress import Progress
from caseline.curation.review.rounds import COMPLETE, IS_DONE, OPEN
from caseline.curation.review.views import Dispute, Task, Vote
from caseline.datasets.context import DatasetContext
from caseline.evals.audits.audit import Audit
from caseline.evals.runs import EvalRun
from caseline.store.audits import WITHDRAW, AuditLog
from caseline.store.ledger import Ledger
from caseline.store.votes import AGREED, DECIDED, DROP, HOLD, QUEUE, REOPEN, SKIP, VOTE, events

PASS, FAIL = "pass", "fail"


def at_hand(dataset: DatasetContext, actor: Actor) -> list[Audit]:
    """The audits that are under way, oldest first, and the one that the actor last worked on.

    An API key gets none of a holdout run, as even its dev cases come with that run's outputs.
    """
    log = AuditLog(dataset.folder)
    if not log.token():
        return []
    table = log.scan()
    rows = table.select("seq", "run", "id", "event", "author").sort("seq").collect()
    rows = rows.filter(pl.col("seq") > pl.when(event=WITHDRAW).then("seq").max().over("run").fill_null(0))
    marks = rows.filter(pl.col("event").is_in([QUEUE, DROP, AGREED, DECIDED, REOPEN]))
    unfinished = marks.unique(["run", "id"], keep="last").filter(pl.col("event").is_in([QUEUE, REOPEN]))
    own = rows.filter(author=actor.name)
    last_answer, last_hold = own.filter(pl.col("event").is_in([VOTE, SKIP])).tail(1), own.filter(event=HOLD).tail(1)
    wanted = {*unfinished["run"], *last_answer["run"], *last_hold["run"]}
    if not wanted:
        return []
    history = dataset.log.read()
    records = {run.id: run for run in Ledger(dataset.project.store).runs(dataset.key) if run.id in wanted}
    runs = [
        EvalRun(dataset.project, records[run_id], actor)
        for run_id in rows["run"].unique(maintain_order=True)
        if run_id in records and records[run_id].agrees_with(history)
    ]
    return [Audit(run, table) for run in runs if run.may_see_results]


def task(audit: Audit, held: pl.DataFrame) -> Task:
    """The case as the run had it, with the run's output as its evidence. Nothing in it comes from the judge."""
    labelling = views.task_of(audit.rounds, held)
    answer = only_cell(audit.run.snapshot.fetch(held.select("seq"), ["expected"])["expected"].item())
    return replace(
        labelling,
        evidence=_as_text(audit.outputs([labelling.id]).get(labelling.id, [])),
        evidence_parts={},
        answer=answer and msgspec.Raw(answer.encode()),
        labels=[PASS, FAIL],
        failure_classes=[],
        needs_answer=True,
        audit=audit.run.record.id,
    )


def _as_text(outputs: Sequence[str]) -> str:
    if len(outputs) > 1:
        return "\n\n".join(f"Output {n} of {len(outputs)}:\n{text(cell)}" for n, cell in enumerate(outputs, 1))
    return "".join(map(text, outputs)) or "(no output)"


def to_decide(audit: Audit) -> pl.DataFrame:
    """The cases whose votes differ, and then those that someone has skipped."""
    cases = audit.rounds.visible(audit.run.actor).join(audit.verdicts, on="id", how="anti", maintain_order="left")
    return pl.concat([cases.filter(state=COMPLETE), cases.filter(pl.col("skips") > 0, state=OPEN)])


def disputes(audit: Audit, cases: pl.DataFrame) -> list[Dispute]:
    disputed, votes = [], views.votes(audit.rounds, audit.run.actor)
    for case in cases.iter_slices(1):
        shown, is_open = task(audit, case), case["state"].item() == OPEN
        own = (vote for vote in votes if vote.case_id == shown.id and vote.counts and (vote.skipped or not is_open))
        dispute = Dispute(
            id=shown.id,
            version=shown.version,
            reason=f"In the audit of run {shown.audit}, {'it was skipped' if is_open else 'the verdicts differ'}.",
            input=shown.input,
            evidence=shown.evidence,
            answer=shown.answer,
            failure_class=None,
            votes=list(map(_as_pass_or_fail, own)),
            audit=shown.audit,
        )
        disputed.append(dispute)
    return disputed


def _as_pass_or_fail(vote: Vote) -> Vote:
    if vote.skipped:
        return vote
    return replace(vote, evidence=None, answer=msgspec.Raw(cells.dumps(PASS if vote.evidence == RIGHT else FAIL)))


def with_audit(progress: Progress, audit: Audit) -> Progress:
    """The queue's counts with those of an audit that is under way. Alpha stays that of the labels."""
    if audit.is_complete:
        return progress
    cases = audit.rounds.cases
    waiting = cases.join(audit.verdicts, on="id", how="anti")
    unvoted, decided = waiting.filter(state=OPEN), cases.filter(state=DECIDED).height
    return replace(
        progress,
        queued=progress.queued + cases.height,
        open=progress.open + unvoted.height,
        to_decide=progress.to_decide + waiting.height - unvoted.height,
        agreed=progress.agreed + audit.verdicts.height - decided,
        decided=progress.decided + decided,
        skipped=progress.skipped + unvoted.filter(pl.col("skips") > 0).height,
        votes=progress.votes + audit.rounds.votes.height,
        votes_missing=progress.votes_missing + sum(progress.reviewers - given for given in unvoted["votes"]),
    )


def unfinished(audit: Audit) -> pl.Series:
    """The ids of the queued cases that the actor may see and that lack their verdict."""
    return audit.rounds.visible(audit.run.actor).filter(~IS_DONE).join(audit.verdicts, on="id", how="anti")["id"]


def remove(audit: Audit, ids: Sequence[str] | None) -> int:
    """Take cases out of the queue. They stay in the sample, which is incomplete until they are queued again."""

    def decide(present: Audit) -> tuple[list[pl.DataFrame], int]:
        cases = unfinished(present).to_frame()
        cases = cases if ids is None else cases.filter(pl.col("id").is_in(ids))
        return [events(DROP, cases, audit.run.actor.name)], cases.height

    return audit.change(decide)
