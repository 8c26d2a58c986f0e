"""A store with every kind of table, as other programs read it and look after it."""

import subprocess
import sys

import polars as pl
import pytest
from deltalake import DeltaTable, QueryBuilder
from polars.testing import assert_frame_equal

import caseline
from caseline import operations
from caseline.store import tables
from caseline.store.log import Log
from tests import toy_model
from tests.operations.integrity.sample import forget_what_was_read
from tests.store.test_other_programs import clean_up_log, optimize, theirs, vacuum
from tests.workbench import WITH_ID, table

pytestmark = pytest.mark.integration


@pytest.fixture
def filled(sample, monkeypatch):
    """The sample's inputs have images, so the table of vectors is that of a second dataset."""
    toy_model.install(sample, monkeypatch)
    sample.upload(table(5, start=100), WITH_ID, "e.csv", "e", embeddings="model", exports=[])
    sample.build("e")
    return sample


def tables_of(sample):
    return [log for log in tables.every(sample.project.store) if log.token()]


def check_readers(sample):
    """deltalake's own engine and polars each give the rows that Caseline does. Returns all of them as text."""
    texts, store = [], sample.project.store
    for log in tables_of(sample):
        by_polars = pl.read_delta(str(log.path)).sort("seq")
        query = QueryBuilder().register("log", DeltaTable(str(log.path))).execute("select * from log order by seq")
        assert_frame_equal(pl.DataFrame(query.read_all()), by_polars)
        assert_frame_equal(Log(log.path, by_polars.schema, store).scan().collect(), by_polars)
        texts.append(str(by_polars.rows()))
    return " ".join(texts)


def test_the_tables_of_these_tests_are_all_that_a_store_has(filled):
    store = filled.project.store
    kinds = {path.name for path in (*store.tables, *store.folder("d").tables)}
    assert {log.path.name for log in tables_of(filled)} == kinds
    assert {log.path.path for log in tables_of(filled)} == {str(p.parent) for p in filled.store.rglob("_delta_log")}


def test_upkeep_reaches_every_table(whole):
    assert [log for log in whole.store.rglob("_delta_log") if not any(log.glob("*.checkpoint.parquet"))] == []


def test_deltalake_and_polars_read_every_table_before_and_after_an_erasure_and_a_compaction(filled):
    assert "question 101" in check_readers(filled)
    filled.data.erase("r2")
    caseline.open(filled.root).dataset("e").erase("r101")
    assert "question 101" not in check_readers(filled)

    filled.data.edit("r1", expected="once more")
    cases = str(filled.dataset().folder.cases)
    before = len(DeltaTable(cases).file_uris())
    operations.datasets.upkeep(filled.caller)
    assert len(DeltaTable(cases).file_uris()) < before
    assert "once more" in check_readers(filled)


def test_their_upkeep_of_every_table_changes_no_answer_and_is_no_damage(sample):
    sample.data.edit("r1", expected="once more")
    sample.build()
    expected = sample.answers()
    for log in tables_of(sample):
        for step in (optimize, vacuum, clean_up_log):
            step(log)
    assert sample.answers() == expected
    assert sample.verify().harms == []
    assert sample.data.edit("r1", expected="and again").ids == ("r1",)


def test_their_change_to_a_row_of_any_table_is_caught(sample):
    changed = tables_of(sample)
    for log in changed:
        column = next(field.name for field in theirs(log).schema().fields if field.type.type == "string")
        theirs(log).update(new_values={column: "theirs"}, predicate="seq = 1")
    forget_what_was_read()
    harms = [str(harm) for harm in sample.verify().harms if "another program" in str(harm)]
    for log in changed:
        assert any(f"{log.path.path.removeprefix(f'{sample.store}/')}/_delta_log" in harm for harm in harms)


def test_a_read_does_not_import_deltalake(sample):
    """That would add to the time of every command. The sample's tables have just been compacted."""
    program = (
        "import caseline, sys; data = caseline.open(sys.argv[1]).dataset('d');"
        "data.cases(split='val'); data.queue.votes(); print('deltalake' in sys.modules)"
    )
    assert subprocess.check_output([sys.executable, "-c", program, sample.root], text=True).strip() == "False"
