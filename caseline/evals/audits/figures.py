"""What an audit says of its run and of the judge."""

import polars as pl

from caseline.core.model import grader_columns
from caseline.core.model.checks.verdicts import JUDGES
from caseline.evals import scores
from caseline.evals.audits.audit import Audit
from caseline.evals.reports import AuditScores, Disagreement
from caseline.evals.runs import EvalRun

FEWEST_FOR_A_KEY = 30
"""The figures of a smaller sample of the holdout would come close to telling single verdicts."""


def is_judged(run: EvalRun) -> bool:
    """Whether a model gave some of the verdicts: the run names one, or a case has a grader that needs one."""
    if run.record.judges or JUDGES.keys() & set(run.record.policy.grade):
        return True
    snapshot = run.snapshot
    cases = snapshot.fetch(run.index, ["expected", "grading", *(["input"] if snapshot.shape.choices else [])])
    graders = grader_columns.listed(cases, snapshot.shape, snapshot.policy).explode()
    kinds = grader_columns.type_of(pl.lit(graders)).str.strip_prefix("not-")
    return bool(pl.select(kinds.is_in(list(JUDGES)).any()).item())


def of(audit: Audit) -> AuditScores | None:
    """None if the run has no audit."""
    if audit.events.is_empty() or audit.sample.is_empty():
        return None
    verdicts, may_see_cases = audit.verdicts, audit.run.may_see_results
    if not audit.is_complete or not (may_see_cases or verdicts.height >= FEWEST_FOR_A_KEY):
        return AuditScores(cases=verdicts.height, sample=len(audit.sample), complete=audit.is_complete)

    from caseline.evals.audits import inference  # NumPy is slow to import.

    counts = inference.Counts(
        cases=audit.judged.height,
        judge_passed=int(audit.judged["judge_passed"].sum()),
        true_positives=verdicts.filter(passed=True, judge_passed=True).height,
        false_positives=verdicts.filter(passed=False, judge_passed=True).height,
        false_negatives=verdicts.filter(passed=True, judge_passed=False).height,
        true_negatives=verdicts.filter(passed=False, judge_passed=False).height,
    )
    low, high = inference.interval(counts)
    of_right = scores.pass_rate(verdicts.height, counts.true_positives, counts.false_negatives)
    of_wrong = scores.pass_rate(verdicts.height, counts.true_negatives, counts.false_positives)
    return AuditScores(
        cases=verdicts.height,
        sample=verdicts.height,
        complete=True,
        pass_rate=float(inference.estimate(counts)),
        low=float(low),
        high=float(high),
        true_positive_rate=of_right.pass_rate,
        true_positive_interval=of_right.interval,
        true_negative_rate=of_wrong.pass_rate,
        true_negative_interval=of_wrong.interval,
        verdicts_to_halve=inference.verdicts_to_halve(counts),
        disagreements=disagreements(audit) if may_see_cases else [],
    )


def disagreements(audit: Audit) -> list[Disagreement]:
    """First the outputs that the judge passed and the reviewers failed."""
    differing = audit.verdicts.filter(pl.col("passed") != pl.col("judge_passed")).sort("passed", "id")
    comments = dict(audit.rounds.votes.drop_nulls("comment").group_by("id").agg("comment").rows())
    return [Disagreement(**case, comments=comments.get(case["id"], [])) for case in differing.to_dicts()]
