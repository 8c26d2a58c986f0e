"""The sensor that keeps the store up to date with the sources, and Dagster with the store."""

import time
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta

import dagster as dg
import msgspec

from assets import connecting, events, showing, specs
from assets.building import PLANNED_BY, SHOWN_FAILED, selection
from caseline.core.base import hashing
from caseline.core.base.errors import CaselineError
from caseline.core.base.failures import storage_errors
from caseline.core.settings.options import Options
from caseline.datasets.context import DatasetContext
from caseline.operations.steps import planner
from caseline.operations.steps.base import Step
from pipelines import stages
from resources import warehouse

DATASET_TAG = "caseline/dataset"
_OPTIONS = Options(settled_only=True)
_ACTIVE = [dg.DagsterRunStatus[name] for name in ("QUEUED", "NOT_STARTED", "STARTING", "STARTED")]
_LONGEST_WAIT = 3600
_ASK_EVERY = 60
"""Seconds between two requests to ask a dataset's remote sources."""
_COMPARE_EVERY = 900
"""Seconds after which Dagster is compared with records that have not changed, as an asset may have been wiped."""


class _Retries(msgspec.Struct, array_like=True):
    """The same request is made again at the next tick, and then ever more rarely."""

    signature: str = ""
    tries: int = 0
    tried_at: float = 0

    def allow(self, signature: str) -> bool:
        tries = self.tries if signature == self.signature else 0
        if tries > 1 and time.time() < self.tried_at + min(_LONGEST_WAIT, 30 * 2 ** (tries - 2)):
            return False
        self.signature, self.tries, self.tried_at = signature, tries + 1, time.time()
        return True


class _Memory(msgspec.Struct, omit_defaults=True):
    """What the cursor keeps of one dataset."""

    building: _Retries | None = None
    showing: _Retries | None = None
    asked_at: float = 0
    shown: str = ""
    """The hash of the records that Dagster was last found to show, at `compared_at`."""
    compared_at: float = 0


@dataclass
class _Tick:
    """The requests and the events of one tick."""

    instance: dg.DagsterInstance
    labels: Collection[str]
    checks: Collection[dg.AssetCheckKey]
    """The steps and the checks that the code location has. The settings may have gained others since it was loaded."""
    requests: list[dg.RunRequest] = field(default_factory=list)
    told: list[events.Runless] = field(default_factory=list)
    """Of the steps that are up to date, and that Dagster shows otherwise."""

    def look_at(self, dataset: DatasetContext, memory: _Memory, last_run: float) -> None:
        graph = planner.graph(dataset)
        steps = [step for step in graph.values() if step.label in self.labels]
        due = [item.step for item in planner.plan(dataset, _OPTIONS, steps=graph) if item.step.label in self.labels]
        behind = self._behind([step for step in steps if step not in due], memory, last_run)
        memory.building = (memory.building or _Retries()) if due else None
        memory.showing = (memory.showing or _Retries()) if behind else None
        if memory.showing and memory.showing.allow(_records(behind)):
            self.told += [event for step in behind for event in events.runless(self.instance, step, self.checks)]
        if memory.building and memory.building.allow(planner.signature(due, _OPTIONS)):
            self.requests.append(self.request(selection(due)))
        elif not 0 <= time.time() - memory.asked_at < _ASK_EVERY:
            remote = [step for step in steps if step.has_remote_source(_OPTIONS) and step.can_start]
            if remote:
                memory.asked_at = time.time()
                self.requests.append(self.request(remote, with_checks=False))

    def _behind(self, settled: Sequence[Step], memory: _Memory, last_run: float) -> list[Step]:
        """Dagster's database is asked only after a record has changed or a run has ended."""
        records = _records(settled)
        no_run_since_check = last_run < memory.compared_at
        checked_recently = time.time() - memory.compared_at < _COMPARE_EVERY
        if records == memory.shown and no_run_since_check and checked_recently:
            return []
        now, behind = time.time(), showing.behind(self.instance, settled, self.checks)
        built = (step for step in settled if showing.has_output(step) and step.can_start)
        failed = [step for step in built if showing.shows_failed(self.instance, step)]
        behind = [step for step in settled if step in behind or step in failed]
        memory.shown, memory.compared_at = "" if behind else records, round(now, 3)
        return behind

    def request(self, steps: Sequence[Step], *, with_checks: bool = True) -> dg.RunRequest:
        assets = specs.keys(steps)
        failed = " ".join(step.label for step in steps if showing.shows_failed(self.instance, step))
        datasets = {step.dataset.key for step in steps}
        tags = stages.tags(steps, "sensor")
        if failed:
            tags[SHOWN_FAILED] = failed
        if len(datasets) == 1:
            tags[DATASET_TAG] = datasets.pop()
        return dg.RunRequest(
            asset_selection=assets,
            asset_check_keys=[key for key in self.checks if with_checks and key.asset_key in assets],
            tags=tags,
        )


