"""What another program does to a table with deltalake, and what a power cut leaves of deltalake's own work."""

import random
import shutil
from datetime import UTC, datetime

import polars as pl
import pytest
from deltalake import DeltaTable, WriterProperties, write_deltalake

from caseline.core.base.errors import DamagedStoreError
from caseline.store import files
from caseline.store.delta import tally
from caseline.store.delta.engine import Handle
from caseline.store.memory import MEMORY
from tests.store.numbers import numbers
from tests.store.test_log import blank, entries_of, erase_one, is_stored, log, root, rows_of

__all__ = ["log", "root"]


def theirs(log):
    return DeltaTable(str(log.path), storage_options=files.engine_options(log.path))


def optimize(log):
    theirs(log).optimize.compact()


def z_order(log):
    """Into several files, each with rows from all over the table."""
    theirs(log).optimize.z_order(["text", "n"], target_size=1, writer_properties=WriterProperties(write_batch_size=2))


def vacuum(log):
    theirs(log).vacuum(retention_hours=0, dry_run=False, enforce_retention_duration=False, full=True)


def checkpoint(log):
    theirs(log).create_checkpoint()


def clean_up_log(log):
    theirs(log).alter.set_table_properties({"delta.logRetentionDuration": "interval 0 days"})
    checkpoint(log)
    theirs(log).cleanup_metadata()


def keep_statistics(log):
    theirs(log).alter.set_table_properties({"delta.dataSkippingNumIndexedCols": "32"})


def do(log, *steps):
    for step in steps:
        step(log)
    MEMORY.forget_all()


def update(log):
    theirs(log).update(new_values={"text": "other words"}, predicate="n = 1")


def delete(log):
    theirs(log).delete("seq = 6")


def append(log):
    row = pl.DataFrame({"seq": [7], "n": [7], "text": ["theirs"]})
    write_deltalake(theirs(log), row, mode="append")


def swap(log):
    theirs(log).update({"n": "10 - n"}, predicate="seq <= 2")


def go_back(log):
    theirs(log).restore(2)


UPKEEP = [
    (checkpoint,),
    (optimize,),
    (z_order, vacuum),
    (clean_up_log,),
    (optimize, vacuum, clean_up_log),
]


def named(steps):
    return "-".join(step.__name__ for step in steps)


@pytest.mark.parametrize("steps", UPKEEP, ids=named)
def test_their_upkeep_changes_no_row_and_is_no_damage(log, root, steps):
    before, token = rows_of(log), log.token()
    do(log, *steps)
    assert rows_of(log) == before
    assert log.token() == token
    backup = numbers(root.with_name(f"{root.name}-backup"))
    log.copy_to(backup.path)
    assert rows_of(backup) == before
    log.append(pl.DataFrame({"n": [7]}))
    assert rows_of(log) == [*before, (7, 7, None)]


def test_a_cleanup_leaves_no_seal(log):
    """Or the tests that use one would show nothing."""
    do(log, clean_up_log)
    assert not [path for path in files.below(log.path / "_delta_log") if b"caselineSeal" in path.read_bytes()]


@pytest.mark.parametrize("after", [(), (z_order, vacuum, clean_up_log)], ids=["alone", "hidden"])
@pytest.mark.parametrize("change", [update, delete, append, swap, go_back])
def test_their_change_to_the_rows_is_damage(log, change, after):
    do(log, change, *after)
    [damage] = log.verify()
    assert "another program" in damage.problem
    assert "delete" not in damage.remedy.lower()
    with pytest.raises(DamagedStoreError):
        log.scan()


def test_their_change_can_be_undone_as_the_advice_says(log):
    before = rows_of(log)
    do(log, update)
    assert "RESTORE to version 3" in log.verify()[0].remedy
    theirs(log).restore(3)
    assert rows_of(log) == before


def test_their_change_can_be_kept_after_a_vacuum(log):
    do(log, update, vacuum)
    assert "RESTORE" not in log.verify()[0].remedy
    assert log.accept()
    assert rows_of(log)[2] == (3, 1, "other words")


def test_a_table_that_lost_a_row_from_its_middle_is_not_accepted(log):
    theirs(log).delete("seq = 2")
    entries = entries_of(log)
    assert "--accept" not in log.verify()[0].remedy
    with pytest.raises(DamagedStoreError):
        log.accept()
    assert entries_of(log) == entries


def test_a_table_that_went_back_is_noticed_though_their_commits_make_up_the_number(log):
    (log.path / "_delta_log" / entries_of(log)[-1]).unlink()
    do(log, optimize, vacuum, clean_up_log)
    assert "is not the commit that was made" in log.verify()[0].problem


@pytest.mark.parametrize("between", [(), (vacuum,)], ids=["", "vacuumed"])
@pytest.mark.parametrize("steps", [(optimize, z_order), (optimize, checkpoint), (z_order, clean_up_log)], ids=named)
def test_an_erasure_takes_the_text_out_of_their_files_and_statistics(log, steps, between):
    do(log, keep_statistics, *steps)
    assert "secret 2" in str(pl.DataFrame(theirs(log).get_add_actions(flatten=True)).rows())
    log.rewrite(pl.col("n") == 2, blank)
    do(log, *between)
    log.purge()
    assert not is_stored(log, "secret 2")
    assert rows_of(log)[4] == (5, 2, None)
    entries = entries_of(log)
    log.purge()
    assert entries_of(log) == entries


