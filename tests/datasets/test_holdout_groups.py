"""`holdout_by`: a new case takes the side of its group."""

import random

import pytest

import caseline
from tests.datasets.test_holdout import drawn
from tests.ingest.traces.making import append, otlp, source
from tests.workbench import WITH_ID, table


def sides_by(bench, key):
    found = {}
    for case in bench.cases().values():
        found.setdefault(str(case["metadata"].get(key)), set()).add(case["holdout"])
    return found


@pytest.mark.integration
@pytest.mark.parametrize("seed", range(3))
def test_no_group_straddles_and_no_case_moves_however_the_cases_come(bench, cli, seed):
    chance = random.Random(seed)
    rows = [row | {"user": chance.choice([str, int])(chance.randrange(15))} for row in table(90, 100 * seed)]
    seen = {}
    for end in (30, 60, 90):
        bench.upload(rows[end // 9 : end], WITH_ID, "a.jsonl", holdout=40, holdout_by="user")
        assert bench.load().errors == []
        caseline.open(bench.root).dataset("d").add(f"typed {end}", "x", metadata={"user": chance.randrange(15)})
        assert all(seen.setdefault(id_, side) == side for id_, side in bench.sides().items())
    assert set(map(frozenset, sides_by(bench, "user").values())) == {frozenset([True]), frozenset([False])}
    assert cli("check", "d", "--json").json["checks"]["group_leakage"]["passed"]


def test_a_case_without_a_group_goes_by_its_id(bench):
    rows = [row | {"user": "" if n else "one"} for n, row in enumerate(table(30))]
    for key, more in (("d", {"holdout_by": "user"}), ("plain", {})):
        bench.upload(rows, WITH_ID, key=key, holdout=40, **more)
        bench.load(key)
    assert bench.sides() == bench.sides("plain")


def test_a_group_that_straddles_already_is_reported_and_gets_no_more_dev_cases(bench, cli):
    bench.upload([row | {"user": "one"} for row in table(10)], WITH_ID, holdout=40)
    bench.load()
    before = bench.sides()
    bench.upload([row | {"user": "one"} for row in table(15)], WITH_ID, holdout_by="user")
    assert any("5 new cases belong to a group that has cases on both sides" in line for line in bench.load().warnings)
    assert bench.sides() == before | {f"r{n}": True for n in range(10, 15)}
    assert cli("check", "d", "--json").json["checks"]["group_leakage"]["count"] == sum(bench.sides().values())


def test_a_column_that_no_case_has_is_refused_before_any_side_is_final(bench):
    bench.upload([row | {"user": "one"} for row in table(10)], WITH_ID, holdout=40, holdout_by="usr")
    assert "`holdout_by: usr` names no column" in bench.load().errors[0] and bench.version() == 0
    bench.configure(holdout_by="user")
    assert bench.load().errors == [] and len(set(bench.sides().values())) == 1


def test_near_duplicates_take_one_side(bench, cli):
    texts = [" ".join(f"word{n}x{place}" for place in range(10)) for n in range(20)]
    rows = [
        {"id": f"{n}.{copy}", "q": f"{text} end{copy}", "a": "x"} for copy in range(3) for n, text in enumerate(texts)
    ]
    for end in (40, 60):
        bench.upload(rows[:end], WITH_ID, holdout=40, holdout_by="near_duplicates")
        bench.load()
    sides = bench.sides()
    assert all(len({sides[f"{n}.{copy}"] for copy in range(3)}) == 1 for n in range(20)) and any(sides.values())
    assert cli("check", "d", "--json").json["checks"]["near_duplicate_leakage"]["holdout"] == 0


@pytest.mark.parametrize("holdout_by", [None, "near_duplicates"])
def test_a_chain_of_most_cases_goes_by_its_ids(bench, holdout_by):
    rows = [row | {"q": f"one two three four five six seven eight nine {row['id']}"} for row in table(60)]
    bench.upload(rows, WITH_ID, holdout=40, holdout_by=holdout_by)
    assert bench.load().errors == []
    assert bench.sides() == {row["id"]: drawn(row["id"], 40) for row in rows}


def test_redaction_merges_no_groups(bench):
    bench.configure(sources=[source(redact=True)], holdout=40, holdout_by="session")
    for start in (0, 12):
        append(bench, *(otlp(n, **{"session.id": f"user{n % 12}@example.com"}) for n in range(start, start + 12)))
        bench.load()
    groups = sides_by(bench, "session")
    assert len(groups) == 12 and set(map(frozenset, groups.values())) == {frozenset([True]), frozenset([False])}
    assert [path.name for path in bench.files_with("example.com")] == ["traces.jsonl"]
