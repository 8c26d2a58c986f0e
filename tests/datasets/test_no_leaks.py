"""With default settings, neither a test or holdout case nor a copy of one reaches train."""

import json
import shutil

import pytest

import caseline
from caseline import operations
from caseline.core.base.errors import ConflictError
from caseline.core.model import near
from caseline.curation.editor import Edit, NewCase
from caseline.datasets.query import Query
from caseline.datasets.splits.split import split
from caseline.evals.exports import request
from caseline.operations.caller import Caller
from tests.datasets.test_holdout import drawn
from tests.datasets.tickets import by_number, exported, near_copy, numbers_in, places, sentence, sizes, tickets
from tests.workbench import QA, WITH_ID


def sources(**pins):
    return [
        {"upload": f"{name}.csv", "columns": WITH_ID} | ({"split": pin} if pin else {}) for name, pin in pins.items()
    ]


def built(bench, key="d", **options):
    report = bench.build(key, until="splits", **options)
    assert report.errors == []
    return places(bench, key)


def moves(before, after):
    return sorted((before[n], after[n]) for n in before if before[n] != after[n])


def test_a_file_that_was_written_by_hand_grows_without_moving_a_case(bench):
    bench.upload(tickets(200))
    before = built(bench)
    bench.write(tickets(300))
    assert before.items() <= built(bench).items()
    assert sizes(bench) == [210, 45, 45]


@pytest.mark.needs_store("It replaces the store.")
def test_a_clone_with_a_new_store_keeps_the_seed(bench, cli):
    bench.upload(tickets(150), exports=[])
    tested, seed = numbers_in(built(bench), "test"), split(bench.snapshot()).seed
    bench.write(tickets(170))
    for ignored in ("store", ".caseline"):
        shutil.rmtree(bench.root / ignored)
    cli("run", "--new-store")
    assert split(bench.snapshot()).seed == seed
    assert not tested & numbers_in(places(bench), "train")


@pytest.mark.parametrize("at_once", [True, False], ids=["in one load", "in a later load"])
def test_near_duplicates_share_a_side_and_a_set(bench, at_once):
    rows = tickets(60)
    both = rows + [near_copy(row) for row in rows]
    for version in [both] if at_once else [rows, both]:
        bench.upload(version, WITH_ID, holdout=30)
        found = built(bench)
    assert {row["n"]: found[f"{row['n']}copy"] for row in rows} == {row["n"]: found[row["n"]] for row in rows}
    assert numbers_in(found, "holdout") >= {row["n"] for row in rows if drawn(row["id"], 30)}
    assert set(found.values()) == {"train", "val", "test", "holdout"}


def test_one_search_serves_sides_sets_and_checks(bench, monkeypatch):
    searches, search = [], near.search_distinct
    monkeypatch.setattr(near, "search_distinct", lambda *given, **named: searches.append(1) or search(*given, **named))
    bench.upload(tickets(30), holdout=30, exports=[])
    bench.build()
    assert len(searches) == 1


def test_a_copy_of_a_test_case_that_is_gone_is_in_test(bench):
    rows = tickets(40)
    bench.upload(rows, WITH_ID)
    tested = numbers_in(built(bench), "test")
    bench.write([near_copy(row) if row["n"] in tested else row for row in rows])
    assert numbers_in(built(bench), "test") == {f"{n}copy" for n in tested}


@pytest.mark.integration
@pytest.mark.parametrize("copy", [lambda row: row | {"id": f"{row['id']}copy", "n": f"{row['n']}copy"}, near_copy])
def test_a_train_case_whose_copy_is_pinned_to_test_later_is_withheld_and_counted(bench, cli, copy):
    rows = tickets(40)
    bench.upload(rows, WITH_ID, exports=["full"])
    trained = sorted(numbers_in(built(bench), "train"))
    bench.write([copy(row) for row in rows if row["n"] in trained[:5]], "b.csv")
    bench.configure(sources=sources(a=None, b="test"))
    assert "5 cases are withheld from train" in cli("run").err
    assert numbers_in(exported(bench), "train") == set(trained[5:])
    assert cli("split", "d", "--json").json["withheld"] == 5
    assert "5 cases are withheld" in cli("export", "d", "--format", "full", "--split", "train").err


