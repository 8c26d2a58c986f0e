"""Copies an audit's disagreements into a dataset for the judge: what it read, with the reviewers' verdict as answer."""

from typing import Any

import polars as pl

from caseline.core.base import cells, words
from caseline.core.base.errors import ConflictError, NotFoundError
from caseline.core.model.shape import Shape
from caseline.curation.editor import Editor, adding
from caseline.curation.review.ballots import only_cell
from caseline.curation.values import Values
from caseline.datasets import listing, scaffold
from caseline.datasets.context import DatasetContext
from caseline.datasets.fields import shape_of
from caseline.datasets.query import Query
from caseline.datasets.visibility import OPEN
from caseline.evals import copying
from caseline.evals.audits.audit import Audit
from caseline.evals.copying import Copied
from caseline.store.history import Batch, History

_ADDED = ("output", "reference", "criteria")
"""The inputs beside the case's own: the run's output, the expected answer, and the rubric or passages."""
_VERDICT = "passed"


def copy(audit: Audit, key: str, query: Query, limit: int | None) -> Copied:
    run, project = audit.run, audit.run.dataset.project
    copying.require_no_holdout(run)
    if audit.events.is_empty():
        raise NotFoundError(f"Run `{run.record.id}` has no audit. Begin one with `caseline eval audit`.")
    if key == run.dataset.key:
        raise ConflictError(f"The cases are in `{key}` already. Choose another dataset.")
    differing = audit.verdicts.filter(pl.col("passed") != pl.col("judge_passed"))
    index = listing.matching(run.snapshot, run.index.filter(OPEN).join(differing, on="id"), query, run.actor)
    own = _shape(run.snapshot.shape)
    cases = _cases(audit, index.sort("id"), own)
    if not project.file(key).exists():
        if cases.is_empty():
            return Copied(key, 0, 0, 0, 0, 0)
        copying.check_size(cases.head(limit or cases.height))
        scaffold.new_dataset(project, key, {"labels": "boolean"})
    target, there = project.dataset(key), 0

    def decide(history: History) -> Batch:
        nonlocal there
        shape = _shape_of_target(target, history, own)
        answers = map(Values(target, shape).expected, cases["passed"])
        answered = cases.with_columns(expected=pl.Series(answers, dtype=pl.String))
        new = _absent(copying.unerased(answered, shape, history), history)
        there, new = cases.height - new.height, new.head(limit or new.height)
        copying.check_size(new)
        return adding(target, history, new.drop("id"), shape)

    change = Editor(target, run.actor, f"Copied from the audit of run {run.record.id}").commit(decide)
    return Copied(key, change.before, change.version, len(change.ids), there, change.holdout)


def _shape(original: Shape) -> Shape:
    """Options and tools are plain inputs here, since the judge answers only true or false."""
    inputs = list(original.inputs)
    for name in _ADDED:
        while name in inputs:
            name = f"judged_{name}"
        inputs.append(name)
    return Shape(tuple(inputs), "judged_verdict" if _VERDICT in inputs else _VERDICT, original.images)


def _shape_of_target(target: DatasetContext, history: History, own: Shape) -> Shape:
    shape = shape_of(target, history) if history.version or target.settings.tables else own
    if (sorted(shape.inputs), sorted(shape.images)) != (sorted(own.inputs), sorted(own.images)):
        raise ConflictError(
            f"The inputs of `{target.key}` are {words.listing(shape.inputs)}, and those of a judge's cases are "
            f"{words.listing(own.inputs)}. Choose a dataset with the same inputs, or a new one."
        )
    return shape


def _cases(audit: Audit, index: pl.DataFrame, shape: Shape) -> pl.DataFrame:
    """Each names its case as its source, by which an erasure of that case finds it."""
    record, outputs = audit.run.record, audit.outputs(index["id"].to_list())
    if lacking := sorted(set(index["id"]) - outputs.keys()):
        raise ConflictError(
            f"Run `{record.id}` kept no output for {words.quoted(lacking)}, so a judge would have nothing to read."
        )

    def as_input(case: dict[str, Any]) -> str:
        given = outputs[case["id"]]
        output = given[0] if len(given) == 1 else f"[{','.join(given)}]"
        added = (output, only_cell(case["expected"]) or '""', case["grading"] or '""')
        return cells.join(cells.split(case["input"]) | dict(zip(shape.inputs[-len(_ADDED) :], added, strict=True)))

    def source(case_id: str) -> str:
        link = {"dataset": record.dataset, "case_id": case_id, "run": record.id, "version": record.version}
        return cells.join({name: cells.dumps(value) for name, value in link.items()})

    cases = audit.run.snapshot.fetch(index, ["input", "expected", "grading", "metadata"])
    return cases.select(
        "id",
        "passed",
        "metadata",
        input=pl.Series(map(as_input, cases.to_dicts()), dtype=pl.String),
        source=pl.Series(map(source, cases["id"]), dtype=pl.String),
        failure_class=pl.lit(None, pl.String),
        grading=pl.lit(None, pl.String),
    )


def _absent(cases: pl.DataFrame, history: History) -> pl.DataFrame:
    """Those that were never copied from this run, even if edited or removed since, and that no case equals."""
    present = history.latest(["source", "input", "expected", "removed"])
    cases = cases.join(present, on="source", how="anti", maintain_order="left")
    return cases.join(present.filter(~pl.col("removed")), on=["input", "expected"], how="anti", maintain_order="left")
