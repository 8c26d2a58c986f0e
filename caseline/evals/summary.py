"""Works out the totals of runs, their breakdowns, and the differences between two."""

from collections import defaultdict
from collections.abc import Sequence
from statistics import fmean

import msgspec
import polars as pl

from caseline.core.base import cells, words
from caseline.core.base.access import Actor
from caseline.core.base.errors import ConflictError, SettingsError
from caseline.datasets import slices
from caseline.datasets.context import DatasetContext
from caseline.evals import agreement, changes, scores
from caseline.evals.audits import figures as audit_figures
from caseline.evals.audits.audit import Audit
from caseline.evals.reports import ClassRate, RunDiff, RunScores, RunSummary, RunTotals, SliceRate
from caseline.evals.runs import EvalRun
from caseline.evals.trials import TrialLog
from caseline.store.ledger import RunRecord

_MOST_SLICES = 200
_USUAL_K = (1, 2, 3, 5, 10, 20, 50, 100)
_COUNTS = {"passed": pl.col("passed").sum(), "failed": (~pl.col("passed")).sum()}
_MEAN = (pl.col("passes") / pl.col("trials")).mean().alias("mean")


def totals(dataset: DatasetContext, runs: Sequence[RunRecord], actor: Actor | None = None) -> list[RunTotals]:
    """Each run's record and pass rate, which anyone may see."""
    return totals_in(TrialLog(dataset.folder), runs, actor)


def totals_in(log: TrialLog, runs: Sequence[RunRecord], actor: Actor | None) -> list[RunTotals]:
    verdicts = log.verdicts().filter(pl.col("run").is_in([run.id for run in runs]))
    counts = verdicts.group_by("run").agg(_MEAN, pl.col("trials").sum(), **_COUNTS).collect()
    by_run = {run: figures for run, *figures in counts.rows()}
    providers = _providers(log, [run.id for run in runs if run.provider is None])
    totals = []
    for run in runs:
        mean, trials, passed, failed = by_run.get(run.id, (None, 0, 0, 0))
        facts = run.describe(actor) | vars(scores.pass_rate(run.cases, passed, failed))
        facts["provider"] = run.provider or providers.get(run.id)
        totals.append(RunTotals(**facts, trials=trials, mean_pass_rate=mean))
    return totals


def _providers(log: TrialLog, run_ids: list[str]) -> dict[str, str]:
    """The provider of each run whose trials name just one. A run from Python names none of its own."""
    if not run_ids:
        return {}
    named = log.scan().filter(pl.col("run").is_in(run_ids)).select("run", "provider").drop_nulls().unique()
    return dict(named.collect().filter(pl.col("run").is_unique()).rows())


def describe(run: EvalRun, by: str | None = None) -> RunSummary:
    """`RunScores`, if the actor may see more than the totals."""
    [bare] = totals(run.dataset, [run.record], run.actor)
    total = RunSummary(**vars(bare), judged=audit_figures.is_judged(run), audit=audit_figures.of(Audit(run)))
    if not run.may_see_results and by is None:
        return total
    results = run.snapshot.fetch(run.results(), ["failure_class", "expected", "metadata"])
    classes = results.group_by("failure_class").agg(pl.len(), **_COUNTS).sort("failure_class", nulls_last=True)
    trials = run.trials().select("case_id", "score", "scores", "latency_ms", "cost").collect()
    figures = trials.select(pl.col("latency_ms").median(), pl.when(pl.col("cost").count() > 0).then(pl.sum("cost")))
    return RunScores(
        **vars(total),
        by_failure_class=[
            ClassRate(**vars(scores.pass_rate(*counts)), failure_class=name) for name, *counts in classes.rows()
        ],
        classification=agreement.classification(run, results),
        pass_at_k=_pass_at_k(TrialLog(run.dataset.folder).verdicts().filter(run=run.record.id).collect()),
        erased=run.record.cases - results.height,
        picked=cells.member(results["metadata"], "stands_for").count(),
        flaky=results.filter(~pl.col("passed"), pl.col("passes") > 0)["id"].to_list(),
        mean_score=trials.group_by("case_id").agg(pl.mean("score")).select(pl.mean("score")).item(),
        by_metric=metric_means(trials["scores"]),
        median_latency_ms=figures["latency_ms"].item(),
        cost=figures["cost"].item(),
        by=by,
        slices=[] if by is None else _slice_rates(run, results, by),
    )


def diff(before: EvalRun, after: EvalRun) -> RunDiff:
    require_one_dataset(before, after)
    old, new = (run.results().select("id", "passed").drop_nulls("passed") for run in (before, after))
    both = old.join(new, on="id", suffix="_now").sort("id")
    changed = both.filter(pl.col("passed") != pl.col("passed_now"))
    return RunDiff(
        fixed=changed.filter("passed_now")["id"].to_list(),
        regressed=changed.filter("passed")["id"].to_list(),
        edited=changed.filter(pl.col("id").is_in(changes.changed_ids(before, after).implode()))["id"].to_list(),
        unchanged=both.height - changed.height,
        only_before=old.height - both.height,
        only_after=new.height - both.height,
    )


def require_one_dataset(before: EvalRun, after: EvalRun) -> None:
    if before.dataset.key != after.dataset.key:
        raise ConflictError(f"The runs are of `{before.dataset.key}` and `{after.dataset.key}`. Choose two of one.")


def breakdown(run: EvalRun, cases: pl.DataFrame, by: str) -> dict[str, pl.DataFrame]:
    """Some of a run's cases, in the slices that have any."""
    groups = slices.breakdown(run.snapshot, cases, by)
    if len(groups) > _MOST_SLICES:
        raise SettingsError(
            f"`{words.shorten(by, 64)}` makes {len(groups):,} slices, and a breakdown takes at most {_MOST_SLICES}. "
            "Choose a key with fewer values."
        )
    return {name: cases.filter(pl.col("id").is_in(ids.implode())) for name, ids in groups.items()}


def metric_means(by_trial: pl.Series) -> dict[str, float]:
    """Each metric's mean over the trials that have it."""
    values = defaultdict(list)
    for text in by_trial.drop_nulls():
        for name, score in msgspec.json.decode(text).items():
            values[name].append(score)
    return {name: fmean(values[name]) for name in sorted(values)}


def _pass_at_k(results: pl.DataFrame) -> dict[str, float]:
    """Up to the fewest trials that a case has, so that each figure is of the same cases."""
    counts = results.select("trials", "passes").drop_nulls().rows()
    fewest = min((trials for trials, _ in counts), default=0)
    return {str(k): scores.pass_at_k(counts, k) for k in sorted({*_USUAL_K, fewest}) if 0 < k <= fewest}


def _slice_rates(run: EvalRun, results: pl.DataFrame, by: str) -> list[SliceRate]:
    parts, rates = breakdown(run, results, by), []
    for name, cases in parts.items():
        mean, passed, failed = cases.select(_MEAN, **_COUNTS).row(0)
        rate = scores.pass_rate(cases.height, passed, failed, among=len(parts))
        rates.append(SliceRate(**vars(rate), name=name, mean_pass_rate=mean))
    return rates
