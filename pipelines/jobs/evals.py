"""Jobs that bring results in and copy failures out."""

from typing import Literal

import dagster as dg
from pydantic import Field

from assets import results
from caseline.dataset.context import ProjectContext
from caseline.dataset.listing import Filter
from caseline.evals import copying, importing, scores, summary
from caseline.evals.runs import EvalRun
from pipelines.jobs.base import ForDataset, job


class ResultsConfig(ForDataset):
    file: str = Field(description="The results of Promptfoo, Inspect or DeepEval, from the project's folder.")
    version: str | None = Field(None, description="The version in quotes, or tag, that was run. Default: as exported.")
    name: str | None = Field(None, description="The run's name. Default: the tool and the file.")


class CopyConfig(ForDataset):
    dataset: str = Field(description="The key of the dataset to copy into. It is made if need be.")
    run: str = Field(description="The eval run's id.")
    cases: Literal["failed", "passed", "all"] = Field("failed", description="Which cases, by result.")
    failure_class: str | None = Field(None, description="Only cases of this failure class.")
    text: str | None = Field(None, description="Only cases that hold this text.")
    limit: int | None = Field(None, gt=0, description="The most to copy, up to 1,000.")


@job
def import_results(context: dg.OpExecutionContext, project: ProjectContext, config: ResultsConfig) -> str:
    """Makes an eval run of a tool's results, pinned to the version that was exported."""
    dataset = project.dataset(config.dataset)
    run, report = importing.import_results(
        dataset, project.root / config.file, config.actor, version=config.version, name=config.name
    )
    results.log(context, report)
    return f"Run {run.id}, version {run.version}, {run.split}: {scores.sentence(summary.totals(dataset, [run])[0])}"


@job
def copy_cases(context: dg.OpExecutionContext, project: ProjectContext, config: CopyConfig) -> str:
    """Copies an eval run's failed cases, or others, into another dataset."""
    run, wanted = (
        EvalRun(project, config.run, config.actor),
        Filter(failure_class=config.failure_class, text=config.text),
    )
    return str(copying.copy(run, config.dataset, config.cases, wanted, config.limit))
