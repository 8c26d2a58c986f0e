"""The jobs for people and commands. A job with partitions has one kind of them, so there is one for each stage."""

from collections.abc import Sequence
from typing import Any

import dagster as dg

from assets import specs
from assets.building import PLANNED_BY
from caseline.operations.steps.base import Step

_ABOUT = {
    "read_traces": "Reads the trace stores into the inbox.",
    "load": "Reads the sources and merges them into the cases.",
    "hold_out": "Sorts the newest cases into dev and the holdout.",
    "split": "Splits the dev cases, checks them and writes the exports.",
    "slice": "Finds the cases of each slice that has exports, and writes those.",
    "push": "Makes each destination equal to its set.",
}


def job(stage: str, steps: Sequence[Step]) -> Any:
    own = [step for step in steps if step.stage == stage]
    assets = dg.AssetSelection.assets(*specs.keys(step for step in own if step.is_asset)).without_checks()
    checks = dg.AssetSelection.checks(*specs.check_keys(*own))
    return dg.define_asset_job(stage, assets | checks, description=_ABOUT[stage], executor_def=dg.in_process_executor)


def tags(steps: Sequence[Step], planned_by: str) -> dict[str, str]:
    """The tags of a run that covers all partitions of these steps."""
    tags = {PLANNED_BY: planned_by}
    if partitions := max(step.partitions for step in steps):
        tags["dagster/asset_partition_range_start"] = partitions[0]
        tags["dagster/asset_partition_range_end"] = partitions[-1]
    return tags
