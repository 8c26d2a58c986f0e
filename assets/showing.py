"""Compares what Dagster shows of a step with the step's record in the store."""

from collections.abc import Collection, Iterable

import dagster as dg

from assets import specs
from caseline.core.base import hashing
from caseline.operations.steps.base import Step
from caseline.operations.steps.checks import Checks
from caseline.operations.steps.splits import Splits

RECORD = "caseline/record"
"""The tag of a materialization, and the metadata of a check's result, that names the record which it tells of."""


def stamp(step: Step) -> str:
    assert step.outcome
    return hashing.of_values(step.outcome.time, step.outcome.versions)[:16]


def has_output(step: Step) -> bool:
    """A split that waits for cases has a record, and no sets."""
    return step.outcome is not None and not (isinstance(step, Splits) and step.outcome.waiting)


def recorded_checks(step: Step) -> list[dg.AssetCheckKey]:
    """The step's checks of which its record has a result."""
    if isinstance(step, Checks):
        return [key for key in specs.check_keys(step) if step.outcome and key.name in step.outcome.findings]
    return specs.check_keys(step) if step.outcome else []


def behind(instance: dg.DagsterInstance, steps: Iterable[Step], defined: Collection[dg.AssetCheckKey]) -> list[Step]:
    """The steps that Dagster shows otherwise than their records are, in their asset or in a `defined` check."""
    return [step for step in steps if not (shows_asset(instance, step) and _shows_checks(instance, step, defined))]


def shows_asset(instance: dg.DagsterInstance, step: Step) -> bool:
    """Whether the last event of the asset is of this record, and no partition of it stands as failed."""
    if not step.is_asset or step.outcome is None:
        return True
    key = specs.key(step)
    if not has_output(step):
        observed = [record.asset_observation for record in instance.fetch_observations(key, limit=1).records]
        return any(last and last.tags.get(RECORD) == stamp(step) for last in observed)
    event = instance.get_latest_materialization_event(key)
    last = event and event.asset_materialization
    if not (last and (last.tags or {}).get(RECORD) == stamp(step)):
        return False
    return _statuses(instance, step).isdisjoint({None, "FAILED"})


def shows_failed(instance: dg.DagsterInstance, step: Step) -> bool:
    """Whether a partition stands as failed, or the last run that was to build the asset failed without doing so."""
    if "FAILED" in _statuses(instance, step):
        return True
    for record in instance.get_asset_records([specs.key(step)]) if step.is_asset else ():
        entry = record.asset_entry
        if entry.last_run_id and not (
            entry.last_materialization and entry.last_materialization.run_id == entry.last_run_id
        ):
            run = instance.get_run_by_id(entry.last_run_id)
            return bool(run and run.status in (dg.DagsterRunStatus.FAILURE, dg.DagsterRunStatus.CANCELED))
    return False


def _statuses(instance: dg.DagsterInstance, step: Step) -> set[str | None]:
    partitions = specs.partitions(step.partitions)
    by_partition = partitions and instance.get_status_by_partition(specs.key(step), step.partitions, partitions)
    return {status.value if status else None for status in (by_partition or {}).values()}


def _shows_checks(instance: dg.DagsterInstance, step: Step, defined: Collection[dg.AssetCheckKey]) -> bool:
    """Dagster hides a result that is older than the asset's last materialization."""
    keys = [key for key in recorded_checks(step) if key in defined]
    made = instance.get_latest_materialization_event(specs.key(step)) if keys else None
    for key in keys:
        execution = instance.get_latest_asset_check_evaluation_record(key)
        evaluation = execution and execution.evaluation
        if not (execution and isinstance(evaluation, dg.AssetCheckEvaluation)):  # It was planned, and never came.
            return False
        if evaluation.metadata.get(RECORD) != dg.MetadataValue.text(stamp(step)):
            return False
        if made and made.run_id != execution.run_id:
            target = evaluation.target_materialization_data  # A result from outside a run has none.
            if not (target.run_id == made.run_id if target else made.timestamp < execution.create_timestamp):
                return False
    return True
