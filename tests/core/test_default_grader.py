"""The grader that a dataset's answers choose, its labels, and the graders that are refused."""

import json
from dataclasses import replace

import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import caseline
from caseline.core.base import cells
from caseline.core.model import default_grader, grader_columns, grader_fit
from caseline.core.model.graders import graders_of
from caseline.core.model.shape import Shape
from caseline.core.settings.grading import Policy
from tests.workbench import WITH_ID

CHOICE = Shape(("input", "choices"), choices="choices")
SENTENCE = "Send a photo within seven days and we will refund it."


def cases_of(answers, options=None, grading=None, shape=CHOICE):
    rows = [
        {
            "id": f"c{n}",
            "input": cells.dumps({"choices": options or [], "input": "Hi"}),
            "expected": None if answer is None else cells.dumps({shape.output: answer}),
            "grading": cells.dumps(grading) if grading else None,
        }
        for n, answer in enumerate(answers)
    ]
    return pl.DataFrame(rows, dict.fromkeys(rows[0], pl.String))


@pytest.mark.parametrize(
    ("answers", "grader"),
    [
        (["Gracias", "Gato ", "Martin Luther King Jr."], "answer"),
        ([True, False, True], "answer"),
        ([0, 1, 1, 0], "answer"),
        (["007", "02134"], "answer"),
        (["] ]", "[ ]", "> }"], "answer"),
        (["barn damp dot embezzle entirety guru onus prod same scorch thrill vivian yak"], "answer"),
        (["Think.\nSo the answer is (B)."], "answer"),
        ([["Paris", "Paris, France"]], "answer"),
        ([28.0, "1,200", "$3.50", "3/4", -2], "number"),
        (["She has 9 eggs.\n#### 18", "Twice 4 is 8. The answer is 8."], "number"),
        (["So it is $\\boxed{\\frac{5}{3}}$.", "Hence $\\boxed{9500}$."], "math"),
        (["\\frac{14}{3}", "9", "12", "p - q"], "math"),
        ([{"a": 1}, '{"a": 2}'], "json"),
        ([SENTENCE, "No."], "factuality"),
        (["Locker 12 is free.", "Lane 3 is booked."], "factuality"),
        (["police arrest a man in connection with the robbery"], "factuality"),
        (["SELECT count(*) FROM singer", "select name from pet"], "factuality"),
        (["    return sorted(set(items))\n", "df.groupby('a').sum()"], "factuality"),
        (["七日以内に写真を送っていただければ返金します。"], "factuality"),
        ([None], None),
    ],
)
def test_the_answers_choose_the_grader(answers, grader):
    assert default_grader.choose(cases_of(answers), CHOICE) == grader


@pytest.mark.parametrize(
    ("answers", "key", "labels"),
    [
        (["b", "a", "b", "B ", "a", "a"], "answer", ("a", "b")),
        (["billing", "delivery", "account"], "label", ("account", "billing", "delivery")),
        (["Paris", "Rome", "Paris"], "answer", ()),
        ([2, 1, 3] * 4, "answer", ("1", "2", "3")),
        ([2030, 2028] * 4, "answer", ()),
        (["]", ")"] * 4, "answer", ()),
        ([SENTENCE, f"No. {SENTENCE}"] * 4, "label", ()),
    ],
)
def test_only_a_classification_set_has_labels(answers, key, labels):
    assert default_grader.labels_among(pl.Series(map(cells.dumps, answers)), key) == labels


_ANSWERS = ["a", 7, True, None, SENTENCE, "\\boxed{x}", {"k": 1}, [], ["a"], ["a", "b", "a"], ["", 1], ["{{", '"\n']]
_GRADING = [None, {"rubric": "r"}, {"expected_tools": []}, {"assertions": [{"type": "contains"}]}]
_GRADING += [{"context": ["p", "q"], "retrieval_context": ["q"], "expected_tools": [{"name": "f"}]}]
_GRADES = [(), ("answer",), ("not-icontains", "number"), ("choice", "tools"), ("factuality", "faithfulness"), ("none",)]


