"""`make soak`, cut short."""

import pytest

from tests.soak import faults_of, soak
from tests.workbench import WITH_ID, table


@pytest.mark.integration
def test_kills_among_racing_writers_lose_nothing_that_was_acknowledged(tmp_path):
    counts, faults = soak(tmp_path, kills=20, pause=0.3)
    assert counts and faults == []


@pytest.mark.integration
def test_a_lost_write_would_be_noticed(bench):
    bench.upload(table(4), WITH_ID, exports=["inspect"], near_duplicates=False)
    bench.load()
    kept = {"kind": "add", "id": "r1", "version": 2, "answer": "answer 1"}
    lost = [kept | {"answer": "other"}, kept | {"version": 9}, {"kind": "erase", "id": "r1"}]
    assert list(faults_of(bench, [kept, *lost])) == [f"Lost or wrong: {receipt}" for receipt in lost]
