import dagster as dg
import pytest

from pipelines import location
from tests.workbench import WITH_ID, table


class Sensor:
    """Ticks the real sensor and executes the runs that it asks for."""

    def __init__(self, bench, instance):
        self.bench, self.instance, self.cursor = bench, instance, None
        self.beside = dg.Definitions()
        """A user's own definitions."""

    def requests(self):
        """Ticks, and executes nothing."""
        self.definitions = definitions = dg.Definitions.merge(location.build(self.bench.project), self.beside)
        with dg.build_sensor_context(
            instance=self.instance,
            cursor=self.cursor,
            definitions=definitions,
            resources=definitions.resources,
        ) as context:
            tick = definitions.resolve_sensor_def("out_of_date").evaluate_tick(context)
        self.cursor, self.told = tick.cursor, tick.asset_events
        for event in tick.asset_events:
            self.instance.report_runless_asset_event(event)
        return tick.run_requests

    def tick(self):
        requests = self.requests()
        for request in requests:
            subset = {
                "asset_selection": set(request.asset_selection),
                "asset_check_selection": set(request.asset_check_keys),
            }
            self.job = self.definitions.resolve_implicit_global_asset_job_def().get_subset(**subset)
            self.last = self.job.execute_in_process(
                {"loggers": {"console": {"config": {"log_level": "CRITICAL"}}}},
                instance=self.instance,
                tags=request.tags,
                raise_on_error=False,
            )
        return len(requests)

    def settle(self):
        assert any(not (self.tick() or self.told) for _ in range(10)), "the sensor never came to rest"


@pytest.fixture
def sensor(bench, instance):
    return Sensor(bench, instance)


@pytest.fixture
def events(instance):
    """Returns Dagster's materialization events since the last call."""
    seen = set()

    def since():
        found = [
            record
            for key in instance.all_asset_keys()
            for record in instance.fetch_materializations(key, limit=1000).records
            if record.storage_id not in seen
        ]
        seen.update(record.storage_id for record in found)
        return found

    return since


@pytest.fixture
def built(bench):
    bench.upload(table(30), WITH_ID, holdout=20, split={"seed": 1}, exports=["inspect", "promptfoo"])
    bench.build()
