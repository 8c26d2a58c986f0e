"""One table: rewriting, purging and copying it beside other writers."""

import polars as pl
import pytest
from deltalake import DeltaTable
from upath import UPath

from caseline.core.base.errors import StorageError
from caseline.core.base.failures import storage_errors
from caseline.store import files
from caseline.store.delta import parts
from caseline.store.delta.engine import Handle
from tests.store.numbers import numbers

IS_ONE = pl.col("n") == 1


@pytest.fixture
def log(root):
    log = numbers(root)
    for n in range(3):
        log.append(pl.DataFrame({"n": [n, n + 10], "text": [f"secret {n}", "other"]}))
    return log


@pytest.fixture
def root(tmp_path):
    return UPath(tmp_path / "store")


def blank(rows):
    return rows.with_columns(text=None)


def rows_of(log):
    """The table's rows, which other readers of Delta must agree on."""
    own = log.scan().collect()
    assert log.verify() == []
    options = files.engine_options(log.path)
    assert (
        pl.read_delta(DeltaTable(str(log.path), storage_options=options), storage_options=options)
        .sort("seq")
        .equals(own)
    )
    return own.rows()


def parts_of(log):
    return {path.name for path in files.below(log.path) if path.parent.name == "log"}


def is_stored(log, text):
    return any(
        text.encode() in path.read_bytes()
        or (path.suffix == ".parquet" and text in str(pl.read_parquet(path.read_bytes()).rows()))
        for path in files.below(log.path.parent)
    )


def once_before(monkeypatch, function, is_the_moment, other_work):
    """Do other work just before the first call of a function of `files` for a path that fits."""
    real, left = getattr(files, function), [other_work]

    def interrupted(path, *arguments, **options):
        if left and is_the_moment(path):
            left.pop()()
        return real(path, *arguments, **options)

    monkeypatch.setattr(files, function, interrupted)


def once_before_deltalake(monkeypatch, method, other_work):
    """Do other work after a writer has opened the table, and just before deltalake commits for it."""
    real, left = getattr(Handle, method), [other_work]

    def interrupted(*arguments, **options):
        if left:
            left.pop()()
        return real(*arguments, **options)

    monkeypatch.setattr(Handle, method, interrupted)


def entries_of(log):
    return sorted(path.name for path in files.below(log.path / "_delta_log") if path.suffix == ".json")


def erase_one(log):
    log.rewrite(IS_ONE, blank)
    log.purge()


def test_a_rewrite_replaces_only_the_parts_with_its_rows_and_a_purge_leaves_no_trace(log):
    before, parts = rows_of(log), parts_of(log)
    files.write(log.path / ".killed.draft", b"secret 1")
    assert log.rewrite(IS_ONE, blank) == 1 and is_stored(log, "secret 1")
    log.purge()
    assert rows_of(log) == [(3, 1, None) if row[1] == 1 else row for row in before]
    assert not is_stored(log, "secret 1") and len(parts & parts_of(log)) == 2


def test_with_nothing_to_do_there_is_no_commit(log):
    entries = entries_of(log)
    assert log.rewrite(pl.col("n") == 99, blank) == 0
    log.purge()
    assert entries_of(log) == entries


def test_a_rewrite_may_not_drop_a_row(log):
    with pytest.raises(ValueError, match="keep every row"):
        log.rewrite(IS_ONE, lambda rows: rows.clear())


def test_a_rewrite_that_loses_takes_in_the_winners_rows(log, monkeypatch):
    late = pl.DataFrame({"n": [1], "text": ["secret 1"]})
    once_before_deltalake(monkeypatch, "write", lambda: log.append(late))
    assert log.rewrite(IS_ONE, blank) == 2
    log.purge()
    assert not is_stored(log, "secret 1") and len(rows_of(log)) == 7


def test_a_writer_whose_part_is_purged_before_its_commit_writes_it_again(log, monkeypatch):
    once_before_deltalake(monkeypatch, "write", log.purge)
    log.append(pl.DataFrame({"n": [7]}))
    assert rows_of(log)[6:] == [(7, 7, None)]


def test_a_writer_whose_reading_is_purged_decides_again(log):
    calls = []

    def decide(rows):
        calls.append(None if calls else erase_one(log))
        return rows.filter(IS_ONE).collect(), None

    log.change(decide)
    assert rows_of(log)[6:] == [(7, 1, None)] and len(calls) == 2


@pytest.mark.parametrize("method", ["compact", "write", "checkpoint"])
def test_a_compaction_brings_back_no_row_from_before_a_rewrite(log, monkeypatch, method):
    once_before_deltalake(monkeypatch, method, lambda: erase_one(log))
    log.tidy()
    assert not is_stored(log, "secret 1")
    assert len(rows_of(log)) == 6


