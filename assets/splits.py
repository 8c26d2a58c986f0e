import dagster as dg

from assets import results, specs
from caseline.steps.base import Step
from caseline.steps.checks import card_path
from resources.store import DeltaStore


def define(step: Step) -> dg.AssetsDefinition:
    label = step.label
    dev = dg.AssetDep(specs.key(step.parents[0].label), partition_mapping=specs.DEV_ONLY)
    spec = specs.spec(step, "The ready dev cases, by set.", {"polars"}, [dev])
    spec = spec.merge_attributes(metadata={"card": dg.MetadataValue.path(str(card_path(step.dataset)))})

    @results.asset(step, spec)
    def splits(context: dg.AssetExecutionContext, store: DeltaStore) -> results.Results:
        yield from results.materialize(context, store, label)

    return splits
