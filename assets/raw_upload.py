import dagster as dg

from assets import results, specs
from caseline.steps.base import Step
from resources.store import DeltaStore


def define(step: Step) -> dg.AssetsDefinition:
    label = step.label
    feeds = [
        dg.AssetDep([key, "holdout"], partition_mapping=specs.DEV_ONLY)
        for key in dict.fromkeys(step.dataset.settings.upstream)
    ]

    @results.asset(step, specs.spec(step, "The uploaded bytes, stored under their SHA-256.", {"file"}, feeds))
    def raw_upload(context: dg.AssetExecutionContext, store: DeltaStore) -> results.Results:
        yield from results.materialize(context, store, label)

    return raw_upload
