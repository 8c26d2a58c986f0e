import dagster as dg

from assets import results, specs
from caseline.steps.base import Step
from resources.store import DeltaStore


def define(step: Step) -> dg.AssetsDefinition:
    label = step.label
    dev = dg.AssetDep(specs.key(step.parents[0].label), partition_mapping=specs.DEV_ONLY)
    spec = specs.spec(step, "The ready dev cases, by set.", {"polars"}, [dev])

    @results.asset(step, spec)
    def splits(context: dg.AssetExecutionContext, store: DeltaStore) -> results.Results:
        yield from results.materialize(context, store, label)

    return splits
