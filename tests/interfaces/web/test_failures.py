"""The page of failure modes."""

import pytest

from tests.curation.review.test_failures import reviewed


@pytest.mark.integration
def test_a_class_is_made_from_a_group(site, bench):
    reviewed(bench)
    page = site.person("member").get("/app/datasets/d/queue").follow("Failure modes")
    assert "needs a name" in page.press("Give it").errors
    page = page.press("Give it", failure_class="<b>made up</b>")
    assert page.rows("Failure classes") == [["<b>made up</b>", "3", "1", "2"]]
