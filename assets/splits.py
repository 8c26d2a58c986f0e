"""The asset of the three sets."""

import dagster as dg

from assets import results, specs
from caseline.steps.base import Step
from caseline.steps.checks import card_path


def define(step: Step) -> dg.AssetsDefinition:
    dev = dg.AssetDep(specs.key(step.parents[0].label), partition_mapping=specs.DEV_ONLY)
    spec = specs.spec(step, "The ready dev cases, by set.", {"polars"}, [dev])
    spec = spec.merge_attributes(metadata={"card": dg.MetadataValue.path(str(card_path(step.dataset)))})
    return results.plain_asset(step, spec)
