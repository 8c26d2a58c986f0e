"""The asset of the sources' bytes."""

import dagster as dg

from assets import results, specs
from caseline.steps.base import Step


def define(step: Step) -> dg.AssetsDefinition:
    feeds = [
        dg.AssetDep([key, "holdout"], partition_mapping=specs.DEV_ONLY)
        for key in dict.fromkeys(step.dataset.settings.upstream)
    ]
    return results.plain_asset(
        step, specs.spec(step, "The uploaded bytes, stored under their SHA-256.", {"file"}, feeds)
    )
