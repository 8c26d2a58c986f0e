"""Datasets, cases, roles and ids."""

import random

import pytest

from caseline.core.base.errors import SettingsError
from tests.workbench import QA, WITH_ID, table


def test_a_name_is_short_and_unique(bench):
    bench.configure("long", name="x" * 256)
    bench.configure("one", name="Same")
    bench.configure("two", name="Same")
    assert list(bench.project.datasets) == ["one"]
    assert "255" in bench.project.broken["long"]
    assert "`one` has the name `Same`" in bench.project.broken["two"]


def test_keys_that_make_one_dagster_group_are_reported(bench):
    bench.configure("a-b")
    bench.configure("a_b")
    assert "Dagster group" in bench.project.broken["a_b"]


def test_an_unknown_key_names_the_file_and_the_nearest_key(bench):
    bench.configure(split={"sede": 1})
    with pytest.raises(SettingsError, match=r"datasets/d.yaml: split.sede: unknown key.*`seed`"):
        bench.dataset()


def test_roles_shape_the_case(bench):
    row = {"message": "I was charged twice", "label": "billing", "id": "17", "lang": "en"}
    bench.upload([row], {"message": "input", "label": "output", "id": "skip"})
    bench.load()
    (case,) = bench.cases().values()
    assert (case["input"], case["expected"]) == ({"message": "I was charged twice"}, {"label": "billing"})
    assert (case["metadata"], case["source"], case["version"]) == ({"lang": "en"}, {"file": "a.csv", "row": 2}, 1)
    assert case["id"].isascii() and case["id"][0].isalpha() and case["added"]


def test_only_an_empty_answer_is_pending_and_a_ready_case_has_an_input(bench):
    answers = [0, False, [], "", None]
    rows = [{"id": str(n), "q": f"q{n}", "a": a} for n, a in enumerate(answers)] + [{"id": "5", "q": "", "a": "x"}]
    bench.upload(rows, WITH_ID, "a.jsonl")
    bench.load()
    assert [case["expected"] for case in bench.cases().values()] == [
        {"a": 0},
        {"a": False},
        {"a": []},
        None,
        None,
        {"a": "x"},
    ]
    assert set(bench.sets()) == {"0", "1", "2"}


def test_json_is_parsed_on_request_only(bench):
    columns = {"q": {"role": "input", "kind": "json", "as": "parsed"}, "a": "output"}
    bench.upload([{"q": '{"n": 1.0, "big": 12345678901234567890123}', "a": "[1]"}], columns)
    bench.load()
    (case,) = bench.cases().values()
    assert (case["input"], case["expected"]) == ({"parsed": {"n": 1.0, "big": 12345678901234567890123}}, {"a": "[1]"})
    bench.write([{"q": "{", "a": "x"}, {"q": '1,"x":2', "a": "x"}])
    assert "rows 2, 3: not valid JSON" in bench.load().errors[0]


def test_a_second_output_turns_the_first_into_skip(bench):
    bench.upload([{"q": "x", "a": "1", "b": "2"}], {**QA, "b": "output"})
    assert "`a` is skipped" in bench.load().notices[0]
    (case,) = bench.cases().values()
    assert (case["expected"], case["metadata"]) == ({"b": "2"}, {})


@pytest.mark.parametrize(
    ("header", "inputs", "output"),
    [
        ("ID Answer Question note", ["Question"], "Answer"),
        ("review note sentiment", ["review"], "sentiment"),
        ("text", ["text"], None),
    ],
)
def test_roles_go_by_the_usual_names(bench, header, inputs, output):
    bench.upload([dict.fromkeys(header.split(), "some value")], {})
    assert "Chose the roles" in bench.load().notices[0]
    (case,) = bench.cases().values()
    assert list(case["input"]) == inputs
    assert case["expected"] == (output and {output: "some value"})


def test_chosen_roles_outlast_a_new_last_column(bench):
    bench.upload([{"text": "1", "label": "2"}], {})
    bench.load()
    bench.write([{"text": "1", "label": "2", "expected": "3"}])
    assert not bench.load().errors
    assert [case["expected"] for case in bench.cases().values()] == [{"label": "2"}]


def test_a_header_matches_in_any_letter_case_and_an_exact_one_wins(bench):
    bench.upload([{" Q ": "x", "A": "upper", "a": "lower"}])
    bench.load()
    (case,) = bench.cases().values()
    assert (case["input"], case["expected"]) == ({"q": "x"}, {"a": "lower"})


def test_ids_survive_reordering_another_format_and_a_corrected_answer(bench):
    rows = [{"q": str(n % 7), "a": f"answer {n}"} for n in range(20)]
    bench.upload(rows)
    bench.load()
    before = {case["expected"]["a"]: id_ for id_, case in bench.cases().items()}
    assert len(before) == 20
    rows[3]["a"], before["corrected"] = "corrected", before.pop("answer 3")
    random.Random(1).shuffle(rows)
    bench.upload([{"a": row["a"], "q": row["q"]} for row in rows], name="b.jsonl")
    assert not bench.load().errors
    assert {case["expected"]["a"]: id_ for id_, case in bench.cases().items()} == before
    assert bench.version() == 21


def test_repeats_get_a_counter_across_sources(bench):
    bench.write([{"q": "same", "a": "1"}] * 2)
    bench.write([{"q": "same", "a": "1"}], "b.csv")
    bench.configure(sources=[{"upload": name, "columns": QA} for name in ("a.csv", "b.csv")])
    bench.load()
    stem, *others = sorted(bench.cases())
    assert others == [f"{stem}-2", f"{stem}-3"]


def test_one_id_on_two_rows_is_an_error_that_a_prefix_avoids(bench):
    bench.upload(table(2) + table(1), WITH_ID)
    assert "rows 2, 4: the same id" in bench.load().errors[0]
    bench.write(table(2))
    sources = [{"upload": name, "columns": WITH_ID} for name in ("a.csv", "b.csv")]
    bench.write(table(1), "b.csv")
    bench.configure(sources=sources)
    assert "id_prefix" in bench.load().errors[0]
    assert sorted(bench.cases()) == ["r0", "r1"]
    bench.configure(sources=[sources[0], sources[1] | {"id_prefix": "b-"}])
    assert not bench.load().errors
    assert sorted(bench.cases()) == ["b-r0", "r0", "r1"]


def test_a_source_with_other_keys_is_refused_until_it_maps_them(bench):
    bench.upload(table(2))
    bench.load()
    bench.write([{"text": "x", "label": "y"}], "b.csv")
    first = {"upload": "a.csv", "columns": QA}
    bench.configure(sources=[first, {"upload": "b.csv", "columns": {"text": "input", "label": "output"}}])
    assert "`as:`" in bench.load().errors[0]
    mapped = {"text": {"role": "input", "as": "q"}, "label": {"role": "output", "as": "a"}}
    bench.configure(sources=[first, {"upload": "b.csv", "columns": mapped}])
    assert not bench.load().errors
    assert {"q": "x"} in [case["input"] for case in bench.cases().values()]
