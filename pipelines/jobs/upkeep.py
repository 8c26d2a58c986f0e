"""The daily care of the store and the catalog."""

import dagster as dg

from caseline import operations
from caseline.base.errors import DamagedStoreError
from caseline.operations.caller import Caller
from pipelines.jobs.base import job


@job
def upkeep(context: dg.OpExecutionContext, caller: Caller, config: dg.Config) -> str:
    """Compacts, checkpoints and vacuums the store, and drops superseded uploads. No version is lost."""
    return str(operations.datasets.upkeep(caller))


@job
def verify(context: dg.OpExecutionContext, caller: Caller, config: dg.Config) -> str:
    """Checks every byte of the store, and fails if any file is harmed."""
    found = operations.integrity.verify(caller)
    if not found.ok:
        raise DamagedStoreError("\n".join(map(str, [found, *found.harms])))
    return str(found)


refresh_catalog = dg.define_asset_job("refresh_catalog", ["catalog"], description="Brings the catalog up to date.")

SCHEDULES = [
    dg.ScheduleDefinition(name=name, job=target, cron_schedule=cron, default_status=dg.DefaultScheduleStatus.RUNNING)
    for name, target, cron in (("daily_upkeep", upkeep, "17 3 * * *"), ("daily_catalog", refresh_catalog, "47 3 * * *"))
]
