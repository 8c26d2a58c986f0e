"""The daily care of the store and the catalog."""

import dagster as dg

from assets import reporting
from caseline import operations
from caseline.core.base import hashing
from caseline.core.base.access import ANY_PERSON
from caseline.core.base.errors import DamagedStoreError
from caseline.interfaces.forms import Form
from caseline.operations.caller import Caller
from pipelines.jobs.base import job
from resources.store import DeltaStore


@job(Form(operations.datasets.upkeep))
def upkeep(context: dg.OpExecutionContext, done: object) -> str:
    """Compacts, checkpoints and vacuums the store, and drops superseded uploads. No version is lost."""
    return str(done)


@job(Form(operations.verifying.verify))
def verify(context: dg.OpExecutionContext, found: operations.verifying.Verification) -> str:
    """Checks every byte of the store, and fails if any file is harmed."""
    if not found.ok:
        raise DamagedStoreError("\n".join(map(str, [found, *found.harms])))
    return str(found)


refresh_catalog = dg.define_asset_job(
    "refresh_catalog", ["catalog"], description="Brings the catalog up to date.", executor_def=dg.in_process_executor
)


@dg.sensor(job=refresh_catalog, minimum_interval_seconds=30, default_status=dg.DefaultSensorStatus.RUNNING)
def catalog_out_of_date(context: dg.SensorEvaluationContext, caseline: DeltaStore) -> dg.SensorResult:
    """Refreshes the catalog when a dataset's version, settings or runs have changed."""
    with reporting.plain_failures():
        state = hashing.of_values(operations.datasets.entries(Caller(caseline.project(), ANY_PERSON)))
    if state == context.cursor:
        return dg.SensorResult(skip_reason="The catalog is up to date.")
    return dg.SensorResult(run_requests=[dg.RunRequest()], cursor=state)


SCHEDULES = [
    dg.ScheduleDefinition(name=name, job=target, cron_schedule=cron, default_status=dg.DefaultScheduleStatus.RUNNING)
    for name, target, cron in (("daily_upkeep", upkeep, "17 3 * * *"), ("daily_catalog", refresh_catalog, "47 3 * * *"))
]
