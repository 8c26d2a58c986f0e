"""Updates the selected steps inside a run, and tells Dagster of their records.

It makes no difference whether this run has built a step or another process has. So what Dagster shows does not depend
on who came first.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import dagster as dg

from assets import events, reporting, run_tags, showing, specs
from caseline.core.base.errors import CaselineError, ConflictError
from caseline.core.base.failures import storage_errors
from caseline.core.base.quotes import without_quotes
from caseline.core.settings.options import Options
from caseline.core.settings.split import SETS
from caseline.datasets.context import DatasetContext, ProjectContext
from caseline.operations.erasure import watch
from caseline.operations.steps import planner, runner
from caseline.operations.steps.base import Step
from caseline.operations.steps.checks import Checks
from caseline.operations.steps.holdout import Holdout
from caseline.store.records import WHOLE

PLANNED_BY = "caseline/planned_by"
"""The tag of a run that no person has launched. Its value is `sensor`, `schedule` or `command`."""
SHOWN_FAILED = "caseline/shown_failed"
"""The tag in which the sensor lists the assets that stood as failed. To the run, they are just in progress."""
_BACKFILL = "dagster/backfill"

Events = Iterator[Any]
"""Results, materializations of other partitions, and observations. Dagster refuses a union as an op's annotation."""


def materialize(context: dg.AssetExecutionContext, project: ProjectContext, key: str, options: Options) -> Events:
    """A step that fails holds up only those below it. The op fails once the others are done."""
    planned_by = context.run.tags.get(PLANNED_BY)
    options = replace(options, settled_only=planned_by in ("sensor", "schedule"))
    with reporting.plain_failures():
        dataset = project.dataset(key)
        wanted = _wanted(context, dataset, planned_by)
    failures: dict[str, str] = {}
    held_up: set[str] = set()
    with run_tags.marking(context, dataset.project), runner.keeping_tables():
        for planned in wanted:
            if held_up.isdisjoint(parent.name for parent in planned.parents):
                try:
                    yield from _update(context, dataset, planned.name, options, is_manual=planned_by is None)
                    continue
                except CaselineError as error:
                    failures[planned.label] = without_quotes(str(error))
            held_up.add(planned.name)
            yield from _checks(context, planned)
    if failures:
        rows = [{"step": label, "problem": problem} for label, problem in failures.items()]
        raise reporting.failure("\n".join(failures.values()), reporting.metadata({"failed_steps": rows}))


def selection(steps: Sequence[Step]) -> list[Step]:
    """What the sensor selects for these steps of one dataset.

    A run has one kind of partitions. So beside the sets the holdout is not selected, and goes with them.
    """
    shown = [step.splits if isinstance(step, Checks) else step for step in steps]
    has_sets = any(step.partitions == SETS for step in shown)
    return [step for step in shown if not (has_sets and isinstance(step, Holdout))]


def _wanted(context: dg.AssetExecutionContext, dataset: DatasetContext, planned_by: str | None) -> list[Step]:
    """The selected steps. A person who asks for an export of a new dataset gets the steps above it too."""
    steps, wanted = list(planner.graph(dataset).values()), set[str]()
    for step in reversed(steps):
        is_selected = step.is_asset and specs.key(step) in context.selected_asset_keys
        if is_selected or not context.selected_asset_check_keys.isdisjoint(specs.check_keys(step)):
            wanted.add(step.name)
        if planned_by is None and step.name in wanted:
            wanted.update(parent.name for parent in step.parents if not parent.outcome)
        if planned_by == "sensor" and step.name in wanted and step.partitions == SETS:
            wanted.add(Holdout.name)  # See `selection`.
    return [step for step in steps if step.name in wanted]


def _update(
    context: dg.AssetExecutionContext, dataset: DatasetContext, name: str, options: Options, *, is_manual: bool
) -> Events:
    with storage_errors():
        with watch.writing(dataset.project):
            was_built = runner.update(dataset, name, options)
        step = planner.graph(dataset)[name]  # An erasure may have changed its record.
    if was_built and step.outcome:
        reporting.log(context, step.outcome.report)
    if is_manual and not step.can_start:
        why = _why_waiting(step)
        context.log.info(f"{step.label} {why}.")
        yield from _empty_result(context, step, why)
    elif step.is_asset and step.outcome:
        yield from _asset(context, step, is_asked_for=is_manual)
    yield from _checks(context, step)


def _asset(context: dg.AssetExecutionContext, step: Step, *, is_asked_for: bool) -> Events:
    """The run's own partitions are its result. If the record is news, the others are told of too."""
    assert step.outcome
    key, outcome = specs.key(step), step.outcome
    stood_failed = step.label in context.run.tags.get(SHOWN_FAILED, "").split()
    is_news = stood_failed or not showing.shows_asset(context.instance, step)
    if not (is_news or is_asked_for):
        return
    if not showing.has_output(step):
        yield events.observation(step)
        yield from _empty_result(context, step, outcome.summary)
        return
    is_selected = key in context.selected_asset_keys
    is_for_partitions = context.has_partition_key or context.has_partition_key_range
    own = list(context.partition_keys) if step.partitions and is_selected and is_for_partitions else []
    is_result = is_selected and bool(own or not step.partitions)
    for partition in step.partitions or (None,):
        if partition and partition in own:
            metadata = reporting.of_partition(outcome, partition)
            context.add_asset_metadata(metadata, asset_key=key, partition_key=partition)
        elif (partition or not is_result) and (is_news or not is_result):
            yield events.materialization(step, partition)
    if is_result:
        version = dg.DataVersion(outcome.versions[WHOLE][:32])
        yield dg.MaterializeResult(
            asset_key=key, data_version=version, metadata=events.metadata(step), tags=events.tags(step)
        )


def _empty_result(context: dg.AssetExecutionContext, step: Step, why: str) -> Events:
    """Dagster fails a backfill in which a partition gets no result. So there, one that waits for cases is empty."""
    if _BACKFILL in context.run.tags and step.is_asset and specs.key(step) in context.selected_asset_keys:
        yield dg.MaterializeResult(
            asset_key=specs.key(step),
            data_version=dg.DataVersion("waiting"),
            metadata={"summary": why, "dagster/row_count": 0},
            tags=events.tags(step) if step.outcome else {},
        )


def _checks(context: dg.AssetExecutionContext, step: Step) -> Events:
    """A selected check that gave no result would show as skipped, so each gives the one that is on record."""
    for result in reporting.check_results(step):
        if dg.AssetCheckKey(specs.key(step), str(result.check_name)) in context.selected_asset_check_keys:
            yield result


def _why_waiting(step: Step) -> str:
    """Too few cases are no failure. A blocking check is never a first parent."""
    above = step
    while above.parents:
        above = above.parents[0]
        if above.outcome and above.outcome.waiting:
            return f"waits for {above.label}: {above.outcome.summary}"
    raise ConflictError(f"{step.label} has nothing to build on. The assets above it must pass their blocking checks.")
