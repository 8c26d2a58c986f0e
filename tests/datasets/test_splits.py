"""Modes, counts, seeds and sets."""

import hashlib
import itertools
import random
from fractions import Fraction

import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from caseline.core.base.errors import ConflictError, SettingsError
from caseline.core.settings.split import SETS
from caseline.curation.editor import Edit
from caseline.datasets.splits.assign import SET, assign
from caseline.datasets.splits.counts import for_sets
from caseline.datasets.splits.split import split
from tests.workbench import WITH_ID, table

weights = st.lists(st.integers(0, 20), min_size=2, max_size=2).map(sorted).map(lambda c: (c[0], c[1] - c[0], 20 - c[1]))


def frame(group_sizes):
    groups = [f"g{n}" for n, size in enumerate(group_sizes) for _ in range(size)]
    cases = pl.DataFrame({"id": [f"c{n}" for n in range(len(groups))], "group": groups})
    return cases.with_columns(stratum=0, set=pl.lit(None, SET))


@pytest.mark.parametrize(
    ("cases", "fractions", "expected"),
    [
        *((n, None, e) for n, e in {2: "1/1/0", 3: "2/1/0", 4: "3/1/0", 5: "3/1/1", 9: "6/2/1", 10: "7/2/1"}.items()),
        *((n, None, e) for n, e in {30: "21/5/4", 320: "224/48/48", 10_003: "7002/1501/1500"}.items()),
        (5, (18, 1, 1), "3/1/1"),
        (10, (1, 1, 18), "1/1/8"),
        (8, (2, 14, 4), "1/6/1"),
        (4, (5, 5, 10), "2/2/0"),
        (4, (0, 0, 20), "4/0/0"),
        (10, (0, 10, 10), "5/0/5"),
    ],
)
def test_counts(cases, fractions, expected):
    assert "/".join(map(str, for_sets(cases, fractions))) == expected


@given(st.integers(5, 10**7), weights.filter(lambda w: w[0]))
def test_counts_sum_up_and_stay_near_their_quotas(cases, fractions):
    counts = for_sets(cases, fractions)
    assert sum(counts) == cases
    assert [count > 0 for count in counts] == [weight > 0 for weight in fractions]
    slack = 1 if cases >= 20 else 2
    assert all(
        abs(count - Fraction(cases * weight, 20)) < slack for count, weight in zip(counts, fractions, strict=True)
    )


@pytest.mark.integration
@given(st.lists(st.integers(1, 5), min_size=2, max_size=7), weights, st.integers(0, 99))
def test_sets_are_disjoint_complete_and_as_exact_as_the_groups_allow(sizes, fractions, seed):
    cases = frame(sizes)
    targets = for_sets(cases.height, fractions)
    placed = assign(cases, targets, seed)
    assert sorted(placed["id"]) == sorted(cases["id"]) and not placed["set"].has_nulls()
    assert placed.select("group", "set").n_unique() == len(sizes)
    assert assign(cases.sample(fraction=1, shuffle=True, seed=seed), targets, seed).equals(placed)
    reachable = (
        [sum(size for size, place in zip(sizes, places, strict=True) if place == p) for p in range(3)]
        for places in itertools.product(range(3), repeat=len(sizes))
    )
    assert ([placed.filter(set=name).height for name in SETS] == targets) == (targets in reachable)


def test_cases_are_ordered_by_the_hash_of_seed_and_id():
    placed = assign(frame([1] * 20), [14, 3, 3], 7)
    assert placed["id"].to_list() == sorted(placed["id"], key=lambda id_: hashlib.sha256(f"7:{id_}".encode()).digest())
    assert placed["set"].to_list() == ["train"] * 14 + ["val"] * 3 + ["test"] * 3


@pytest.mark.integration
def test_the_split_does_not_depend_on_the_order_of_rows(bench):
    rows = table(40) + [{"id": "", "q": "question 1", "a": f"repeat {n}"} for n in range(3)]
    for key in ("d", "e"):
        bench.upload(rows, name=f"{key}.csv", key=key, holdout=20)
        bench.build(key)
        random.Random(3).shuffle(rows)
    assert bench.sets("d") == bench.sets("e")
    assert bench.exported("d")["inspect/train.jsonl"] == bench.exported("e")["inspect/train.jsonl"]


