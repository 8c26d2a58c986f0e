"""One module for each step of a dataset's graph."""

import dagster as dg

from assets import cases, checks, exports, holdout, raw_upload, splits, trace_cases, typed_cases
from caseline.steps.base import Step

_DEFINE = {
    "raw_upload": raw_upload.define,
    "typed_cases": typed_cases.define,
    "trace_cases": trace_cases.define,
    "cases": cases.define,
    "holdout": holdout.define,
    "splits": splits.define,
    "blocking_checks": checks.define,
    "checks": checks.define,
    "exports": exports.define,
}


def define(step: Step) -> dg.AssetsDefinition:
    return _DEFINE[step.name.partition("/")[0]](step)
