"""A run's page."""

import pytest

import caseline
from tests.workbench import WITH_ID, table

pytestmark = pytest.mark.integration


def test_a_run_on_many_labels_lists_its_commonest_confusions(site, bench):
    labels = [f"topic {letter}" for letter in "abcdefghijklm"]
    bench.upload([row | {"a": labels[n % 13]} for n, row in enumerate(table(26))], WITH_ID, labels=labels)
    bench.load()
    wrong = {"r0": "topic b", "r13": "topic b", "r2": "topic a"}
    with caseline.run("d", "dev", project=bench.root, name="tried") as run:
        for case in run.cases:
            run.record(case, wrong.get(case.id, case.answer), passed=case.id not in wrong)
    page = site.person("viewer").get("/app/datasets/d/run", id="tried")
    assert page.rows("Commonest confusions") == [["topic a", "topic b", "2"], ["topic c", "topic a", "1"]]