@pytest.mark.parametrize(
    ("fractions", "message"),
    [((0.5, 0.2, 0.2), "The split must add up to 1."), ((0.72, 0.14, 0.14), "0.05"), ((1.5, -0.5, 0), "between")],
)
def test_wrong_fractions_are_refused(bench, fractions, message):
    bench.configure(split=dict(zip(SETS, fractions, strict=True)))
    with pytest.raises(SettingsError, match=message):
        bench.dataset()


@pytest.mark.integration
def test_a_derived_seed_is_stored_until_the_objective_or_artifact_changes(bench):
    def seed():
        bench.build()
        return split(bench.snapshot()).seed

    (bench.root / "prompt.txt").write_text("Be brief.")
    bench.upload(table(10), split={"objective": "route", "artifact": "prompt.txt"})
    first = seed()
    bench.write(table(11))
    assert seed() == first
    (bench.root / "prompt.txt").write_text("Be kind.")
    second = seed()
    assert str(second).encode() in bench.exported()["inspect/manifest.json"]
    bench.configure(split={"objective": "answer", "artifact": "prompt.txt"})
    assert len({first, second, seed()}) == 3


@pytest.mark.integration
def test_work_on_the_artifact_takes_no_case_out_of_test(bench):
    tested = set()
    for prompt, rows in [("Be brief.", 40), ("Be kind.", 80), ("Be brief.", 80)]:
        (bench.root / "prompt.txt").write_text(prompt)
        bench.upload(table(rows), split={"artifact": "prompt.txt"}, exports=[])
        bench.build()
        now = {case_id for case_id, name in bench.sets().items() if name == "test"}
        assert tested <= now
        tested = now
    assert len(tested) == 12


@pytest.mark.parametrize(
    ("fractions", "select_on", "report_on", "samples"),
    [({}, "val", "test", 3), ({"train": 0.5, "val": 0.5}, "val", "val", 3), ({"test": 1}, "train", "test", 0)],
)
def test_fallbacks_and_contract_samples(bench, fractions, select_on, report_on, samples):
    bench.upload(table(5), split=fractions)
    bench.load()
    result = split(bench.snapshot())
    assert (result.select_on, result.report_on) == (select_on, report_on)
    assert len(result.contract_samples) == samples and not set(result.contract_samples) & set(result.ids("test"))


@pytest.mark.integration
def test_single_mode_is_the_first_row_until_a_case_has_an_answer(bench):
    bench.upload(table(5), {"id": "id", "q": "input"})
    assert not bench.build().errors
    result = split(bench.snapshot())
    assert (result.mode, result.sets.rows(), result.report_on) == ("single", [("r0", "train")], "train")
    assert len(bench.cases()) == 5 and "inspect/val.jsonl" not in bench.exported()
    bench.editor().edit([Edit("r1", expected="x"), Edit("r2", expected="y")])
    assert split(bench.snapshot()).mode == "pairs" and set(bench.sets()) == {"r1", "r2"}


def test_single_mode_refuses_a_holdout_share(bench):
    bench.upload(table(5), {"q": "input"}, holdout=20)
    assert "nothing can be held out" in bench.load().errors[0]
    assert bench.version() == 0


def test_a_split_needs_two_cases_and_has_a_limit(bench):
    bench.upload(table(1), WITH_ID)
    with pytest.raises(ConflictError, match="at least 2 ready cases"):
        bench.build()
    bench.write(table(6))
    bench.load()
    bench.settings(limits={"run_cases": 5})
    with pytest.raises(ConflictError, match="at most 5"):
        bench.build()


def test_one_case_that_is_graded_without_an_answer_is_split_and_exported(bench):
    bench.upload([{"q": "Write a poem", "r": "It rhymes"}], {"q": "input", "r": "rubric"}, exports=["full"])
    assert not bench.build().errors
    assert list(bench.sets().values()) == ["train"] and "full/train.jsonl" in bench.exported()
