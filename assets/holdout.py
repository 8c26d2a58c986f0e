import dagster as dg

from assets import results, specs
from caseline.steps.base import Step
from resources.store import DeltaStore


def define(step: Step) -> dg.AssetsDefinition:
    label = step.label
    spec = specs.spec(step, "The cases of the newest version, by side. A case never changes side.", {"polars"})

    @results.asset(step, spec)
    def holdout(context: dg.AssetExecutionContext, store: DeltaStore) -> results.Results:
        yield from results.materialize(context, store, label)

    return holdout