@pytest.mark.integration
@pytest.mark.parametrize("place", ["test", "holdout"])
@pytest.mark.parametrize("edited", ["train", "other"])
def test_a_train_case_that_an_edit_makes_a_near_copy_is_withheld(bench, place, edited):
    bench.upload(tickets(40), WITH_ID, holdout=30, exports=["full"])
    before = built(bench)
    trained, other = min(numbers_in(before, "train")), min(numbers_in(before, place))
    changed, model = (trained, other) if edited == "train" else (other, trained)
    bench.editor().edit([Edit(f"r{changed}", input=f"{sentence(int(model))} please")])
    bench.build()
    assert places(bench) == before | {trained: None}
    assert trained not in exported(bench)


@pytest.mark.parametrize("ends", [("train", "holdout"), ("train", "test"), ("val", "test")])
def test_a_new_case_between_two_places_is_withheld_and_costs_no_other_its_place(bench, ends):
    bench.upload(tickets(40), WITH_ID, holdout=30)
    before = built(bench)
    first, second = (min(numbers_in(before, place)) for place in ends)
    text = sentence(99, 8)
    bench.editor().edit([Edit(f"r{first}", input=f"{text} one two"), Edit(f"r{second}", input=f"{text} six ten")])
    bench.editor().add([NewCase(text, "x", {"n": "between"})])
    assert built(bench) == before | {"between": None}


@pytest.mark.parametrize("by", ["source", "row"])
def test_a_split_that_is_pinned_whole_stays_as_published_and_its_leaks_are_reported(bench, cli, by):
    train, test = tickets(20), [near_copy(row) for row in tickets(3)]
    if by == "source":
        bench.write(train, "a.csv")
        bench.write(test, "b.csv")
        bench.configure(sources=sources(a="train", b="test"), holdout=30)
    else:
        bench.write([row | {"part": "train"} for row in train] + [row | {"part": "test"} for row in test])
        bench.configure(sources=[{"upload": "a.csv", "columns": WITH_ID, "split_column": "part"}], holdout=30)
    built(bench)
    assert sizes(bench) == [20, 0, 3]
    assert cli("check", "d", "--json").json["checks"]["near_duplicate_leakage"]["count"] == 3
    bench.editor().remove(["r0copy"])
    assert sizes(bench) == [20, 0, 2]


def test_a_row_whose_own_pin_changes_moves_without_a_version(bench):
    rows = [row | {"part": "train" if n else "test"} for n, row in enumerate(tickets(6))]
    bench.write(rows)
    bench.configure(
        sources=[{"upload": "a.csv", "columns": WITH_ID | {"part": "skip"}, "split_column": "part"}], exports=["full"]
    )
    bench.build()
    bench.write([*rows[:5], rows[5] | {"part": "test"}])
    bench.build()
    assert numbers_in(exported(bench), "test") == {"0", "5"}
    assert bench.version() == 6


@pytest.mark.parametrize("name", ["a", "b"], ids=["under the same name", "under another"])
def test_a_restore_brings_cases_back_with_their_pin(bench, name):
    bench.write(tickets(30))
    bench.configure(sources=sources(a="test"))
    bench.load()
    bench.write(tickets(30, 30), f"{name}.csv")
    bench.configure(sources=sources(**{name: "train"}))
    bench.load(allow_removal=True)
    caseline.open(bench.root).dataset("d").restore(30)
    assert built(bench) == {str(n): "test" for n in range(30)}


@pytest.mark.integration
def test_test_cases_that_are_pinned_to_train_wait_for_a_confirmation(bench):
    bench.write(tickets(20))
    bench.configure(sources=sources(a=None))
    tested = numbers_in(built(bench), "test")
    bench.configure(sources=sources(a="train"))
    assert any("--confirm-moves" in warning for warning in bench.build(until="splits").warnings)
    assert numbers_in(places(bench), None) == tested
    assert set(built(bench, confirm_moves=True).values()) == {"train"}


def test_a_source_that_loses_its_pin_is_split_by_the_fractions(bench):
    bench.write(tickets(20))
    bench.configure(sources=sources(a="train"))
    built(bench)
    bench.configure(sources=sources(a=None))
    built(bench)
    assert sizes(bench) == [14, 3, 3]


@pytest.mark.integration
def test_new_fractions_move_as_few_cases_as_they_can(bench):
    bench.upload(tickets(100))
    before = built(bench)
    bench.configure(split={"train": 0.6, "val": 0.1, "test": 0.3})
    assert moves(before, built(bench)) == [("train", "test")] * 10 + [("val", "test")] * 5


