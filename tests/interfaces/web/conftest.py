import shutil

import pytest

import caseline
from tests.ingest.traces.making import append, otlp, source
from tests.interfaces.service.conftest import serving
from tests.interfaces.web.browsing import Person
from tests.workbench import WITH_ID, Workbench, table


@pytest.fixture
def site(bench, request):
    if "data" in request.fixturenames:
        request.getfixturevalue("data")  # Before a token is stored.
    with serving(bench) as service:
        service.person = lambda role="owner", name=None: Person(service.url, service.token(name or role, role))
        yield service


@pytest.fixture(scope="session")
def filled(tmp_path_factory):
    """`d` has a holdout, a trace with evidence, a tag and two runs. Each holdout case says SECRET."""
    bench = Workbench(tmp_path_factory.mktemp("filled"))
    rows = table(24)
    bench.write(rows)
    append(bench, otlp(0, answer="What the system said"))
    sources = [{"upload": "a.csv", "columns": WITH_ID}, source()]
    bench.configure(sources=sources, holdout=30, split={"seed": 1}, exports=["inspect"], near_duplicates=False)
    bench.load()
    sides = bench.sides()
    bench.write([row | {"q": f"SECRET {row['id']}"} if sides[row["id"]] else row for row in rows])
    bench.build()
    caseline.open(bench.root).dataset("d").tag("first")
    for name, failing in (("good", "answer 0"), ("bad", "answer 1")):
        with caseline.run("d", "dev", project=bench.root, name=name) as run:
            for case in run.cases:
                is_right = case.answer != failing
                run.record(case, case.answer if is_right else "answer 2", passed=is_right)
    return bench


@pytest.fixture
def data(filled, bench):
    shutil.copytree(filled.root, bench.root, dirs_exist_ok=True)
    return caseline.open(bench.root, author="elsewhere").dataset("d")


@pytest.fixture
def dev(bench, data):
    return sorted(id_ for id_, is_held in bench.sides().items() if not is_held and id_.startswith("r"))
