"""A dataset's first page says what state it is in, and leads to what is to be done."""

import pytest

import caseline
from tests.workbench import WITH_ID, table

pytestmark = pytest.mark.integration


def tasks(page):
    return [task.b.get_text() for task in page.soup.select(".todo li")]


def test_each_task_leads_to_its_page_and_goes_once_it_is_done(site, bench):
    bench.upload([*table(20), {"id": "open", "q": "Unanswered", "a": ""}], WITH_ID, exports=["inspect"])
    bench.build()
    member = site.person("member")
    page = member.get(member.get("/app/").soup.select_one("tbody a")["href"])
    assert {"1 case is not finished", "The test set is small"} <= set(tasks(page))
    assert len(page.follow("Finish").rows("Cases")) == 1

    caseline.open(bench.root).dataset("d").edit("open", expected="answer 0")
    (bench.root / "a.csv").write_text("id,q,a\nr0,One,x\nr0,Two,y\n")
    bench.load()
    now = tasks(member.get(page.reply.url))
    assert now[0] == "The last build failed"
    assert "1 case is not finished" not in now
