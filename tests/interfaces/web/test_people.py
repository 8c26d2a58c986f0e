"""People have the names and addresses that they have elsewhere."""

import pytest

from tests.interfaces.web.browsing import Person

NAMES = ["Mary O'Neil", "ann+evals@example.com", "Jean-Luc D\u2019Arcy, Jr.", "प्रिया शर्मा"]


@pytest.fixture
def people(site, data):
    return site.person("admin").get("/app/people")


@pytest.mark.parametrize("name", NAMES)
def test_an_ordinary_name_signs_in_and_signs_a_change(site, people, data, dev, name):
    invitation = people.press("Make a link", name=f" {name} ", role="member").soup.select_one("[data-secret]")["value"]
    person = Person(site.url)
    person.get(invitation).press("Accept")
    person.get("/app/datasets/d").press("Remove", id=dev[0])
    assert name in person.get("/app/datasets/d/overview").text


@pytest.mark.parametrize("name", ["ADMIN", "Pipeline", "=1+1", "a\u202eb", "a`b", "x" * 101])
def test_a_name_that_could_mislead_is_refused_beside_its_field(people, name):
    refused = people.press("Make a link", name=name)
    assert refused.soup.select_one(".message.error")["data-beside"] == "name"
    assert refused.soup.select_one("input[name=name]")["value"] == name


def test_a_role_that_someone_has_just_changed_is_not_overwritten(site, people):
    site.token("ann", "viewer")
    stale = people.person.get("/app/people")
    stale.press("Change", person="ann", was_role="viewer", role="member")
    assert (
        "has just given ann the role member"
        in stale.press("Change", person="ann", was_role="viewer", role="admin").errors
    )
