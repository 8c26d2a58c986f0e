"""The gate on two files of results, with no store. Their stamps prove that they are of the same cases and graders."""

import tempfile
from dataclasses import replace
from pathlib import Path

import polars as pl

from caseline.core.base import cells, words
from caseline.core.base.access import PIPELINE
from caseline.core.base.attachment import Attachment
from caseline.core.base.errors import ConflictError, SettingsError
from caseline.core.base.report import Report
from caseline.core.model.shape import Shape
from caseline.core.settings.reading import Limits
from caseline.curation.editor import Editor, adding
from caseline.datasets import scaffold, selections
from caseline.datasets.context import DatasetContext, ProjectContext
from caseline.datasets.snapshot import Snapshot
from caseline.evals import importing
from caseline.evals import results as readers
from caseline.evals.gate.deciding import decide
from caseline.evals.gate.result import Criteria, Gate, GatedRun
from caseline.evals.runs import EvalRun, RunCases

_KEY = "export"


def compare(baseline: Attachment, candidate: Attachment, criteria: Criteria, limits: Limits) -> Gate:
    """The runs are put into a store that lasts only for this call, so that the one gate decides here too."""
    if criteria.by is not None:
        raise SettingsError("Files of results hold no metadata to break down by. Import them, or leave out --by.")
    files = (baseline, candidate)
    results = [readers.read(file, limits) for file in files]
    stamp = _common_stamp(files, results)
    with tempfile.TemporaryDirectory(prefix="caseline-") as folder:
        dataset = _dataset_of(Path(folder), {case_id for one in results for case_id in _case_ids(one)})
        runs = [_run_of(dataset, file, one) for file, one in zip(files, results, strict=True)]
        gate = decide(runs[0], runs[1], criteria)

    def of_export(run: GatedRun, file: Attachment, own: readers.Results) -> GatedRun:
        return replace(run, name=file.name, version=selections.version_of(stamp) or 0, split="", graders=[*own.metrics])

    return replace(
        gate,
        dataset=stamp,
        baseline=of_export(gate.baseline, baseline, results[0]),
        candidate=of_export(gate.candidate, candidate, results[1]),
        # Nothing tells whether the export had holdout cases, and a report is made to be posted.
        regressions=[replace(regression, input="") for regression in gate.regressions],
    )


def _common_stamp(files: tuple[Attachment, Attachment], results: list[readers.Results]) -> str:
    for file, one in zip(files, results, strict=True):
        if one.stamp is None:
            raise ConflictError(
                f"{file.name} names no export, so nothing shows which cases it is of. Run the eval with the export's "
                "own runner, or import the results into a store."
            )
    if results[0].stamp != results[1].stamp:
        raise ConflictError(
            f"{files[0].name} is of the export {results[0].stamp}, and {files[1].name} of {results[1].stamp}, whose "
            "cases or graders differ. Run the baseline on the candidate's export, or import both into a store."
        )
    return str(results[0].stamp)


def _case_ids(results: readers.Results) -> list[str]:
    return [*results.case_ids, *(result.case_id for result in results.ungraded)]


def _dataset_of(folder: Path, ids: set[str]) -> DatasetContext:
    """A dataset with a case for each id, and nothing else in it."""
    project = ProjectContext(folder)
    scaffold.new_dataset(project, _KEY, {"near_duplicates": False, "grade": "equals"})
    dataset, shape = project.dataset(_KEY), Shape()
    cases = pl.DataFrame({"id": sorted(ids)}, {"id": pl.String}).with_columns(
        input=cells.pack({shape.inputs[0]: cells.encode(pl.col("id"))}),
        expected=pl.lit(cells.dumps({shape.output: "any"})),
        metadata=pl.lit("{}"),
    )
    Editor(dataset, PIPELINE).commit(lambda history: adding(dataset, history, cases, shape))
    return dataset


def _run_of(dataset: DatasetContext, file: Attachment, results: readers.Results) -> EvalRun:
    snapshot = Snapshot(dataset)
    plan = RunCases(snapshot, "dev", snapshot.index.sort("id"))
    runs = importing.store_runs(plan, results, file, PIPELINE, None, Report())
    if len(runs) > 1:
        raise SettingsError(
            f"{file.name} has {len(runs)} providers or prompts: {words.listing(str(run.name) for run in runs)}. "
            "Give each its own file, or import it and gate its runs by name."
        )
    return EvalRun(dataset.project, runs[0], PIPELINE)
