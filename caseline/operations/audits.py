"""Audits of a run's judge. Reviewers give their verdicts through the operations of the queue."""

from dataclasses import dataclass
from typing import Annotated

import msgspec

from caseline.core.base.attachment import Attachment
from caseline.core.base.errors import SettingsError
from caseline.core.base.report import Report
from caseline.evals.audits import figures, sampling
from caseline.evals.audits.audit import Audit
from caseline.evals.reports import AuditScores
from caseline.evals.runs import EvalRun
from caseline.operations.caller import Caller, operation

USUAL_SAMPLE = 100
audits = operation("member", "audit a run", writes=True)


@dataclass(frozen=True)
class Audited:
    """A run's audit after a change to it, and what the change was."""

    run: str
    dataset: str
    audit: AuditScores | None
    report: Report


@audits
def draw(
    caller: Caller,
    run_id: str,
    sample: Annotated[int, msgspec.Meta(ge=1)] = USUAL_SAMPLE,
    seed: int | None = None,
    *,
    holdout: bool = False,
) -> Audited:
    """Draw a random sample of a run's cases into the queue, where reviewers pass or fail their outputs.

    A larger `sample` adds to the one that is there.
    """
    if not isinstance(sample, int) or sample < 1:
        raise SettingsError("`sample` is a whole number from 1 up.")
    run = EvalRun(caller.project, run_id, caller.actor)
    return _audited(run, sampling.draw(Audit(run), sample, seed, holdout=holdout))


@audits
def import_verdicts(caller: Caller, run_id: str, file: Attachment) -> Audited:
    """Audit a run by a table of `case_id` and `passed`, which must be a random sample of its cases."""
    run = EvalRun(caller.project, run_id, caller.actor)
    return _audited(run, sampling.take_verdicts(Audit(run), file))


@audits
def withdraw(caller: Caller, run_id: str) -> None:
    """Give up a run's audit. Its cases leave the queue, and its verdicts no longer count."""
    sampling.withdraw(Audit(EvalRun(caller.project, run_id, caller.actor)))


def _audited(run: EvalRun, report: Report) -> Audited:
    return Audited(run.record.id, run.dataset.key, figures.of(Audit(run)), report)
