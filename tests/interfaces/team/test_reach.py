"""No token can make a server read a database, a table, a platform or the Hub, or send cases anywhere."""

import json
from dataclasses import replace

import pytest

from tests.fake_http import serving

SOURCES = {
    "sql": {"sql": "SELECT 1 AS q", "database": "a.duckdb"},
    "asset": {"asset": ["warehouse", "tickets"]},
    "delta": {"delta": "table"},
    "platform": {"platform": {"store": "phoenix", "dataset": "x"}},
}


@pytest.fixture
def owner(team, ada):
    return replace(ada, token=team.service.token("olga", "owner"))


@pytest.mark.integration
def test_no_token_can_add_such_a_source(team, owner):
    before = team.server.contents()
    for source in SOURCES.values():
        (owner.root / "datasets/e.yaml").write_text(json.dumps({"sources": [source]}))
        assert "No token can add or change a source" in owner("run", "e", status=1).err
    assert not (team.server.root / "datasets/e.yaml").exists()
    assert team.server.contents()["datasets/d.yaml"] == before["datasets/d.yaml"]


@pytest.mark.integration
def test_no_token_can_change_the_query_that_a_server_has(team, owner):
    team.server.configure("e", sources=[SOURCES["sql"]])
    (owner.root / "datasets/e.yaml").write_text(json.dumps({"sources": [SOURCES["sql"] | {"sql": "FROM salaries"}]}))
    assert "No token can add or change a source" in owner("run", "e", "--allow-revert", status=1).err
    assert "salaries" not in (team.server.root / "datasets/e.yaml").read_text()


def test_no_token_can_make_a_server_read_the_hub_or_send_cases_away(team, owner, monkeypatch):
    asked, location = [], "hf://datasets/org/set@main/a.csv"
    with serving(lambda request: asked.append(request.path) or (404, {}, b"")) as url:
        monkeypatch.setenv("HF_ENDPOINT", url)
        team.server.settings(pages={"fetch_from": ["datasets", url.removeprefix("http://")]})
        (owner.root / "datasets/e.yaml").write_text(json.dumps({"sources": [{"upload": location}]}))
        assert "starts with https://" in owner("run", "e", status=1).err
        for given in (location, location.replace("@main", "")):
            assert "starts with https://" in owner("import", given, "--dataset", "f", status=1).err
        owner.append(f"destinations: [{{store: phoenix, dataset: x, url: '{url}'}}]\n")
        for command in ("run", "push", "lock"):
            assert "No token can change `destinations`" in owner(command, "d", status=1).err
    assert asked == []
    assert team.server.project.files().keys() == {"d"}
    assert team.server.dataset().settings.destinations == ()
