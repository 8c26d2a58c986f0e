import dagster as dg

from assets import results, specs
from caseline.steps.base import Step
from resources.store import DeltaStore


def define(step: Step) -> dg.AssetsDefinition:
    label = step.label
    form = step.name.removeprefix("exports/")
    spec = specs.spec(
        step,
        f"One JSONL file for each set, in the {form} format, with a manifest.",
        {"json"},
        [dg.AssetDep(specs.key(step.parents[0].label))],
    )

    @results.asset(step, spec)
    def exports(context: dg.AssetExecutionContext, store: DeltaStore) -> results.Results:
        yield from results.materialize(context, store, label)

    return exports