@pytest.mark.integration
@settings(max_examples=60)
@given(
    st.lists(
        st.tuples(*map(st.sampled_from, (_ANSWERS, [None, ["x", "y"], [1, ""]], _GRADING))), min_size=1, max_size=12
    ),
    st.builds(
        Policy,
        grade=st.sampled_from(_GRADES),
        answers=st.sampled_from(["one", "any", "all"]),
        tolerance=st.sampled_from([0, 0.5]),
        default=st.sampled_from(["equals", "answer", "number", "factuality"]),
        labels=st.sampled_from([(), ("a", "b")]),
    ),
)
def test_graders_built_in_columns_are_those_of_each_case(rows, policy):
    cases = pl.concat(cases_of([answer], options, grading) for answer, options, grading in rows)
    defaults = default_grader.for_each(default_grader.answers_of(cases, CHOICE), policy)
    one_by_one = [
        graders_of(answer, grading or {}, options, replace(policy, default=default or policy.default))
        for (answer, options, grading), default in zip(rows, defaults, strict=True)
    ]
    assert list(map(json.loads, grader_columns.graders(cases, CHOICE, policy))) == one_by_one


@pytest.mark.parametrize(
    ("grade", "answers", "options", "cause"),
    [
        ("equals", ["A"], ["x", "y"], "cannot grade multiple choice"),
        ("icontains", ["A"], ["x", "y"], "cannot grade multiple choice"),
        ("icontains", ["A", "b"], None, "every answer is one letter"),
        ("number", ["7", "Paris"], None, "1 case, such as `c1`, whose answer holds no number"),
        ("json", ["Paris"], None, "is not JSON"),
        ("not-regex", ["(?i)a"], None, "no pattern of JavaScript"),
        ("number", ["7", "So 8.", "\\boxed{\\pi}"], None, None),
        ("answer", ["A"], ["x", "y"], None),
    ],
)
def test_a_grader_that_cannot_fit_is_named(grade, answers, options, cause):
    problem = grader_fit.misfit(cases_of(answers, options), CHOICE, Policy(grade=(grade,), default="answer"))
    assert (cause in problem) if cause else (problem is None)


def _graders(bench, version=None):
    return {id_: [grader["type"] for grader in case["graders"]] for id_, case in bench.cases(version=version).items()}


def test_the_choice_is_kept_as_the_dataset_grows(bench):
    numbers = [{"id": f"n{n}", "q": f"sum {n}", "a": str(10 + n)} for n in range(5)]
    bench.upload(numbers, WITH_ID)
    bench.load()
    prose = [{"id": f"p{n}", "q": f"policy {n}", "a": f"{SENTENCE} Or {n}."} for n in range(20)]
    bench.upload([*numbers, *prose, {"id": "w", "q": "capital", "a": "Paris"}], WITH_ID)
    bench.load()
    found = _graders(bench)
    assert bench.snapshot().policy.default == "number"
    assert [found[id_] for id_ in ("n0", "p0", "w")] == [["number"], ["factuality"], ["answer"]]


def test_a_tag_pins_the_graders_and_the_declared_labels(bench):
    bench.upload(
        [{"id": f"r{n}", "q": f"ticket {n}", "a": "ab"[n % 2] * 2} for n in range(6)], WITH_ID, labels=["aa", "bb"]
    )
    bench.load()
    caseline.open(bench.root).dataset("d").tag("one")
    bench.configure(grade="equals", labels=["aa", "bb", "cc"])
    assert bench.cases(version="one")["r0"]["graders"] == [{"type": "answer", "value": "aa", "labels": ["aa", "bb"]}]
    assert _graders(bench)["r0"] == ["equals"]


@pytest.mark.integration
def test_a_label_that_only_the_holdout_has_is_in_no_export(bench):
    bench.upload(
        [{"id": f"r{n}", "q": f"ticket {n}", "a": ["red", "blue"][n % 2]} for n in range(30)], WITH_ID, holdout=50
    )
    bench.load()
    held = next(id_ for id_, is_held in bench.sides().items() if is_held)
    caseline.open(bench.root).dataset("d").edit(held, expected="secret")
    bench.build()
    assert bench.cases()[held]["graders"][0]["labels"] == ["blue", "red", "secret"]
    exported = b"".join(bench.exported().values())
    assert b"- blue" in exported
    assert b"secret" not in exported


def test_an_export_under_a_grader_that_no_longer_fits_is_refused(bench, cli):
    bench.upload([{"id": f"r{n}", "q": f"city {n}", "a": "Paris"} for n in range(3)], WITH_ID)
    bench.load()
    bench.configure(grade="number")
    assert "whose answer holds no number" in cli("export", "d", "--format", "inspect", status=1).err
