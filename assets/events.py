"""A step's record as Dagster's events, whether a run tells of it or the sensor does."""

from collections.abc import Collection, Iterator
from typing import Any

import dagster as dg

from assets import reporting, showing, specs
from caseline.operations.steps.base import Step
from caseline.store.records import WHOLE

Runless = dg.AssetMaterialization | dg.AssetObservation | dg.AssetCheckEvaluation


def runless(instance: dg.DagsterInstance, step: Step, checks: Collection[dg.AssetCheckKey]) -> Iterator[Runless]:
    """What brings Dagster up to date with a step that was built elsewhere. `checks` are those that it knows."""
    if step.is_asset and (not showing.shows_asset(instance, step) or showing.shows_failed(instance, step)):
        if showing.has_output(step):
            yield from (materialization(step, partition) for partition in step.partitions or (None,))
        else:
            yield observation(step)
    for result in reporting.check_results(step):
        if dg.AssetCheckKey(specs.key(step), str(result.check_name)) in checks:
            yield dg.AssetCheckEvaluation(
                asset_key=specs.key(step),
                check_name=str(result.check_name),
                passed=result.passed,
                metadata=result.metadata,
                severity=result.severity,
                description=result.description,
            )


def metadata(step: Step) -> dict[str, Any]:
    """That of the whole asset."""
    assert step.outcome
    figures = {"summary": step.outcome.summary} | step.outcome.figures.get(WHOLE, {})
    return reporting.figures(figures) | specs.links(step.dataset)


def tags(step: Step) -> dict[str, str]:
    return {showing.RECORD: showing.stamp(step)}


def materialization(step: Step, partition: str | None) -> dg.AssetMaterialization:
    assert step.outcome
    own = reporting.of_partition(step.outcome, partition) if partition else {}
    return dg.AssetMaterialization(
        specs.key(step), partition=partition, metadata=metadata(step) | own, tags=tags(step) | _versions(step)
    )


def observation(step: Step) -> dg.AssetObservation:
    """Says why a split has no sets."""
    assert step.outcome
    why = " ".join(step.outcome.report.notices)
    return dg.AssetObservation(specs.key(step), description=why, metadata=metadata(step), tags=tags(step))


def _versions(step: Step) -> dict[str, str]:
    """The tags that Dagster gives a result by itself."""
    assert step.outcome
    versions = {"dagster/data_version": step.outcome.versions[WHOLE][:32], "dagster/code_version": step.code}
    for parent in step.parents:
        if parent.is_asset and parent.outcome:
            versions[f"dagster/input_data_version/{parent.label}"] = parent.outcome.versions[WHOLE][:32]
    return versions | {"dagster/data_version_is_user_provided": "true"}
