"""The one sensor, which asks the planner what is out of date."""

import json
import time
from collections.abc import Collection, Iterator, Sequence
from datetime import UTC, datetime, timedelta
from typing import Any

import dagster as dg

from assets import specs
from caseline.base.errors import CaselineError
from caseline.base.failures import storage_errors
from caseline.dataset.context import DatasetContext
from caseline.settings.options import Options
from caseline.steps import planner
from pipelines import stages
from resources.store import DeltaStore

DATASET_TAG = "caseline/dataset"
_OPTIONS = Options(settled_only=True)
_ACTIVE = [dg.DagsterRunStatus[name] for name in ("QUEUED", "NOT_STARTED", "STARTING", "STARTED")]
_LONGEST_WAIT = 3600


def define(jobs: Sequence[Any], defined: Collection[str]) -> dg.SensorDefinition:
    @dg.sensor(jobs=jobs, minimum_interval_seconds=5, default_status=dg.DefaultSensorStatus.RUNNING)
    def out_of_date(context: dg.SensorEvaluationContext, store: DeltaStore) -> dg.SensorResult:
        """Runs the steps whose data or settings have changed, or whose output is gone."""
        project, busy = store.project(), _busy(context.instance)
        tries: dict[str, list[Any]] = json.loads(context.cursor or "{}")
        requests: list[dg.RunRequest] = []
        problems = list(project.broken.values())
        for key, dataset in project.datasets.items():
            try:
                with storage_errors():
                    requests += () if key in busy else _request(dataset, defined, tries)
            except CaselineError as error:
                problems.append(f"{key}: {error}")
        notes = [*problems, *(f"{key} is running or waits to be retried." for key in tries)]
        idle = None if requests else " ".join(dict.fromkeys(notes)) or "Everything is up to date."
        tries = {key: value for key, value in tries.items() if key in project.datasets}
        return dg.SensorResult(run_requests=requests, skip_reason=idle, cursor=json.dumps(tries))

    return out_of_date


def _request(dataset: DatasetContext, defined: Collection[str], tries: dict[str, list[Any]]) -> Iterator[dg.RunRequest]:
    """The dataset's next run. The same plan is retried once at the next tick, and then ever more rarely."""
    steps = planner.next_run([due for due in planner.plan(dataset, _OPTIONS) if due.step.label in defined])
    if not steps:
        tries.pop(dataset.key, None)
        return
    signature = planner.signature(steps, _OPTIONS)
    last, number, when = tries.get(dataset.key, ("", 0, 0))
    number = number if last == signature else 0
    if number > 1 and time.time() < when + min(_LONGEST_WAIT, 30 * 2 ** (number - 2)):
        return
    tries[dataset.key] = [signature, number + 1, time.time()]
    yield dg.RunRequest(
        job_name=steps[0].stage,
        asset_selection=specs.keys(steps),
        asset_check_keys=specs.check_keys(*steps),
        tags={**stages.tags(steps, "sensor"), DATASET_TAG: dataset.key},
    )


def _busy(instance: dg.DagsterInstance) -> set[str | None]:
    """The datasets with a run under way. A run whose process died stays so for ever, hence the cut-off."""
    recent = datetime.now(UTC) - timedelta(seconds=_LONGEST_WAIT)
    return {
        run.tags.get(DATASET_TAG) for run in instance.get_runs(dg.RunsFilter(statuses=_ACTIVE, created_after=recent))
    }
