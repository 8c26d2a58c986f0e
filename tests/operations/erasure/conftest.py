import pytest

import caseline
from tests.workbench import WITH_ID, table

SECRET = "Ann Example"


def people(count=30):
    """`r3` is the one to erase."""
    rows = [row | {"team": f"team {n // 3}"} for n, row in enumerate(table(count))]
    rows[3]["q"] = f"I am {SECRET}"
    return rows


@pytest.fixture
def data(bench):
    bench.upload(people(), WITH_ID, split={"seed": 1}, exports=["inspect"], near_duplicates=False)
    bench.build()
    return caseline.open(bench.root, author="tester").dataset("d")
