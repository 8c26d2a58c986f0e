import hashlib
import random
from collections import Counter

import pytest

import caseline
from caseline.core.base.errors import NotFoundError, SettingsError
from caseline.curation.editor import Edit, NewCase
from tests.datasets.slices.conftest import GERMAN, SLICES, tickets
from tests.workbench import WITH_ID, Workbench


def members(bench, name="smoke", **options):
    return {case.id: case.answer for case in caseline.open(bench.root).dataset("d").cases(slice=name, **options)}


def test_a_sample_has_the_mix_of_the_dataset_and_is_the_same_in_every_release(sliced):
    before = sliced.contents()
    found = members(sliced)
    assert Counter(found.values()) == {"billing": 6, "login": 3, "spam": 1}
    rows = sorted(tickets(40), key=lambda row: hashlib.sha256(f"sample:0:{row['id']}".encode()).digest())
    for label, places in Counter(found.values()).items():
        assert set([row["id"] for row in rows if row["a"] == label][:places]) <= set(found)
    assert sliced.contents() == before


def test_the_order_of_rows_does_not_matter_and_the_seed_does(sliced, tmp_path):
    other = Workbench(tmp_path / "other")
    other.upload(tickets(40)[::-1], WITH_ID, slices=SLICES | {"again": SLICES["smoke"] | {"seed": 1}})
    other.load()
    assert members(other) == members(sliced) != members(other, "again")


def test_a_rare_value_gets_a_place(sliced):
    sliced.configure(slices={"smoke": {"sample": 3, "stratify": "label"}})
    assert sorted(members(sliced).values()) == ["billing", "login", "spam"]


def test_a_sample_of_a_filter_fills_up_and_then_stays(sliced):
    sliced.configure(slices={"smoke": {"sample": 10, "where": "language=de"}})
    assert set(members(sliced)) == GERMAN
    sliced.write(tickets(80))
    sliced.load()
    full = members(sliced)
    assert len(full) == 10 and set(full) > GERMAN and all(int(id_[1:]) % 4 == 0 for id_ in full)
    sliced.write(tickets(200))
    sliced.load()
    assert members(sliced) == full


def test_as_of_draws_from_a_later_version(sliced):
    sliced.write(tickets(200))
    sliced.load()
    sliced.configure(slices={"smoke": SLICES["smoke"] | {"as_of": 200}})
    drawn = members(sliced)
    assert sum(int(id_[1:]) >= 40 for id_ in drawn) >= 5
    assert Counter(drawn.values()) == {"billing": 6, "login": 3, "spam": 1}
    sliced.write(tickets(300))
    sliced.load()
    assert members(sliced) == drawn
    sliced.configure(slices={"smoke": SLICES["smoke"] | {"as_of": 301}})
    with pytest.raises(SettingsError, match="the newest version is 300"):
        members(sliced)


def test_a_column_that_came_later_can_stratify(sliced):
    sliced.configure(slices={"smoke": {"sample": 10, "stratify": "topic"}})
    with pytest.raises(SettingsError, match="Slice `smoke`: No case of `d` has the key `topic`"):
        members(sliced)
    sliced.write([row | {"topic": number % 10} for number, row in enumerate(tickets(40))])
    sliced.load()
    assert sorted(int(id_[1:]) % 10 for id_ in members(sliced)) == list(range(10))


def test_a_tag_pins_the_definitions_and_the_members(sliced):
    dataset, smoke = caseline.open(sliced.root).dataset("d"), members(sliced)
    dataset.tag("first")
    dataset.remove(*smoke)
    sliced.configure(slices={"smoke": {"sample": 3}, "french": {"where": "language=fr"}})
    assert members(sliced, version="first") == smoke
    assert set(members(sliced, "german", version="first")) == GERMAN
    assert len(members(sliced, version=40)) == 3
    with pytest.raises(NotFoundError, match="was made before the slice `french`"):
        members(sliced, "french", version="first")


@pytest.mark.integration
@pytest.mark.parametrize(("seed", "size"), [(1, 5), (2, 20)])
def test_a_member_leaves_only_when_it_no_longer_qualifies(bench, seed, size):
    chance, labels = random.Random(seed), ["billing", "billing", "login", "spam", None]
    bench.configure(holdout=20, slices={"smoke": {"sample": size, "stratify": "label"}})
    seen, sample, ever_qualified = {}, set(), set()
    changes = ["add", "add", "remove", "label", "label", "unlabel", "label a pending case"]
    for step, change in enumerate(["add", *chance.sample(changes, len(changes)), "add"]):
        editor, case_id = bench.editor(), None
        if change == "add":
            editor.add([NewCase(f"{step} {n}", chance.choice(labels), {}, None, f"c{step}-{n}") for n in range(20)])
        elif change == "remove":
            editor.remove([chance.choice(sorted(sample))])
        else:
            pending = {id_ for id_, case in bench.cases().items() if not case["expected"]}
            case_id = chance.choice(sorted(pending if change == "label a pending case" else sample))
            editor.edit([Edit(case_id, expected=None if change == "unlabel" else "corrected")])
        previous, sample, qualified = sample, set(members(bench)), ready(bench)
        assert sample <= qualified and len(sample) == min(size, len(qualified))
        has_returned = case_id in ever_qualified & (sample - previous)
        assert len((previous & qualified) - sample) <= has_returned
        seen[bench.version()], ever_qualified = sample, ever_qualified | qualified
    assert {version: set(members(bench, version=version)) for version in seen} == seen


def ready(bench):
    return {id_ for id_, case in bench.cases().items() if case["expected"] and not case["holdout"]}
