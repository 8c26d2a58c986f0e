"""One schedule for each trace source that has a `schedule`."""

from typing import Any

import dagster as dg

from assets import specs
from assets.building import PLANNED_BY
from caseline.core.base.errors import SettingsError
from caseline.datasets.context import DatasetContext, slug
from caseline.operations.steps.trace_cases import TraceCases


def define(dataset: DatasetContext, job: Any) -> list[dg.ScheduleDefinition]:
    """The sensor carries what a schedule brings to the steps below."""
    sources = dataset.settings.trace_sources.items()
    return [_schedule(TraceCases(dataset), name, source.schedule, job) for name, source in sources if source.schedule]


def _schedule(step: TraceCases, source: str, cron: str, job: Any) -> dg.ScheduleDefinition:
    def request(context: dg.ScheduleEvaluationContext) -> dg.RunRequest:
        return dg.RunRequest(
            asset_selection=[specs.key(step)],
            run_config={"ops": {specs.op_name(step): {"config": {"source": source}}}},
            tags={PLANNED_BY: "schedule"},
        )

    key = step.dataset.key
    try:
        return dg.ScheduleDefinition(
            name=slug(f"{key}__{source}"),
            job=job,
            cron_schedule=cron,
            execution_timezone="UTC",
            execution_fn=request,
            default_status=dg.DefaultScheduleStatus.RUNNING,
            description=f"Reads new traces from `{slug(source)}` into `{key}`.",
        )
    except dg.DagsterInvalidDefinitionError:
        problem = f"`{cron}` is no cron expression. Every hour is `0 * * * *`."
        raise SettingsError(f"datasets/{key}.yaml: {problem}") from None
