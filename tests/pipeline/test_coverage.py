"""The scheduled check of coverage."""

from pipelines import location
from tests.curation.test_coverage import with_traffic


def test_the_check_has_a_schedule_and_records_only_figures(bench):
    with_traffic(bench, coverage={"schedule": "0 6 * * *"})
    definitions = location.build(bench.project)
    schedule = definitions.resolve_schedule_def("d__coverage_check")
    result = definitions.resolve_job_def(schedule.job_name).execute_in_process()
    [evaluation] = result.get_asset_check_evaluations()
    assert (evaluation.passed, evaluation.metadata["covered"].value) == (False, 0.5)
    assert "refund" not in str(result.all_events)
