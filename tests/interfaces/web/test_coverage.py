"""The page of gaps."""

import pytest

from tests.curation.test_coverage import with_traffic


@pytest.mark.integration
def test_a_gaps_examples_are_added_in_one_click(site, bench):
    with_traffic(bench)
    page = site.person("member").get("/app/datasets/d/traces").follow("coverage")
    assert "50.0%" in page.text
    assert len(page.soup.select("svg.trend rect")) == 2
    page = page.press("Add 5 examples")
    assert len(bench.cases()) == 14
    assert "83.3%" in page.text
