"""How the library's steps appear and run in Dagster."""

import dagster as dg

from assets import checks, datasets
from caseline.steps.base import Step


def define(step: Step) -> dg.AssetsDefinition:
    """A step's asset, made by the function of the step's name in `datasets`, or its checks."""
    make = getattr(datasets, step.name.partition("/")[0]) if step.is_asset else checks.define
    return make(step)
