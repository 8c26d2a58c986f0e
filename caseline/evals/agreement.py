"""How the labels that a run predicted agree with the expected ones."""

from dataclasses import replace

import polars as pl

from caseline.core.base import cells
from caseline.core.model.checks import conclusions, mentions
from caseline.core.settings.dataset import DatasetSettings
from caseline.evals import scores
from caseline.evals.reports import Classification
from caseline.evals.runs import EvalRun
from caseline.ingest.rows import labels


def classification(run: EvalRun, results: pl.DataFrame) -> Classification | None:
    """The figures of a labelled set, from each case's first trial. `results` needs `expected`."""
    settings, output = run.dataset.settings, run.snapshot.shape.output
    results = results.select(case_id="id", truth=cells.decode(pl.lit(cells.member(results["expected"], output))))
    if not (settings.labels or labels.are_classes(results["truth"])):
        return None
    known = {
        *results["truth"].drop_nulls(),
        *(("true", "false") if settings.labels == "boolean" else settings.labels or ()),
    }
    loose = {label.strip().lower(): label for label in sorted(known)}

    spelled = {mentions.spelling(label): label for label in sorted(known)}

    def concluded(texts: pl.Series) -> pl.Series:
        """The label that each text ends on, as after reasoning and `ANSWER:`."""
        endings = {text: mentions.spelling(conclusions.final_answer(text)) for text in texts.drop_nulls().unique()}
        return texts.replace_strict(endings, default=None, return_dtype=pl.String).replace_strict(
            spelled, default=None, return_dtype=pl.String
        )

    def as_label(cell: pl.Expr) -> pl.Expr:
        text = cells.decode(labels.accept(cell, "boolean") if settings.labels == "boolean" else cell)
        near = text.str.strip_chars().str.to_lowercase().replace_strict(loose, default=None, return_dtype=pl.String)
        plain = pl.when(text.is_in(known)).then(text).otherwise(near)
        return plain.fill_null(pl.when(plain.is_null()).then(cells.decode(cell)).map_batches(concluded, pl.String))

    label = pl.coalesce(as_label(pl.col("predicted")), as_label(pl.col("answer")))
    firsts = (
        run.trials().filter(pl.col("case_id").is_first_distinct()).select("case_id", "passed", "score", label=label)
    )
    rows = results.drop_nulls().join(firsts.collect(), on="case_id")
    if not rows["label"].count():
        return None
    measured = scores.classification(rows["truth"].to_list(), rows["label"].to_list())
    if scale := _scale(settings, known):
        measured = _with_order(measured, rows, scale)
    scored = rows.drop_nulls("score")
    # Scores that only repeat the verdicts say nothing of how likely a label is.
    if len(known) != 2 or (scored["score"] == scored["passed"].cast(pl.Float64)).all():
        return measured
    return replace(
        measured, positive=max(known), auc_roc=scores.auc_roc(scored["truth"] == max(known), scored["score"])
    )


def _scale(settings: DatasetSettings, known: set[str]) -> list[str]:
    """The labels from one end to the other, if they have an order."""
    if settings.ordered:
        return list(settings.labels or ())
    scale = pl.DataFrame({"label": sorted(known)}).with_columns(value=pl.col("label").cast(pl.Float64, strict=False))
    return [] if scale["value"].has_nulls() else scale.sort("value")["label"].to_list()


def _with_order(scored: Classification, rows: pl.DataFrame, scale: list[str]) -> Classification:
    """An answer that is no label has no place on the scale, so its case is left out."""
    places = {label: place for place, label in enumerate(scale)}
    placed = rows.select(pl.col("truth", "label").replace_strict(places, default=None)).drop_nulls()
    truth, predicted = placed["truth"].to_list(), placed["label"].to_list()
    return replace(
        scored,
        weighted_kappa=scores.weighted_kappa(truth, predicted),
        rank_correlation=scores.rank_correlation(truth, predicted),
    )
