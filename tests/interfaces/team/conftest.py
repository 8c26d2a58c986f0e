"""A server, and checkouts that use it."""

import shutil

import pytest

from tests.interfaces.service.conftest import serving
from tests.interfaces.team.checkouts import Team
from tests.workbench import table


@pytest.fixture
def team(bench, cli, monkeypatch, tmp_path):
    with serving(bench) as service:
        yield Team(service, cli, monkeypatch, tmp_path)


@pytest.fixture
def ada(team):
    """An admin's checkout, from which 20 cases were imported as `d`."""
    checkout = team.checkout("ada", "admin")
    checkout.write(table(20))
    checkout("import", "a.csv", "--dataset", "d", "--id", "id", "--input", "q", "--output", "a", "--seed", 1)
    return checkout


@pytest.fixture
def branches(team, ada):
    """Two checkouts that start from the same lock."""
    ada("lock")
    shutil.copytree(ada.root, ada.root.with_name("bo"))
    return ada, team.checkout("bo", "member")
