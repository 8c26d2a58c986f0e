"""Materializes steps in this process, into the project's Dagster instance."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import dagster as dg
from filelock import FileLock

import assets
from assets import specs
from caseline.base.errors import CaselineError
from caseline.dataset.context import ProjectContext
from caseline.settings.options import Options, Pull
from caseline.steps.base import Step
from caseline.steps.runner import Run
from pipelines import instance, stages
from resources import traces
from resources.store import DeltaStore


@contextmanager
def open_instance(project: ProjectContext) -> Iterator[dg.DagsterInstance]:
    with FileLock(project.scratch / "locks" / "instance.lock"):  # Two processes cannot both create its tables.
        opened = dg.DagsterInstance.from_config(str(instance.home(project)))
    with opened:
        yield opened


def launch(on: dg.DagsterInstance, steps: Sequence[Step], options: Options, result: Run) -> None:
    """Run steps of one stage, and note in `result` those that had work or failed."""
    stage = steps[0].stage
    resources = {"store": DeltaStore(root=str(steps[0].dataset.project.root)), **traces.resources()}
    definitions = dg.Definitions([*map(assets.define, steps)], jobs=[stages.job(stage, steps)], resources=resources)
    pull = options.pull or Pull()
    times = {"since": pull.start, "until": pull.end}
    wanted = {"source": pull.source} | {name: time and time.isoformat() for name, time in times.items()}
    given: dict[str, Any] = {"cases": options.permissions, "trace_cases": wanted}
    config = {
        "loggers": {"console": {"config": {"log_level": "CRITICAL"}}},
        "ops": {specs.op_name(step): {"config": given[step.name]} for step in steps if step.name in given},
    }
    executed = definitions.resolve_job_def(stage).execute_in_process(
        config, instance=on, raise_on_error=False, tags=stages.tags(steps, "command")
    )
    done = {event.asset_key for event in executed.get_asset_materialization_events()}
    checked = {evaluation.asset_check_key for evaluation in executed.get_asset_check_evaluations()}
    failures = {event.step_key: event for event in executed.get_step_failure_events()}
    for step in steps:
        had_work = specs.key(step.label) in done if step.is_asset else not checked.isdisjoint(specs.check_keys(step))
        if had_work:  # Even if Dagster failed it, as it does a blocking check that did not pass.
            result.ran.append(step.label)
        elif failure := failures.get(specs.op_name(step)):
            result.failed[step.label] = CaselineError(_cause(failure))


def _cause(event: dg.DagsterEvent) -> str:
    data = event.step_failure_data
    if data.user_failure_data:
        return str(data.user_failure_data.description)
    error = data.error and (data.error.cause or data.error)
    return f"Unexpected error. The run's log in `caseline ui` has the details. {error and error.message.strip()}"