def test_an_erasure_takes_the_text_out_of_their_conditions_and_their_feed_of_changes(log):
    theirs(log).alter.set_table_properties({"delta.enableChangeDataFeed": "true"})
    theirs(log).update(new_values={"n": 1}, predicate="text = 'secret 1'")
    theirs(log).compact_logs(1, 5)
    erase_one(log)
    assert not is_stored(log, "secret 1")
    assert len(rows_of(log)) == 6


@pytest.mark.parametrize("seed", [0, *(pytest.param(seed, marks=pytest.mark.integration) for seed in range(1, 8))])
def test_any_mix_of_writes_and_upkeep_keeps_the_rows_in_order(log, seed):
    chance, expected = random.Random(seed), rows_of(log)
    for _ in range(20):
        step = chance.choice(["append", "append", "blank", "tidy", optimize, z_order, vacuum, checkpoint, clean_up_log])
        if step == "append":
            new = [(chance.randrange(4), f"text {chance.random()}") for _ in range(chance.randint(1, 3))]
            log.append(pl.DataFrame(new, ["n", "text"], orient="row"))
            expected += [(len(expected) + 1 + place, *row) for place, row in enumerate(new)]
        elif step == "blank":
            chosen = chance.randrange(4)
            log.rewrite(pl.col("n") == chosen, blank)
            log.purge()
            expected = [(seq, n, None if n == chosen else text) for seq, n, text in expected]
        elif step == "tidy":
            log.tidy(retention_hours=0)
        else:
            do(log, step)
        with MEMORY.keeping(10**9 * chance.randrange(2)):
            assert log.scan().collect().rows() == expected
    assert rows_of(log) == expected


def test_small_parts_on_both_sides_of_a_large_one_are_read_in_order(log):
    chance = random.Random(0)
    log.append(pl.DataFrame({"text": [chance.randbytes(1000).hex() for _ in range(1100)]}))
    for _ in range(2):
        log.append(pl.DataFrame({"n": [7]}))
        log.append(pl.DataFrame({"n": [8]}))
        log.tidy()
    assert len(theirs(log).file_uris()) == 2
    assert [row[0] for row in rows_of(log)] == list(range(1, 1111))


def test_the_tally_of_known_rows_never_changes():
    """Tallies are stored, so no release of a library may give another."""
    rows = pl.DataFrame(
        {
            "seq": [1, 2],
            "text": ["é", None],
            "bytes": [b"\x00", b""],
            "share": [-0.5, 0.1],
            "flag": [True, False],
            "time": [datetime(2020, 1, 1, tzinfo=UTC), None],
        }
    )
    assert tally.of_rows(rows) == 6998652353035684256
    assert tally.total(tally.of_rows(row) for row in rows.iter_slices(1)) == tally.of_rows(rows.reverse())


class TestPowerCut:
    """deltalake names its files before their bytes are on the disk."""

    @pytest.mark.parametrize("left", [b"", b'{"commitInfo":{"time', b"\0" * 512], ids=["empty", "cut", "zeros"])
    def test_an_entry_that_was_never_acknowledged_does_not_count(self, log, left):
        before = rows_of(log)
        (log.path / "_delta_log" / f"{4:020}.json").write_bytes(left)
        assert log.scan().collect().rows() == before
        assert "No row is lost" in log.verify()[0].remedy
        log.append(pl.DataFrame({"n": [7]}))
        assert rows_of(log) == [*before, (7, 7, None)]

    def test_an_acknowledged_entry_is_never_taken_for_one(self, log):
        (log.path / "_delta_log" / f"{3:020}.json").write_bytes(b"")
        with pytest.raises(DamagedStoreError, match="is empty"):
            log.scan()

    def test_a_first_entry_that_is_torn_is_no_table(self, root):
        files.write(root / "log/_delta_log" / f"{0:020}.json", b"")
        numbers(root).append(pl.DataFrame({"n": [7]}))
        assert rows_of(numbers(root)) == [(1, 7, None)]

    @pytest.mark.parametrize("keeps_size", [False, True])
    def test_a_compaction_whose_file_is_torn_loses_no_row(self, log, keeps_size):
        before = rows_of(log)
        Handle(log.path, 3).compact()
        [merged] = log.path.glob("part-00000-*")
        merged.write_bytes(b"\0" * merged.stat().st_size * keeps_size)
        assert log.scan().collect().rows() == before
        log.append(pl.DataFrame({"n": [7]}))
        assert rows_of(log) == [*before, (7, 7, None)]

    def test_a_torn_checkpoint_holds_up_no_write(self, log):
        before = rows_of(log)
        checkpoint(log)
        for path in (log.path / "_delta_log").glob("*checkpoint*"):
            path.write_bytes(b"")
        log.append(pl.DataFrame({"n": [7]}))
        assert rows_of(log) == [*before, (7, 7, None)]


def test_a_log_that_is_written_anew_survives_their_cleanup(log):
    before = rows_of(log)
    (log.path / "_delta_log" / f"{1:020}.json").unlink()
    assert log.accept()
    do(log, optimize, vacuum, clean_up_log)
    assert rows_of(log) == before
    shutil.rmtree(log.path.parent / "witnesses")
    do(log)
    assert rows_of(log) == before
