"""The asset of one export format."""

import dagster as dg

from assets import results, specs
from caseline.steps.base import Step


def define(step: Step) -> dg.AssetsDefinition:
    form = step.name.removeprefix("exports/")
    spec = specs.spec(
        step,
        f"One JSONL file for each set, in the {form} format, with a manifest.",
        {"json"},
        [dg.AssetDep(specs.key(step.parents[0].label))],
    )
    return results.plain_asset(step, spec)
