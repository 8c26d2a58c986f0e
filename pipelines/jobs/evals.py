"""Jobs that bring results in and copy failures out."""

from typing import Literal

import dagster as dg
from pydantic import Field

from assets import results
from caseline import operations
from caseline.dataset.query import Query
from caseline.evals.wording import sentence
from caseline.model.scope import cases_of
from caseline.operations.caller import Caller
from pipelines.jobs.base import ForDataset, job


class ResultsConfig(ForDataset):
    """A file of results."""

    file: str = Field(description="The results of Promptfoo, Inspect or DeepEval, from the project's folder.")
    version: str | None = Field(None, description="The version in quotes, or tag, that was run. Default: as exported.")
    name: str | None = Field(None, description="The run's name. Default: the tool and the file.")


class CopyConfig(ForDataset):
    """Which cases to copy, and where to."""

    dataset: str = Field(description="The key of the dataset to copy into. It is made if need be.")
    run: str = Field(description="The eval run's id.")
    cases: Literal["failed", "passed", "all"] = Field("failed", description="Which cases, by result.")
    failure_class: str | None = Field(None, description="Only cases of this failure class.")
    text: str | None = Field(None, description="Only cases that hold this text.")
    slice: str | None = Field(None, description="Only cases of this slice of the run's dataset.")
    where: list[str] | None = Field(None, description="Only cases that meet these conditions, such as language=de.")
    limit: int | None = Field(None, gt=0, description="The most to copy, up to 1,000.")


@job
def import_results(context: dg.OpExecutionContext, caller: Caller, config: ResultsConfig) -> str:
    """Makes an eval run of a tool's results, pinned to the version that was exported."""
    path = caller.project.root / config.file
    run, report = operations.runs.import_results(caller, config.dataset, path, config.version, config.name)
    results.log(context, report)
    return f"Run {run['id']}, version {run['version']}, {cases_of(run)}: {sentence(run)}"


@job
def copy_cases(context: dg.OpExecutionContext, caller: Caller, config: CopyConfig) -> str:
    """Copies an eval run's failed cases, or others, into another dataset."""
    query = Query(
        failure_class=config.failure_class, text=config.text, slice=config.slice, where=tuple(config.where or ())
    )
    return str(operations.runs.copy(caller, config.run, config.dataset, config.cases, query, config.limit))
