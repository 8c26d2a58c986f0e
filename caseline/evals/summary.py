"""What is told of runs: their totals, their breakdowns, and the differences between two."""

from collections.abc import Sequence
from typing import Any

import polars as pl

from caseline.base import cells
from caseline.base.access import Actor
from caseline.base.errors import ConflictError
from caseline.dataset.context import DatasetContext
from caseline.evals import scores
from caseline.evals.runs import EvalRun
from caseline.evals.trials import Trials
from caseline.rows import labels
from caseline.store.ledger import RunRecord

_COUNTS = {"passed": pl.col("passed").sum(), "failed": (~pl.col("passed")).sum()}


def totals(dataset: DatasetContext, runs: Sequence[RunRecord], actor: Actor | None = None) -> list[dict[str, Any]]:
    """Each run's record and pass rate, which anyone may see."""
    verdicts = Trials(dataset).verdicts().filter(pl.col("run").is_in([run.id for run in runs]))
    counts = {run: both for run, *both in verdicts.group_by("run").agg(**_COUNTS).collect().rows()}
    return [run.describe(actor) | scores.pass_rate(run.cases, *counts.get(run.id, (0, 0))) for run in runs]


def describe(run: EvalRun) -> dict[str, Any]:
    found = totals(run.dataset, [run.record], run.actor)[0]
    if not run.may_see_results:
        return found
    results = run.snapshot.fetch(run.results(), ["failure_class", "expected"])
    classes = results.group_by("failure_class").agg(pl.len(), **_COUNTS).sort("failure_class", nulls_last=True)
    by_class = [{"failure_class": name, **scores.pass_rate(*counts)} for name, *counts in classes.rows()]
    return found | {"by_failure_class": by_class, "classification": _classification(run, results)}


def diff(before: EvalRun, after: EvalRun) -> dict[str, Any]:
    """The cases with a result in both runs, by how it changed. `edited` are those that differ in content too."""
    if before.dataset.key != after.dataset.key:
        raise ConflictError(f"The runs are of `{before.dataset.key}` and `{after.dataset.key}`. Choose two of one.")
    old, new = (run.results().select("id", "passed", "digest").drop_nulls("passed") for run in (before, after))
    both = old.join(new, on="id", suffix="_now").sort("id")
    changed = both.filter(pl.col("passed") != pl.col("passed_now"))
    return {
        "fixed": changed.filter("passed_now")["id"].to_list(),
        "regressed": changed.filter("passed")["id"].to_list(),
        "edited": changed.filter(pl.col("digest") != pl.col("digest_now"))["id"].to_list(),
        "unchanged": both.height - changed.height,
        "only_before": old.height - both.height,
        "only_after": new.height - both.height,
    }


def _classification(run: EvalRun, results: pl.DataFrame) -> dict[str, Any] | None:
    """The figures of a labelled set, from each case's first trial."""
    settings, output = run.dataset.settings, run.snapshot.shape.output
    results = results.select(case_id="id", truth=cells.decode(pl.lit(cells.member(results["expected"], output))))
    if not (settings.labels or labels.are_classes(results["truth"])):
        return None
    known = {
        *results["truth"].drop_nulls(),
        *(("true", "false") if settings.labels == "boolean" else settings.labels or ()),
    }
    loose = {label.strip().lower(): label for label in sorted(known)}

    def as_label(cell: pl.Expr) -> pl.Expr:
        text = cells.decode(labels.accept(cell, "boolean") if settings.labels == "boolean" else cell)
        near = text.str.strip_chars().str.to_lowercase().replace_strict(loose, default=None, return_dtype=pl.String)
        return pl.when(text.is_in(known)).then(text).otherwise(near)

    label = pl.coalesce(as_label(pl.col("predicted")), as_label(pl.col("answer")))
    firsts = (
        run.trials().filter(pl.col("case_id").is_first_distinct()).select("case_id", "passed", "score", label=label)
    )
    rows = results.drop_nulls().join(firsts.collect(), on="case_id")
    if not rows["label"].count():
        return None
    found = scores.classification(rows["truth"].to_list(), rows["label"].to_list())
    scored = rows.drop_nulls("score")
    # Scores that only repeat the verdicts say nothing of how likely a label is.
    if len(known) != 2 or (scored["score"] == scored["passed"].cast(pl.Float64)).all():
        return found | {"positive": None, "auc_roc": None}
    return found | {"positive": max(known), "auc_roc": scores.auc_roc(scored["truth"] == max(known), scored["score"])}
