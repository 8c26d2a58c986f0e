"""What a plain table of results leaves open: the verdicts on its outputs, and the split that was run."""

from dataclasses import replace

import polars as pl

from caseline.core.base import words
from caseline.core.base.errors import CaselineError
from caseline.core.base.report import Report
from caseline.core.model.checks.replies import NO_VERDICT
from caseline.core.model.graders import grade
from caseline.datasets import listing
from caseline.datasets.snapshot import Snapshot
from caseline.datasets.splits.split import Split
from caseline.evals.results import Results
from caseline.evals.trial import Trial


def graded(snapshot: Snapshot, results: Results, report: Report) -> Results:
    """The results with a verdict on each output that lacks one, by the graders of the version."""
    waiting = [result.case_id for result in results.ungraded if result.output is not None]
    if not waiting:
        return results
    index = snapshot.index.filter(pl.col("id").is_in(waiting))
    cases = {case.id: case for case in listing.as_cases(listing.for_grading(snapshot, index))}
    trials, ungraded, beyond_graders = list(results.trials), [], 0
    for result in results.ungraded:
        if result.output is None or result.case_id not in cases:
            ungraded.append(result)
            continue
        try:
            passed = grade(cases[result.case_id], result.output).passed
        except CaselineError as error:  # Its message may quote a holdout case.
            beyond_graders += NO_VERDICT not in str(error)
            ungraded.append(result)
        else:
            trials.append(Trial(result.case_id, result.output, passed, result.score, provider=result.provider))
    if beyond_graders:
        report.warnings.append(
            f"{words.count(beyond_graders, 'output')} cannot be graded here, for want of a judge or of an expected "
            "answer. Give the verdict in the column `passed`."
        )
    return replace(results, trials=trials, ungraded=ungraded, policy=snapshot.policy)


def parts(snapshot: Snapshot, made: Split | None, results: Results) -> pl.DataFrame:
    """The `part` of each case. Results that do not lie within one set, or the holdout, make it all one part."""
    index = snapshot.index.select("id", "version", part=pl.when("holdout").then(pl.lit("holdout")))
    if made:
        index = index.join(made.sets, on="id", how="left").with_columns(
            part=pl.coalesce("part", pl.col("set").cast(pl.String))
        )
    named = [*results.case_ids, *(result.case_id for result in results.ungraded)]
    tried = index.filter(pl.col("id").is_in(named))["part"].unique()
    is_within_one = len(tried) == 1 and tried[0] is not None
    return index.select("version", part=pl.col("part") if is_within_one else pl.lit("all"))