def test_a_compaction_that_loses_to_a_rewrite_leaves_no_file(log, monkeypatch):
    once_before_deltalake(monkeypatch, "compact", lambda: log.rewrite(IS_ONE, blank))
    log.tidy()
    assert [name for name in parts_of(log) if name.startswith("part-00000-")] == []
    assert rows_of(log)[2] == (3, 1, None)


def test_a_compaction_keeps_the_rows_of_a_writer_that_overtakes_it(log, monkeypatch):
    once_before_deltalake(monkeypatch, "compact", lambda: log.append(pl.DataFrame({"n": [7]})))
    log.tidy()
    assert rows_of(log)[6:] == [(7, 7, None)]


def test_a_compaction_cannot_commit_a_file_that_a_purge_may_have_deleted(log, monkeypatch):
    files.write(log.path / "unused.parquet", b"")
    once_before_deltalake(monkeypatch, "compact", log.purge)
    log.tidy()
    assert len(parts_of(log)) == 3
    assert len(rows_of(log)) == 6


def test_a_writer_whose_commit_stands_though_the_reply_is_lost_does_not_repeat_it(log, monkeypatch):
    write = Handle.write

    def without_reply(*arguments, **options):
        write(*arguments, **options)
        raise OSError("The connection was reset")

    monkeypatch.setattr(Handle, "write", without_reply)
    log.append(pl.DataFrame({"n": [7]}))
    assert rows_of(log)[6:] == [(7, 7, None)]


def test_frames_are_written_one_after_another_and_commit_together(log):
    entries, files_so_far = entries_of(log), []

    def frames():
        for n in (7, 8, 9):
            files_so_far.append(len(parts_of(log)))
            yield pl.DataFrame({"n": [n]})

    log.change(lambda _: (frames(), None))
    assert files_so_far == [3, 4, 5]
    assert len(entries_of(log)) == len(entries) + 1
    assert rows_of(log)[6:] == [(7, 7, None), (8, 8, None), (9, 9, None)]


def test_frames_that_fail_midway_leave_nothing(log):
    before = parts_of(log)

    def frames():
        yield pl.DataFrame({"n": [7]})
        raise ValueError("A bad row")

    with pytest.raises(ValueError, match="A bad row"):
        log.change(lambda _: (frames(), None))
    assert parts_of(log) == before


def test_a_large_frame_becomes_parts_of_bounded_size_and_a_large_part_is_rewritten_in_batches(log, monkeypatch):
    many = pl.DataFrame({"n": [1, 2] * 50, "text": "x" * 92})
    monkeypatch.setattr(parts, "_PART_BYTES", 6000)
    log.append(many)
    assert len(parts_of(log)) == 3 + 2
    monkeypatch.setattr(parts, "_PACKED_BATCH_BYTES", 400)
    heights = []
    assert log.rewrite(IS_ONE, lambda rows: heights.append(rows.height) or blank(rows)) == 51
    assert max(heights) < 25
    assert [row[1:] for row in rows_of(log)[6:]] == [(1, None), (2, "x" * 92)] * 50


def test_a_reader_whose_files_are_purged_is_told_to_try_again(log):
    rows = log.scan()
    erase_one(log)
    with pytest.raises(StorageError, match="changed while it was read"), storage_errors():
        rows.collect()


def test_upkeep_spares_the_files_of_a_running_reader(log):
    rows, before = log.scan(), rows_of(log)
    log.tidy()
    assert rows.collect().rows() == before == rows_of(log)
    log.tidy(retention_hours=0)
    assert len(parts_of(log)) == 1 and rows_of(log) == before


def test_a_copy_is_whole_though_its_files_are_purged_meanwhile(log, root, monkeypatch):
    backup = numbers(root.with_name(f"{root.name}-backup"))
    once_before(monkeypatch, "write", lambda path: path.parent == backup.path, lambda: erase_one(log))
    log.copy_to(backup.path)
    assert rows_of(backup) == rows_of(log) and not is_stored(backup, "secret 1")
    max(files.below(backup.path / "_delta_log")).unlink()
    assert "is missing" in backup.verify()[0].problem


def test_others_read_a_table_from_its_checkpoint_alone(log):
    log.tidy()
    log.append(pl.DataFrame({"n": [7]}))
    before = rows_of(log)
    for number in range(4):
        (log.path / "_delta_log" / f"{number:020}.json").unlink()
    assert rows_of(log) == before


def test_writers_checkpoint_often_and_compact_now_and_then(log, monkeypatch):
    monkeypatch.setattr("caseline.store.log._CHECKPOINT_EVERY", 4)
    monkeypatch.setattr("caseline.store.log._COMPACT_EVERY", 8)
    files_in_use = []
    for n in range(5):
        log.append(pl.DataFrame({"n": [n]}))
        files_in_use.append(len(DeltaTable(str(log.path)).file_uris()))
    assert files_in_use == [4, 5, 6, 7, 1]
    assert sorted(int(path.name[:20]) for path in log.path.glob("_delta_log/*.checkpoint.parquet")) == [4, 10]
    assert len(rows_of(log)) == 11
