"""The schedules on which trace stores are read and platforms are pulled."""

from collections.abc import Mapping
from typing import Any

import dagster as dg

from assets import specs
from assets.building import PLANNED_BY
from caseline.core.base.errors import SettingsError
from caseline.core.settings.platforms import PlatformSource
from caseline.datasets.context import DatasetContext, slug
from caseline.operations.steps.base import Step
from caseline.operations.steps.raw_upload import RawUpload
from caseline.operations.steps.trace_cases import TraceCases


def define(dataset: DatasetContext, jobs: Mapping[str, Any]) -> list[dg.ScheduleDefinition]:
    """`jobs` are those of the stages. The sensor carries what a schedule brings to the steps below."""
    schedules, key = [], dataset.key
    for name, source in dataset.settings.trace_sources.items():
        if source.schedule:
            about = f"Reads new traces from `{slug(name)}` into `{key}`."
            schedules.append(_schedule(TraceCases(dataset), name, source.schedule, jobs, about, {"source": name}))
    crons = dict.fromkeys(source.schedule for source in dataset.settings.tables if isinstance(source, PlatformSource))
    for number, cron in enumerate(crons, 1):
        name = "pull_platforms" if number == 1 else f"pull_platforms_{number}"
        schedules.append(_schedule(RawUpload(dataset), name, cron, jobs, f"Pulls the platforms of `{key}`.", {}))
    return schedules


def _schedule(
    step: Step, name: str, cron: str, jobs: Mapping[str, Any], about: str, config: dict[str, str]
) -> dg.ScheduleDefinition:
    def request(context: dg.ScheduleEvaluationContext) -> dg.RunRequest:
        return dg.RunRequest(
            asset_selection=[specs.key(step)],
            asset_check_keys=[],
            run_config={"ops": {specs.op_name(step): {"config": config}}},
            tags={PLANNED_BY: "schedule"},
        )

    key = step.dataset.key
    try:
        return dg.ScheduleDefinition(
            name=slug(f"{key}__{name}"),
            job=jobs[step.stage],
            cron_schedule=cron,
            execution_timezone="UTC",
            execution_fn=request,
            default_status=dg.DefaultScheduleStatus.RUNNING,
            description=about,
        )
    except dg.DagsterInvalidDefinitionError:
        problem = f"`{cron}` is no cron expression. Every hour is `0 * * * *`."
        raise SettingsError(f"datasets/{key}.yaml: {problem}") from None


def of_coverage(dataset: DatasetContext, check: dg.AssetChecksDefinition) -> dg.ScheduleDefinition:
    name, cron = slug(f"{dataset.key}__coverage_check"), dataset.settings.coverage.schedule
    try:
        return dg.ScheduleDefinition(
            name=name,
            job=dg.define_asset_job(
                f"{name}_job", dg.AssetSelection.checks(check), executor_def=dg.in_process_executor
            ),
            cron_schedule=cron,
            execution_timezone="UTC",
            default_status=dg.DefaultScheduleStatus.RUNNING,
            description=f"Compares recent traces with the cases of `{dataset.key}`.",
        )
    except dg.DagsterInvalidDefinitionError:
        raise SettingsError(f"datasets/{dataset.key}.yaml: `{cron}` is no cron expression.") from None
