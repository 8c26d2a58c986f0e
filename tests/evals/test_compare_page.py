"""The page that compares two runs lists the cases that its verdict counts."""

import pytest

import caseline
from tests.interfaces.service.conftest import serving
from tests.interfaces.web.browsing import Person
from tests.workbench import WITH_ID, table


@pytest.mark.integration
@pytest.mark.parametrize(
    ("fallen", "shown"),
    [
        ([{"passed": True, "score": 0.5}] * 2, "Candidate: score 0.500"),
        ([{"passed": False, "score": 0.9}] * 2, "Candidate: failed"),
        ([{"passed": True, "score": 0.9}, {"passed": False, "score": 0.9}], "Candidate: passed 50% of its trials"),
    ],
)
def test_every_case_that_fell_is_listed_and_can_be_copied(bench, fallen, shown):
    bench.upload(table(20), WITH_ID, key="scored", name="scored.csv", near_duplicates=False)
    bench.load("scored")
    for name, falls in (("before", 0), ("after", 7)):
        with caseline.run("scored", "dev", name=name, project=bench.root) as run:
            for number, case in enumerate(run.cases):
                for trial in fallen if number < falls else [{"passed": True, "score": 0.9}] * 2:
                    run.record(case, "answer", **trial)
    with serving(bench) as service:
        member = Person(service.url, service.token("ann", "member"))
        page = member.get("/app/datasets/scored/compare?before=before&after=after")
        page.press("Copy 7 cases", to="regressions")
    assert "7 fell" in page.text
    assert "Regressed (7)" in page.text
    assert page.text.count(shown) == 7
    assert len(bench.cases("regressions")) == 7
