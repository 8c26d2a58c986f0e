"""Jobs that bring results in, gate them and copy failures out."""

from dataclasses import replace
from typing import Any, Literal

import dagster as dg
from pydantic import Field

from assets import reporting
from caseline import operations
from caseline.core.model.scope import cases_of
from caseline.datasets.query import Query
from caseline.evals.gate import wording
from caseline.evals.gate.result import MIN_COVERAGE, Criteria
from caseline.evals.wording import sentence
from caseline.operations.caller import Caller
from pipelines.jobs.base import ForDataset, job, version_or_tag


class ResultsConfig(ForDataset):
    """A file of results."""

    file: str = Field(description="The results of Promptfoo, Inspect or DeepEval, from the project's folder.")
    version: Any = Field(None, description="The version or tag that was run. Default: as exported.")
    name: str | None = Field(None, description="The run's name. Default: the tool and the file.")


class CopyConfig(ForDataset):
    """Which cases to copy, and where to."""

    dataset: str = Field(description="The key of the dataset to copy into. It is made if need be.")
    run: str = Field(description="The eval run's id or name.")
    cases: Literal["failed", "passed", "all"] = Field("failed", description="Which cases, by result.")
    failure_class: str | None = Field(None, description="Only cases of this failure class.")
    text: str | None = Field(None, description="Only cases that hold this text.")
    slice: str | None = Field(None, description="Only cases of this slice of the run's dataset.")
    where: list[str] | None = Field(None, description="Only cases that meet these conditions, such as language=de.")
    limit: int | None = Field(None, gt=0, description="The most to copy, up to 1,000.")


class GateConfig(ForDataset):
    """Two runs, and how to compare them."""

    candidate: str = Field(description="The id or name of the new eval run.")
    baseline: str | None = Field(None, description="The run to compare with. Default: the dataset's baseline.")
    tolerance: float = Field(0.0, description="The drop to accept, in points of 100.")
    min_coverage: float = Field(MIN_COVERAGE, description="The share of the baseline's cases that need a verdict.")
    metric: str | None = Field(None, description="What to compare: passed, score or one metric's name.")
    by: str | None = Field(None, description="Break down by a metadata key, label, failure_class, source or slice.")


class BaselineConfig(ForDataset):
    """The run to compare later ones with."""

    run: str = Field(description="The eval run's id or name.")


@job(ResultsConfig)
def import_results(context: dg.OpExecutionContext, caller: Caller, config: ResultsConfig) -> str:
    """Makes an eval run of each provider's results, pinned to the version that was exported."""
    path = caller.project.root / config.file
    runs, report = operations.runs.import_results(
        caller, config.dataset, path, version_or_tag(config.version), config.name
    )
    reporting.log(context, report)
    return "\n".join(
        f"Run {run.id} ({run.name}), version {run.version}, {cases_of(vars(run))}: {sentence(run)}" for run in runs
    )


@job(GateConfig)
def gate(context: dg.OpExecutionContext, caller: Caller, config: GateConfig) -> str:
    """Tests whether an eval run is really worse than a baseline. It fails if so, or if it cannot tell."""
    criteria = Criteria(config.tolerance, config.min_coverage, config.metric, config.by)
    found = operations.runs.gate(caller, config.baseline, config.candidate, criteria, config.dataset)
    for warning in found.warnings:
        context.log.warning(warning)
    told = " ".join(wording.sentences(found))
    metadata = {
        **{name: getattr(found, name) for name in ("verdict", "difference", "low", "high", "p", "cases")},
        # Dagster's log is permanent, and outlives a deleted dataset. So it gets no input and no slice's value.
        "worse_slices": sum(one.verdict == "worse" for one in found.slices),
        "report": dg.MetadataValue.md(replace(found, regressions=[], slices=[]).markdown()),
    }
    if not found.passed:
        raise dg.Failure(told, metadata, allow_retries=False)
    context.add_output_metadata(metadata)
    return told


@job(BaselineConfig)
def mark_baseline(context: dg.OpExecutionContext, caller: Caller, config: BaselineConfig) -> str:
    """Marks an eval run as the one that the gate compares later runs with."""
    run = operations.runs.mark_baseline(caller, config.dataset, config.run)
    return f"Run {run.id} is the baseline of `{run.dataset}`: {sentence(run)}"


@job(CopyConfig)
def copy_cases(context: dg.OpExecutionContext, caller: Caller, config: CopyConfig) -> str:
    """Copies an eval run's failed cases, or others, into another dataset."""
    query = Query(
        failure_class=config.failure_class, text=config.text, slice=config.slice, where=tuple(config.where or ())
    )
    return str(operations.runs.copy(caller, config.run, config.dataset, config.cases, query, config.limit))