def test_a_smaller_test_set_waits_for_a_confirmation(bench, cli):
    bench.upload(tickets(100), exports=["full"])
    before = built(bench)
    bench.configure(split={"train": 0.85, "val": 0.1, "test": 0.05})
    assert "10 test cases into train" in cli("run", "--yes").err
    assert moves(before, exported(bench)) == [("val", "train")] * 5
    assert "--confirm-moves" not in cli("run", "--confirm-moves").err
    assert moves(before, exported(bench)) == [("test", "train")] * 10 + [("val", "train")] * 5


@pytest.mark.integration
def test_no_test_case_gets_into_train_by_way_of_val(bench):
    bench.upload(tickets(100))
    tested = numbers_in(built(bench), "test")
    for fractions in ({"train": 0.7, "val": 0.3}, {"train": 1}):
        bench.configure(split=fractions)
        found = built(bench)
    assert numbers_in(found, "val") == tested


@pytest.mark.integration
def test_a_new_group_by_joins_its_groups_and_a_new_stratify_evens_the_labels(bench):
    rows = [row | {"customer": n // 2, "kind": n % 4} for n, row in enumerate(tickets(80))]
    bench.upload(rows)
    tested = numbers_in(built(bench), "test")
    bench.configure(split={"group_by": "customer"})
    found = built(bench)
    assert all(found[str(n)] == found[str(n + 1)] for n in range(0, 80, 2))
    assert numbers_in(found, "test") >= tested
    bench.configure(split={"stratify": "kind"})
    found = built(bench, confirm_moves=True)
    assert sorted(int(n) % 4 for n in numbers_in(found, "test")) == sorted([0, 1, 2, 3] * 3)


@pytest.mark.integration
def test_keeping_near_duplicates_in_one_set_removes_the_leak_or_is_refused(bench, cli):
    bench.upload(tickets(40), WITH_ID)
    before, caller = built(bench), Caller.local(bench.root)
    with pytest.raises(ConflictError, match="would move no case"):
        operations.datasets.improve_split(caller, "d", "group_by")
    in_val, in_test = min(numbers_in(before, "val")), min(numbers_in(before, "test"))
    bench.editor().edit([Edit(f"r{in_val}", input=f"{sentence(int(in_test))} please")])
    assert cli("check", "d", "--json").json["checks"]["near_duplicate_leakage"]["count"] == 1
    operations.datasets.improve_split(Caller.local(bench.root), "d", "group_by")
    assert cli("check", "d", "--json").json["checks"]["near_duplicate_leakage"]["count"] == 0


def test_sides_and_sets_carry_over_to_new_ids(bench):
    bench.upload(tickets(40), QA | {"id": "metadata"}, holdout=30)
    before = built(bench)
    bench.upload(tickets(40), WITH_ID | {"n": "input"})
    bench.build(until="splits", rekey=True)
    sets = bench.sets()
    assert {n: sets.get(f"r{n}", "holdout") for n in before} == before


@pytest.mark.integration
def test_an_export_that_another_writer_overtakes_is_made_again(bench, monkeypatch):
    bench.upload(tickets(20), split={"seed": 1})
    bench.load()
    caller = Caller.local(bench.root)
    prepared = request.prepare(caller.snapshot("d"), "full", Query(split="train"), caller.actor, unready=False)
    bench.write(tickets(200))
    found = built(bench)
    assert set(prepared.cases["id"]) != {by_number(bench)[n]["id"] for n in numbers_in(found, "train") if int(n) < 20}
    monkeypatch.setattr(operations.exports, "_prepared", lambda *_: prepared)
    lines = operations.exports.download(caller, "d", "full", Query(split="train")).files[0].data.splitlines()
    assert len(lines) == len({n for n in numbers_in(found, "train") if int(n) < 20})
    assert all(found[json.loads(line)["metadata"]["n"]] == "train" for line in lines)


def test_a_format_that_is_dropped_leaves_no_stale_folder(bench):
    bench.upload(tickets(10), exports=["full", "csv"], slices={"some": {"sample": 3, "exports": ["full"]}})
    bench.build()
    (bench.root / "exports/d/csv/notes.txt").write_text("mine")
    bench.configure(exports=["full"], slices={})
    bench.build()
    assert {name for name in bench.exported() if not name.startswith("full/")} == {"csv/notes.txt"}


def test_a_cluster_that_is_larger_than_the_holdout_stays_in_dev(bench):
    cluster = [row | {"q": f"{sentence(0)} {row['n']}"} for row in tickets(40, 100)]
    bench.upload([*cluster, *tickets(60, 1)], WITH_ID, holdout=20)
    assert "40 new cases stay in dev" in bench.load().warnings[0]
    assert {place for n, place in places(bench).items() if int(n) >= 100} == {"train"}
