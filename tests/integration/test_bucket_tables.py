"""One table in a bucket: racing writers, and other programs. The tests are those that run on a disk."""

from concurrent.futures import ThreadPoolExecutor

import polars as pl
import pytest

from caseline.store import files
from caseline.store import log as logs
from tests.integration.cluster_servers import BUCKET
from tests.store import test_log, test_other_programs
from tests.store.numbers import numbers
from tests.store.test_log import log, rows_of
from tests.store.test_other_programs import clean_up_log, optimize, update, vacuum, z_order

__all__ = ["log"]
pytestmark = pytest.mark.integration


@pytest.fixture
def root(bucket, tmp_path):
    return files.locate(tmp_path, f"s3://{BUCKET}/{tmp_path.name}/store")


def test_another_programs_upkeep_is_no_damage(log, root):
    test_other_programs.test_their_upkeep_changes_no_row_and_is_no_damage(log, root, (optimize, vacuum, clean_up_log))


def test_another_programs_change_is_damage(log):
    test_other_programs.test_their_change_to_the_rows_is_damage(log, update, (z_order, vacuum, clean_up_log))


def test_an_erasure_reaches_another_programs_statistics(log):
    test_other_programs.test_an_erasure_takes_the_text_out_of_their_files_and_statistics(
        log, (z_order, clean_up_log), ()
    )


def test_a_rewrite_that_loses_takes_in_the_winners_rows(log, monkeypatch):
    test_log.test_a_rewrite_that_loses_takes_in_the_winners_rows(log, monkeypatch)


def test_racing_writers_lose_nothing_while_they_compact(root, monkeypatch):
    class NoQueue(dict):
        """Threads race as processes do."""

        def setdefault(self, _, lock):
            return lock

    monkeypatch.setattr(logs, "_turns", NoQueue())
    monkeypatch.setattr(logs, "_COMPACT_EVERY", 8)
    monkeypatch.setattr(logs, "_CHECKPOINT_EVERY", 4)
    with ThreadPoolExecutor(4) as writers:
        list(writers.map(lambda n: numbers(root).append(pl.DataFrame({"n": [n]})), range(32)))
    assert sorted(row[1] for row in rows_of(numbers(root))) == list(range(32))
