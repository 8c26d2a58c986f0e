"""The asset of the validated rows."""

import dagster as dg

from assets import results, specs
from caseline.steps.base import Step


def define(step: Step) -> dg.AssetsDefinition:
    spec = specs.spec(step, "Validated cases, with roles and kinds applied.", {"polars"})
    checks = [
        dg.AssetCheckSpec("no_errors", asset=spec.key, description="An upload in error keeps its last good load."),
        dg.AssetCheckSpec("no_warnings", asset=spec.key, description="An upload with warnings is loaded."),
    ]
    return results.plain_asset(step, spec, checks)