def define(defined: Sequence[Step]) -> dg.SensorDefinition:
    labels, checks = {step.label for step in defined}, dict.fromkeys(specs.check_keys(*defined))
    resource_keys = set(warehouse.of({step.dataset.key: step.dataset for step in defined}.values()))

    @dg.sensor(
        asset_selection=dg.AssetSelection.assets(*specs.keys(defined)),
        minimum_interval_seconds=2,
        default_status=dg.DefaultSensorStatus.RUNNING,
        required_resource_keys={"caseline", *resource_keys},
    )
    def out_of_date(context: dg.SensorEvaluationContext) -> dg.SensorResult:
        """Runs the steps whose data or settings have changed, and reports those that were built elsewhere."""
        connections = connecting.connections(context.resources, resource_keys, connecting.Upstream(context.instance))
        project, tick = context.resources.caseline.project(connections), _Tick(context.instance, labels, checks)
        busy, last_runs = _busy(context.instance), _last_runs(context.instance)
        cursor = _read(context.cursor)
        problems = list(project.broken.values())
        for key, dataset in project.datasets.items():
            if key in busy:
                problems.append(f"{key} is running.")
                continue
            memory = cursor.setdefault(key, _Memory())
            try:
                with storage_errors():
                    tick.look_at(dataset, memory, max(last_runs.get(key, 0), last_runs.get(None, 0)))
            except CaselineError as error:
                problems.append(f"{key}: {error}")
            if memory.building or (memory.showing and memory.showing.tries > 1):
                problems.append(f"{key} waits to be retried.")
        idle = None if tick.requests else " ".join(dict.fromkeys(problems)) or "Everything is up to date."
        kept = {key: memory for key, memory in cursor.items() if key in project.datasets}
        return dg.SensorResult(tick.requests, idle, msgspec.json.encode(kept).decode(), asset_events=tick.told)

    return out_of_date


def _read(cursor: str | None) -> dict[str, _Memory]:
    """The cursor only saves work, so one of another release is dropped."""
    try:
        return msgspec.json.decode(cursor or "{}", type=dict[str, _Memory])
    except msgspec.DecodeError:
        return {}


def _records(steps: Sequence[Step]) -> str:
    return hashing.of_values([(step.name, showing.stamp(step)) for step in steps if step.outcome])[:16]


def _busy(instance: dg.DagsterInstance) -> set[str]:
    """The datasets with a run of the sensor's under way. A run whose process died stays so, hence the cut-off."""
    recent = datetime.now(UTC) - timedelta(seconds=_LONGEST_WAIT)
    active = dg.RunsFilter(statuses=_ACTIVE, created_after=recent, tags={PLANNED_BY: "sensor"})
    return {key.path[0] for run in instance.get_run_records(active) for key in run.dagster_run.asset_selection or ()}


def _last_runs(instance: dg.DagsterInstance) -> dict[str | None, float]:
    """When a run of each dataset last changed its status. One that names no assets is under None."""
    recent = datetime.now(UTC) - timedelta(seconds=_COMPARE_EVERY)
    ended: dict[str | None, float] = {}
    for record in instance.get_run_records(dg.RunsFilter(updated_after=recent)):
        selection = record.dagster_run.asset_selection
        for key in {key.path[0] for key in selection} if selection else [None]:
            ended[key] = max(ended.get(key, 0), record.update_timestamp.timestamp() + 1)  # It may be in whole seconds.
    return ended
