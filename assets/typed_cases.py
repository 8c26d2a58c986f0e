import dagster as dg

from assets import results, specs
from caseline.steps.base import Step
from resources.store import DeltaStore


def define(step: Step) -> dg.AssetsDefinition:
    label = step.label
    spec = specs.spec(step, "Validated cases, with roles and kinds applied.", {"polars"})
    checks = [
        dg.AssetCheckSpec("no_errors", asset=spec.key, description="An upload in error keeps its last good load."),
        dg.AssetCheckSpec("no_warnings", asset=spec.key, description="An upload with warnings is loaded."),
    ]

    @results.asset(step, spec, checks)
    def typed_cases(context: dg.AssetExecutionContext, store: DeltaStore) -> results.Results:
        yield from results.materialize(context, store, label)

    return typed_cases
