"""The one sensor, which asks the planner what is out of date."""

import time
from collections.abc import Collection, Sequence
from datetime import UTC, datetime, timedelta
from typing import Any

import dagster as dg
import msgspec

from assets import specs
from caseline.base.errors import CaselineError
from caseline.base.failures import storage_errors
from caseline.dataset.context import DatasetContext
from caseline.settings.options import Options
from caseline.steps import planner
from caseline.steps.base import Step
from pipelines import stages
from resources.store import DeltaStore

DATASET_TAG = "caseline/dataset"
_OPTIONS = Options(settled_only=True)
_ACTIVE = [dg.DagsterRunStatus[name] for name in ("QUEUED", "NOT_STARTED", "STARTING", "STARTED")]
_LONGEST_WAIT = 3600
_ASK_EVERY = 60
"""Seconds between two requests to ask a dataset's remote sources."""


class _Memory(msgspec.Struct, array_like=True):
    """What the cursor keeps of one dataset."""

    signature: str = ""
    tries: int = 0
    """How often the plan with that signature was requested."""
    tried_at: float = 0
    asked_at: float = 0


def define(jobs: Sequence[Any], defined: Collection[str]) -> dg.SensorDefinition:
    @dg.sensor(jobs=jobs, minimum_interval_seconds=5, default_status=dg.DefaultSensorStatus.RUNNING)
    def out_of_date(context: dg.SensorEvaluationContext, store: DeltaStore) -> dg.SensorResult:
        """Runs the steps whose data or settings have changed, or whose output is gone."""
        project, busy = store.project(), _busy(context.instance)
        cursor = msgspec.json.decode(context.cursor or "{}", type=dict[str, _Memory])
        requests: list[dg.RunRequest] = []
        problems = list(project.broken.values())
        for key, dataset in project.datasets.items():
            if key in busy:
                continue
            memory = cursor.setdefault(key, _Memory())
            try:
                with storage_errors():
                    requests += _build(dataset, defined, memory) or _ask(dataset, defined, memory)
            except CaselineError as error:
                problems.append(f"{key}: {error}")
        cursor = {key: memory for key, memory in cursor.items() if key in project.datasets and memory != _Memory()}
        problems += [f"{key} is running or waits to be retried." for key, memory in cursor.items() if memory.tries]
        idle = None if requests else " ".join(dict.fromkeys(problems)) or "Everything is up to date."
        return dg.SensorResult(run_requests=requests, skip_reason=idle, cursor=msgspec.json.encode(cursor).decode())

    return out_of_date


def _build(dataset: DatasetContext, defined: Collection[str], memory: _Memory) -> list[dg.RunRequest]:
    """The dataset's next run. The same plan is retried once at the next tick, and then ever more rarely."""
    steps = planner.next_run([due for due in planner.plan(dataset, _OPTIONS) if due.step.label in defined])
    if not steps:
        memory.signature, memory.tries, memory.tried_at = "", 0, 0
        return []
    signature = planner.signature(steps, _OPTIONS)
    tries = memory.tries if signature == memory.signature else 0
    if tries > 1 and time.time() < memory.tried_at + min(_LONGEST_WAIT, 30 * 2 ** (tries - 2)):
        return []
    memory.signature, memory.tries, memory.tried_at = signature, tries + 1, time.time()
    return [_request(steps, specs.check_keys(*steps))]


def _ask(dataset: DatasetContext, defined: Collection[str], memory: _Memory) -> list[dg.RunRequest]:
    """Runs in which steps ask their remote sources. Each has its own, as Dagster skips what is below an idle step."""
    steps = [step for step in planner.remote_steps(dataset, _OPTIONS) if step.label in defined]
    if not steps or 0 <= time.time() - memory.asked_at < _ASK_EVERY:
        return []
    memory.asked_at = time.time()
    return [_request([step], []) for step in steps]  # Checks would show as skipped whenever nothing has changed.


def _request(steps: Sequence[Step], checks: list[dg.AssetCheckKey]) -> dg.RunRequest:
    return dg.RunRequest(
        job_name=steps[0].stage,
        asset_selection=specs.keys(steps),
        asset_check_keys=checks,
        tags={**stages.tags(steps, "sensor"), DATASET_TAG: steps[0].dataset.key},
    )


def _busy(instance: dg.DagsterInstance) -> set[str | None]:
    """The datasets with a run under way. A run whose process died stays so for ever, hence the cut-off."""
    recent = datetime.now(UTC) - timedelta(seconds=_LONGEST_WAIT)
    runs = instance.get_runs(dg.RunsFilter(statuses=_ACTIVE, created_after=recent))
    return {run.tags.get(DATASET_TAG) for run in runs}
