"""A server that keeps tables in memory gives the answers of a command that reads them afresh."""

import random

import polars as pl
import pytest

import caseline
from caseline import operations
from caseline.datasets import filters, holdouts, listing
from caseline.datasets.query import Query
from caseline.operations.caller import Caller
from caseline.store.history import History
from caseline.store.memory import MEMORY
from tests.operations.integrity.sample import flipped, forget_what_was_read
from tests.workbench import WITH_ID, table


@pytest.mark.integration
def test_it_sees_each_commit_an_erasure_and_damage(bench, monkeypatch):
    bench.upload(table(8), WITH_ID, holdout=30)
    bench.load()
    data = caseline.open(bench.root).dataset("d")
    changes = [lambda: data.edit("r1", expected="new"), lambda: data.erase("r2"), lambda: data.remove("r3")]
    for change in (*changes, lambda: operations.datasets.upkeep(Caller.local(bench.root))):
        monkeypatch.setattr(MEMORY, "budget", 10**9)
        bench.cases()
        change()
        remembered = bench.cases(), bench.cases(version=8)
        assert bench.dataset().log.scan() is bench.dataset().log.scan()
        monkeypatch.setattr(MEMORY, "budget", 0)
        forget_what_was_read()
        assert remembered == (bench.cases(), bench.cases(version=8))

    monkeypatch.setattr(MEMORY, "budget", 10**9)
    for part in bench.root.glob("store/datasets/d/cases/*.parquet"):
        part.write_bytes(flipped(part.read_bytes(), 100))
    with pytest.raises(caseline.DamagedStoreError):
        bench.cases()


@pytest.mark.parametrize("seed", range(20))
def test_the_short_ways_agree_with_the_plain_ones(seed):
    draw = random.Random(seed)
    ids = [draw.randrange(12) for _ in range(30)]
    rows = pl.DataFrame(
        {
            "seq": range(1, 31),
            "version": draw.sample(range(1, 31), 30),
            "added": [draw.randrange(4) for _ in ids],
            "id": list(map(str, ids)),
            "holdout": [id_ % 3 == 0 for id_ in ids],
            "twin": [draw.choice([*"abcdefghijkl", None]) for _ in ids],
        }
    )
    offset, limit = draw.randrange(20), draw.randint(1, 12)
    in_order = rows.sort("added", "version", descending=True)
    assert listing.newest_first(rows, offset, limit).equals(in_order.slice(offset, limit))
    counts = pl.col("id").is_last_distinct() | pl.col("twin").is_first_distinct()
    guarded = rows.filter(counts & pl.col("holdout"))["twin"].drop_nulls()
    assert set(holdouts.own_twins(History(rows.lazy()), 30)) == set(guarded)


@pytest.mark.integration
def test_a_search_finds_what_its_plain_test_finds(bench):
    texts = ["ALİ", "\u212aelvin", 'say "hi", ok', "line\nbreak", "ΟΔΟΣ", "a.b*", "back\\slash", "tab\tn"]
    bench.upload([{"id": f"r{n}", "q": text, "a": "x"} for n, text in enumerate(texts)], WITH_ID, "a.jsonl")
    bench.load()
    every = bench.dataset().log.read().latest()
    for text in (*texts, "ali", "kel", '", o', "\n", "*", "r1", "q", "\x01"):
        found = operations.cases.browse(Caller.local(bench.root), "d", Query(text=text)).rows["id"]
        assert set(found) == set(every.filter(filters.in_json(("id", *filters.SEARCHED), text))["id"]), text
        assert len(found) or text in ("q", "\x01")
