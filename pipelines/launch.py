"""Materializes steps in this process, into the project's Dagster instance."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import dagster as dg
from filelock import FileLock

from assets import datasets, specs
from caseline.core.base.errors import CaselineError
from caseline.core.settings.options import Options, Pull
from caseline.datasets.context import ProjectContext
from caseline.operations.steps import planner
from caseline.operations.steps.base import Step
from caseline.operations.steps.runner import Build
from pipelines import instance, stages
from resources import defaults


@contextmanager
def open_instance(project: ProjectContext) -> Iterator[dg.DagsterInstance]:
    with FileLock(project.scratch / "locks" / "instance.lock"):  # Two processes cannot both create its tables.
        opened = dg.DagsterInstance.from_config(str(instance.home(project)))
    with opened:
        yield opened


def launch(on: dg.DagsterInstance, steps: Sequence[Step], options: Options, result: Build) -> None:
    """Run steps of one stage, and note in `result` those that had work or failed."""
    concerned = {step.dataset.key: step.dataset for step in steps}
    graphs = {key: planner.graph(dataset) for key, dataset in concerned.items()}
    before = {step.label: graphs[step.dataset.key][step.name].outcome for step in steps}
    definitions = dg.Definitions(
        [assets for key, graph in graphs.items() for assets in datasets.define(concerned[key], list(graph.values()))],
        jobs=[stages.job(steps[0].stage, steps)],
        resources=defaults.of(steps[0].dataset.project),
    )
    executed = definitions.resolve_job_def(steps[0].stage).execute_in_process(
        _config(steps, options), instance=on, raise_on_error=False, tags=stages.tags(steps, "command")
    )
    failures = {event.step_key: event for event in executed.get_step_failure_events()}
    graphs = {key: planner.graph(dataset) for key, dataset in concerned.items()}
    for step in steps:
        failure = failures.get(specs.op_name(step))
        if graphs[step.dataset.key][step.name].outcome != before[step.label]:
            result.ran.append(step.label)
        elif failure and (cause := _cause(failure, step)):
            result.failed[step.label] = CaselineError(cause)


def _config(steps: Sequence[Step], options: Options) -> dict[str, Any]:
    pull = options.pull or Pull()
    times = {"since": pull.start, "until": pull.end}
    wanted = {"source": pull.source} | {name: time and time.isoformat() for name, time in times.items()}
    given: dict[str, Any] = {"cases": options.permissions, "splits": options.permissions, "trace_cases": wanted}
    return {
        "loggers": {"console": {"config": {"log_level": "CRITICAL"}}},
        "ops": {specs.op_name(step): {"config": given[step.name]} for step in steps if step.name in given},
    }


def _cause(event: dg.DagsterEvent, step: Step) -> str | None:
    """None if the op failed for another of its steps, or for a blocking check, whose record tells of it."""
    data = event.step_failure_data
    if data.user_failure_data:
        by_step = data.user_failure_data.metadata.get("failed_steps")
        if not isinstance(by_step, dg.TableMetadataValue):
            return data.user_failure_data.description
        return next((str(row.data["problem"]) for row in by_step.records if row.data["step"] == step.label), None)
    error = data.error and (data.error.cause or data.error)
    if error and error.cls_name == "DagsterAssetCheckFailedError":
        return None
    return f"Unexpected error. The run's log in `caseline ui` has the details. {error and error.message.strip()}"
