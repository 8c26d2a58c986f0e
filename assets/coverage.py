"""The scheduled check of how much of production's traffic has a similar case."""

import dagster as dg

from assets import reporting, specs
from caseline import operations
from caseline.core.base.access import Actor
from caseline.core.base.errors import NotFoundError
from caseline.datasets.context import DatasetContext, slug
from caseline.operations.caller import Caller
from resources import traces


def define(dataset: DatasetContext) -> dg.AssetChecksDefinition:
    key = dataset.key
    stores = traces.keys_of(source.traces.store for source in dataset.settings.trace_sources.values())

    @dg.multi_asset_check(
        name=slug(f"{key}__coverage"),
        specs=[
            dg.AssetCheckSpec("coverage", asset=[key, "cases"], description="Recent traces with a similar dev case.")
        ],
        required_resource_keys={"caseline", *stores},
    )
    def coverage(context: dg.AssetCheckExecutionContext) -> dg.AssetCheckResult:
        """Dagster keeps its records for good, so they get figures and no word of a trace."""
        environment = traces.environment(getattr(context.resources, name) for name in stores)
        with reporting.plain_failures():
            caller = Caller(context.resources.caseline.project(), Actor("pipeline"), environment=environment)
            try:
                measured = operations.coverage.measure(caller, key)
            except NotFoundError as error:
                return dg.AssetCheckResult(passed=False, severity=dg.AssetCheckSeverity.WARN, description=str(error))
        least = caller.project.dataset(key).settings.coverage.least
        largest = measured.gaps[0].traces if measured.gaps else 0
        return dg.AssetCheckResult(
            passed=measured.covered >= least,
            severity=dg.AssetCheckSeverity.WARN,
            description=f"{measured.covered:.1%} of the traces have a similar case. The least to pass is {least:.0%}.",
            metadata={
                "covered": measured.covered,
                "traces": measured.traces,
                "largest_gap": largest,
                **specs.links(dataset, "/coverage"),
            },
        )

    return coverage
