"""Finds the cases whose results in two runs cannot be compared, because the case itself changed in between."""

from collections.abc import Mapping

import polars as pl

from caseline.core.base import cells
from caseline.evals.runs import EvalRun
from caseline.ingest.rows import labels

_DECIDE_THE_RESULT = ("input", "expected", "grading")


def changed_ids(before: EvalRun, after: EvalRun) -> pl.Series:
    """The cases that ask something else, or are graded by something else.

    Metadata, a failure class and a label's name decide no result, so a change to them does not count.
    """
    old, new = _differing(before, after), _differing(after, before)
    renames = _renames_without_merges(before, after)
    old, new = (cases.with_columns(expected=labels.renamed(cases["expected"], renames)) for cases in (old, new))
    in_both = old.join(new, on="id", how="semi")
    return in_both.join(new, on=["id", *_DECIDE_THE_RESULT], how="anti", nulls_equal=True)["id"]


def _differing(run: EvalRun, other: EvalRun) -> pl.DataFrame:
    """The run's cases that the other does not have with the very same content. `expected` is the bare answer."""
    cases = run.snapshot.fetch(run.index.join(other.index, on=["id", "digest"], how="anti"), _DECIDE_THE_RESULT)
    return cases.with_columns(expected=cells.member(cases["expected"], run.snapshot.shape.output))


def _renames_without_merges(before: EvalRun, after: EvalRun) -> Mapping[str, str]:
    """Each old label's present name. Merging two labels makes wrong answers right, so it is more than a new name."""
    renames = after.dataset.settings.renamed_labels
    if not renames:
        return renames
    merged: set[str] = set()
    for run in (before, after):
        answers = cells.member(run.snapshot.fetch(run.index, ["expected"])["expected"], run.snapshot.shape.output)
        present_names = [renames.get(name, name) for name in set(map(labels.text, answers.drop_nulls().unique()))]
        merged |= {name for name in set(renames.values()) if present_names.count(name) > 1}
    return {old: new for old, new in renames.items() if new not in merged}
