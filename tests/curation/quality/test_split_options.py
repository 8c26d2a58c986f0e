"""Strata, groups and stable splits."""

import random
from collections import Counter

import pytest

from caseline.core.base.errors import SettingsError
from caseline.datasets.splits.counts import for_sets
from caseline.datasets.splits.split import split
from tests.workbench import WITH_ID, table


def sizes(sets):
    return [list(sets.values()).count(name) for name in ("train", "val", "test")]


@pytest.mark.parametrize("by", ["label", "topic"])
def test_each_stratum_gets_its_share_and_the_counts_hold(bench, by):
    labels = ["common"] * 140 + ["some"] * 57 + ["rare"] * 3
    rows = [row | {"a": label, "topic": label} for row, label in zip(table(200), labels, strict=True)]
    bench.upload(rows, WITH_ID, split={"stratify": by})
    bench.load()
    sets = bench.sets()
    counts = Counter((row["a"], sets[row["id"]]) for row in rows)
    assert sizes(sets) == [140, 30, 30] and len(counts) == 9
    assert all(abs(counts["common", name] - 21) <= 1 for name in ("val", "test"))


def test_groups_combine_and_stay_together(bench):
    rows = [row | {"customer": f"c{n // 4}" if n < 80 else ""} for n, row in enumerate(table(100))]
    rows[0]["q"], rows[99]["q"] = "one two three four five six", "one two three four five six seven"
    bench.upload(rows, WITH_ID, split={"group_by": ["customer", "near_duplicates"], "stratify": "label"})
    bench.load()
    for seed in range(5):
        bench.configure(split={"group_by": ["customer", "near_duplicates"], "stratify": "label", "seed": seed})
        sets = bench.sets()
        assert len({(row["customer"], sets[row["id"]]) for row in rows[:80]}) == 20
        assert sets["r0"] == sets["r99"] and sizes(sets) == [70, 15, 15]


def test_a_group_that_is_too_large_is_reported(bench):
    bench.upload([row | {"c": min(n, 2)} for n, row in enumerate(table(20))], split={"group_by": "c"})
    bench.load()
    result = split(bench.snapshot())
    assert result.sizes == {"train": 18, "val": 1, "test": 1}
    assert "A group of 18" in result.notices[0] and "18/1/1 cases instead of 14/3/3" in result.notices[1]
    bench.configure(split={"group_by": "customer"})
    with pytest.raises(SettingsError, match="names no column"):
        bench.sets()


@pytest.mark.integration
def test_a_stable_dataset_grows_without_moving_a_case(bench):
    rows = table(2000)
    bench.upload(rows[:1000], WITH_ID, split={"stable": True, "stratify": "label"})
    bench.build(until="splits")
    first = known = bench.sets()
    for end in range(1125, 2001, 125):
        bench.write(rows[:end])
        bench.build(until="splits")
        sets = bench.sets()
        assert known.items() <= sets.items()
        known = sets
    assert sizes(known) == for_sets(2000, None) and bench.sets(version=1000) == first
    bench.configure(split={"stable": True, "seed": 1})
    assert bench.sets() != known


@pytest.mark.integration
def test_a_case_that_comes_back_to_a_stable_split_finds_its_set(bench):
    bench.upload(table(40), WITH_ID, split={"stable": True})
    bench.build(until="splits")
    first, draw = bench.sets(), random.Random(1)
    for _ in range(4):
        bench.write(draw.sample(table(50), 38))
        bench.build(until="splits")
        assert all(first.get(id_, name) == name for id_, name in bench.sets().items())


def test_import_and_init_write_stable_into_new_files(bench, cli):
    bench.write(table(5))
    cli("import", "a.csv", "--dataset", "d", "--format", "inspect")
    cli("init", "--dataset", "e")
    assert bench.dataset("d").settings.split.stable and bench.dataset("e").settings.split.stable


def test_a_corrected_typo_keeps_its_side(bench):
    rows = [{"q": " ".join(f"w{n}x{m}" for m in range(12)) + " teh", "a": "x", "n": n} for n in range(40)]
    bench.upload(rows, holdout=50)
    bench.load()
    before = {case["metadata"]["n"]: case["holdout"] for case in bench.cases().values()}
    bench.write([row | {"q": row["q"].replace("teh", "the")} if row["n"] % 2 else row for row in rows])
    bench.load()
    assert {case["metadata"]["n"]: case["holdout"] for case in bench.cases().values()} == before
    assert bench.version() == 40 + 20, "each correction is one edit"


@pytest.mark.parametrize(
    ("typed", "kept"),
    [("crad 1", True), ("cad 1", True), ("carrd 1", True), ("cord 1", True), ("card 2", False), ("loan 1", False)],
)
def test_one_slip_in_a_short_input_keeps_its_side(bench, typed, kept):
    rows = [{"q": f"{typed} lost{n:02}", "a": "x", "n": n} for n in range(60)]
    bench.upload(rows, holdout=50)
    bench.load()
    before = {case["metadata"]["n"]: case["holdout"] for case in bench.cases().values()}
    bench.write([row | {"q": row["q"].replace(typed, "card 1")} if row["n"] % 2 else row for row in rows])
    bench.load()
    assert ({case["metadata"]["n"]: case["holdout"] for case in bench.cases().values()} == before) == kept


def test_a_group_on_both_sides_is_reported(bench):
    bench.upload([row | {"user": n % 4} for n, row in enumerate(table(60))], WITH_ID, holdout=50)
    bench.configure(split={"group_by": "user"})
    bench.load()
    held = sum(bench.sides().values())
    assert any(f"{held} holdout cases share their `user`" in warning for warning in bench.build().warnings)
