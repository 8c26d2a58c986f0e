"""Runs a step inside Dagster, and reports what it built."""

import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

import dagster as dg

from assets import specs
from caseline.base.errors import CaselineError, ConflictError
from caseline.base.failures import storage_errors
from caseline.base.report import Report
from caseline.dataset.context import ProjectContext
from caseline.erasure import dagster_records, watch
from caseline.settings.options import Options
from caseline.steps.base import Step
from caseline.steps.planner import graph
from caseline.steps.runner import progress
from caseline.store.records import WHOLE, Figures, Outcome
from resources.store import DeltaStore

PLANNED_BY = "caseline/planned_by"
"""The tag of a run that the planner chose. Its value is `sensor` or `command`."""
_QUOTING = ("preview", "label_balance", "examples", "by_label")
Context = dg.AssetExecutionContext | dg.AssetCheckExecutionContext
Results = Iterator[dg.MaterializeResult[None] | dg.AssetCheckResult]
Decorator = Callable[[Callable[..., Results]], dg.AssetsDefinition]


def asset(step: Step, spec: dg.AssetSpec) -> Decorator:
    """The decorator that makes a step's asset."""
    checks = specs.OWN_CHECKS.get(step.name, {})
    return dg.multi_asset(
        name=specs.op_name(step),
        specs=[spec],
        check_specs=[dg.AssetCheckSpec(name, asset=spec.key, description=about) for name, about in checks.items()],
        can_subset=True,
        backfill_policy=dg.BackfillPolicy.single_run() if step.partitions else None,
    )


def update(context: Context, store: DeltaStore, label: str, options: Options | None = None) -> Step | None:
    """Bring a step up to date, and return it if its outcome is to be reported.

    If it is up to date already, a planned run reports nothing, and a manual one what is there.
    """
    planned_by = context.run.tags.get(PLANNED_BY)
    key, name = label.split("/", 1)
    with plain_failures():
        dataset = store.dataset(key)
        if name not in graph(dataset):
            return None
        note_instance(context, dataset.project)
        with watch.writing(dataset.project):
            step = graph(dataset)[name]
            if step.can_start:
                progress.info(label)
            built = step.update(replace(options or Options(), settled_only=planned_by == "sensor"))
        step = graph(dataset)[name]  # An erasure may have changed its record.
        if planned_by and not built:
            return None
        if above := _waiting_for_cases(step):
            log(context, above.report)  # Too few cases are no failure.
            return None
        if not step.can_start or not step.outcome:
            remedy = "The assets above it must be built, and pass their blocking checks."
            raise ConflictError(f"{label} has nothing to build on. {remedy}")
    return step


def note_instance(context: Context | dg.OpExecutionContext, project: ProjectContext) -> None:
    """Let an erasure find the instance's records."""
    if is_erasable(context) and not context.instance.is_ephemeral:
        dagster_records.remember(project, Path(context.instance.root_directory))


def is_erasable(context: Context | dg.OpExecutionContext) -> bool:
    """Whether an erasure can reach what the instance records. If not, it gets no text of a case."""
    instance = context.instance
    return instance.is_ephemeral or Path(instance.root_directory, "history", "runs", "index.db").exists()


def shown(context: Context, figures: Figures) -> dict[str, Any]:
    """The metadata of some figures, with those that quote cases only where they can be erased."""
    left_out = () if is_erasable(context) else _QUOTING
    return metadata({name: value for name, value in figures.items() if name not in left_out})


def _waiting_for_cases(step: Step) -> Outcome | None:
    """The outcome of a step above that has too few cases. A blocking check is never a first parent."""
    while step.parents:
        step = step.parents[0]
        if step.outcome and step.outcome.waiting:
            return step.outcome
    return None


def materialize(
    context: dg.AssetExecutionContext, store: DeltaStore, label: str, options: Options | None = None
) -> Results:
    """Update a step, and yield its materialization and the results of its own checks."""
    step = update(context, store, label, options)
    if not step or not step.outcome:
        return
    outcome = step.outcome
    log(context, outcome.report)
    for partition in context.partition_keys if step.partitions else ():
        figures = outcome.figures.get(partition, {}) | {"content_hash": outcome.versions.get(partition, "")[:16]}
        context.add_asset_metadata(shown(context, figures), asset_key=specs.key(label), partition_key=partition)
    if specs.key(label) in context.selected_asset_keys:
        yield dg.MaterializeResult(
            asset_key=specs.key(label),
            data_version=dg.DataVersion(outcome.versions[WHOLE][:32]),
            metadata=shown(context, {"summary": outcome.summary} | outcome.figures.get(WHOLE, {})),
        )
    for check in specs.check_keys(step):
        verdict = _verdict(check, outcome.report)
        if check in context.selected_asset_check_keys:
            yield dg.AssetCheckResult(**verdict)
        elif PLANNED_BY in context.run.tags:  # A run that only asks has no checks, but they must not go stale.
            context.instance.report_runless_asset_event(dg.AssetCheckEvaluation(**verdict))


def log(context: Context | dg.OpExecutionContext, report: Report) -> None:
    levels = {logging.ERROR: report.errors, logging.WARNING: report.warnings, logging.INFO: report.notices}
    for level, lines in levels.items():
        for line in lines:
            context.log.log(level, line)


def metadata(figures: Figures) -> dict[str, Any]:
    return {name: _value(value) for name, value in figures.items() if value != []}


def _value(figure: Any) -> Any:
    """A list of rows becomes a table, in which the UI renders no markup. A mapping is a column schema."""
    if isinstance(figure, list):
        return dg.MetadataValue.table([dg.TableRecord(row) for row in figure])
    if isinstance(figure, dict):
        return dg.TableSchema([dg.TableColumn(name, kind, about) for name, (kind, about) in figure.items()])
    return figure


@contextmanager
def plain_failures() -> Iterator[None]:
    """Fail the op with Caseline's message alone."""
    try:
        with storage_errors():
            yield
    except CaselineError as error:
        failure = dg.Failure(str(error))
    else:
        return
    raise failure  # Raised out here, so that no library's error is chained to it and logged.


def _verdict(check: dg.AssetCheckKey, report: Report) -> dict[str, Any]:
    """The arguments that Dagster's two types of check result have in common."""
    if check.name == "no_errors":
        field, lines, severity = "errors", report.errors, dg.AssetCheckSeverity.ERROR
    else:
        field, lines, severity = "warnings", report.warnings, dg.AssetCheckSeverity.WARN
    figures = {"state": report.state, "count": len(lines), field: [{"problem": line} for line in lines]}
    result = {"passed": not lines, "severity": severity, "metadata": metadata(figures)}
    return {"asset_key": check.asset_key, "check_name": check.name, **result}
