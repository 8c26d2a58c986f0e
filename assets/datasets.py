"""The assets of one dataset.

They are one multi-asset, as a dbt project's models are: Caseline's planner knows the order of its steps and which of
them have work, so one run takes an edit all the way to the exports. Only the reading of traces is apart, as it has
resources and a schedule of its own.
"""

from collections.abc import Sequence

import dagster as dg
from pydantic import Field

from assets import building, connecting, reporting, specs
from caseline.core.settings.options import Options, Pull
from caseline.datasets.context import DatasetContext
from caseline.operations.steps.base import Step
from caseline.operations.steps.trace_cases import TraceCases
from resources import traces


class PullConfig(dg.Config):
    """Which traces to read."""

    source: str | None = Field(None, description="The trace source's name. Default: all of them.")
    since: str | None = Field(None, description='Backfill from this time, such as "2026-01-31". UTC by default.')
    until: str | None = Field(None, description="The end of the backfill, which is not included. Default: now.")


class LoadConfig(dg.Config):
    """What a person allows one load to do."""

    allow_removal: bool = Field(False, description="Remove a missing source's cases, or over half of a source's.")
    allow_revert: bool = Field(False, description="Load a file that a newer one has replaced in a shared store.")
    rekey: bool = Field(False, description="Accept new input or id columns, and carry sides and edits over.")
    confirm_holdout: bool = Field(False, description="Set a holdout share, for good, on a dataset that has cases.")
    confirm_moves: bool = Field(False, description="Let new fractions, options or pins move test cases into train.")


def define(dataset: DatasetContext, steps: Sequence[Step]) -> list[dg.AssetsDefinition]:
    traced = [_trace_asset(step) for step in steps if isinstance(step, TraceCases)]
    return [*traced, _dataset_assets(dataset, [step for step in steps if not isinstance(step, TraceCases)])]


def _dataset_assets(dataset: DatasetContext, steps: Sequence[Step]) -> dg.AssetsDefinition:
    key, resource_keys = dataset.key, connecting.resource_keys(dataset)

    @dg.multi_asset(
        name=specs.op_name(steps[0]),
        specs=specs.asset_specs(dataset, [step for step in steps if step.is_asset]),
        check_specs=[spec for step in steps for spec in specs.check_specs(step)],
        can_subset=True,
        backfill_policy=dg.BackfillPolicy.single_run(),
        required_resource_keys={"caseline", *resource_keys},
    )
    def dataset_assets(context: dg.AssetExecutionContext, config: LoadConfig) -> building.Events:
        # A command's run has only Caseline's own definitions, and so cannot load the value of another asset.
        is_command = context.run.tags.get(building.PLANNED_BY) == "command"
        upstream = None if is_command else connecting.Upstream(context.instance, context)
        project = context.resources.caseline.project(connecting.connections(context.resources, resource_keys, upstream))
        pull = None if context.run.tags.get(building.PLANNED_BY) == "sensor" else Pull()
        yield from building.materialize(context, project, key, Options(**config.model_dump(), pull=pull))

    return dataset_assets


def _trace_asset(step: TraceCases) -> dg.AssetsDefinition:
    key = step.dataset.key
    stores = traces.keys_of(source.traces.store for source in step.dataset.settings.trace_sources.values())

    @dg.multi_asset(
        name=specs.op_name(step),
        specs=specs.asset_specs(step.dataset, [step]),
        required_resource_keys={"caseline", *stores},
    )
    def trace_cases(context: dg.AssetExecutionContext, config: PullConfig) -> building.Events:
        environment = traces.environment(getattr(context.resources, name) for name in stores)
        with reporting.plain_failures():
            pull = Pull.of(config.source, config.since, config.until, environment)
        is_asked = context.run.tags.get(building.PLANNED_BY) != "sensor"
        yield from building.materialize(
            context, context.resources.caseline.project(), key, Options(pull=pull if is_asked else None)
        )

    return trace_cases
