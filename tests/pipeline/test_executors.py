"""A run leaves the same results wherever its steps are executed."""

import shutil

import pytest

from caseline.core.settings.options import Options
from caseline.operations.steps import planner, runner
from pipelines.executor import Dagster
from tests.workbench import WITH_ID, Workbench, table


@pytest.mark.integration
def test_both_executors_give_the_same_exports_and_records(bench, instance, tmp_path):
    bench.upload(table(30), WITH_ID, holdout=20, split={"seed": 1}, exports=["inspect", "promptfoo"])
    bench.upload(table(1), WITH_ID, "e.csv", "e")  # Too few cases, so its split fails.
    for key in "de":
        bench.load(key)  # A dataset's birth and its cases' sides are drawn once, so both copies start from them.
    bench.write([row | {"a": "corrected"} for row in table(3)] + table(27, start=3))
    copy = Workbench(shutil.copytree(bench.root, tmp_path / "copy"))

    def results(bench, executor):
        run = runner.run(runner.choose(bench.project, []), Options(), executor)
        outcomes = {name: step.outcome for name, step in planner.graph(bench.dataset()).items()}
        records = {name: (o.versions, o.inputs, o.code, o.summary, o.figures, o.report) for name, o in outcomes.items()}
        return sorted(run.ran), list(run.failed), run.account(), records, bench.exported()

    ran, failed, *rest = results(bench, Dagster(instance))
    assert [ran, failed, *rest] == list(results(copy, runner.InProcess()))
    assert {"d/raw_upload", "d/exports/inspect", "d/checks"} <= set(ran) and failed == ["e/splits"]
    assert instance.get_runs()
    assert (bench.root / "exports/d/card.html").read_bytes() == (copy.root / "exports/d/card.html").read_bytes()
