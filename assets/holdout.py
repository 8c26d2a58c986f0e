"""The asset of the two sides."""

import dagster as dg

from assets import results, specs
from caseline.steps.base import Step


def define(step: Step) -> dg.AssetsDefinition:
    spec = specs.spec(step, "The cases of the newest version, by side. A case never changes side.", {"polars"})
    return results.plain_asset(step, spec)
