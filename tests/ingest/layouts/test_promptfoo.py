"""Promptfoo's test files. tests/integration/test_layouts.py compares them with the real tool."""

import pytest

from caseline.core.base.errors import UnreadableFileError

CODE = {"allow_code": True}


def checks(found):
    return [grading and grading["assertions"] for grading in found.all("grading")]


@pytest.mark.parametrize(
    ("cell", "assertion"),
    [
        ("Paris", {"type": "equals", "value": "Paris"}),
        ("Note: it is 5:30", {"type": "equals", "value": "Note: it is 5:30"}),
        ("number: 5", {"type": "equals", "value": "number: 5"}),
        ('{"type": "cat"}', {"type": "equals", "value": '{"type": "cat"}'}),
        (" not-icontains:  a: b ", {"type": "not-icontains", "value": "a: b"}),
        ("is-json", {"type": "is-json"}),
        ('contains-any: a, "b, c",, "d""e"', {"type": "contains-any", "value": ["a", "b, c", 'd"e']}),
        ("similar: hi", {"type": "similar", "value": "hi", "threshold": 0.8}),
        ("similar:dot(0.5): hi", {"type": "similar:dot", "value": "hi", "threshold": 0.5}),
        ("levenshtein(3):cat", {"type": "levenshtein", "value": "cat", "threshold": 3}),
        ("grade: is kind", {"type": "llm-rubric", "value": "is kind"}),
        ("contains: {{ body }}!", {"type": "contains", "value": "q!"}),
        ("fn:output.length > 1", {"type": "javascript", "value": "output.length > 1"}),
    ],
)
def test_the_syntax_of_a_cell(typed, cell, assertion):
    assert checks(typed([{"body": "q", "__expected": cell}], "a.csv", CODE)) == [[assertion]]


@pytest.mark.parametrize(
    "cell", ["javascript: 1", "fn:1", "eval:1", "python: 1", "file://check.py", "file://a.js", "equals: file://a.txt"]
)
def test_code_and_files_are_refused_unless_the_dataset_allows_them(typed, cell):
    rows = [{"body": "q", "__expected": "fine"}, {"body": "r", "__expected": cell}]
    errors = typed(rows, "a.csv").errors
    assert "`__expected`, row 3" in errors and "`allow_code: true`" in errors
    assert len(checks(typed(rows, "a.csv", CODE))) == 2


@pytest.mark.parametrize(
    "test",
    [
        "{vars: {q: a}, options: {transform: output.trim()}, assert: [{type: equals, value: a}]}",
        "{vars: {q: 'file://a.txt'}, assert: [{type: equals, value: '{{q}}'}]}",
        "{vars: {q: a}, threshold: 0.5, assert: [{type: python, value: 'True'}]}",
    ],
)
def test_code_is_found_wherever_a_test_has_it(typed, test):
    assert "`allow_code: true`" in typed(f"- {test}", "a.yaml").errors


def test_the_special_columns(typed):
    row = {
        "body": "q",
        "__expected1": "contains: a",
        "__expected2": "",
        "__Expected3": "similar: b",
        "__config:__expected2:threshold": "0.9",
        "__threshold": "0.5",
        "__metric": "m",
        "__description": "d",
        "__metadata:lang": "de",
        "__metadata:tags[]": r"x, y\,z",
        "__prefix": "Say: ",
    }
    found = typed([row], "a.csv")
    inner = [
        {"type": "contains", "value": "a", "metric": "m"},
        {"type": "similar", "value": "b", "threshold": 0.9, "metric": "m"},
    ]
    assert (found.case["input"], checks(found)) == (
        {"body": "q"},
        [[{"type": "assert-set", "threshold": 0.5, "assert": inner}]],
    )
    assert found.case["metadata"] == {"description": "d", "lang": "de", "tags": ["x", "y,z"], "__prefix": "Say: "}
    assert "`__prefix` is kept as metadata, and has no effect" in found.warnings


CONFIG = """
prompts: ['Say {{word}} in {{language}}']
providers: [{id: echo}]
templates: {short: {type: not-contains, value: ...}}
defaultTest:
  vars: {language: French}
  assert: [{type: icontains, value: '{{word}}'}]
tests:
  - vars: {word: [No, Yes], expected_answer: x}
    metadata: {lang: fr}
  - vars: {word: cat, language: Dutch}
    options: {disableDefaultAsserts: true}
    assert: [{$ref: '#/templates/short'}]
"""


def test_a_config_gives_the_tests_that_promptfoo_would_run(typed):
    found = typed(CONFIG, "promptfooconfig.yaml")
    assert [tuple(case_input.values()) for case_input in found.all("input")] == [
        ("French", "No"),
        ("French", "Yes"),
        ("Dutch", "cat"),
    ]
    assert checks(found) == [
        [{"type": "icontains", "value": "No"}],
        [{"type": "icontains", "value": "Yes"}],
        [{"type": "not-contains", "value": "..."}],
    ]
    assert (found.case["metadata"], found.source) == ({"lang": "fr"}, {"records": "tests", "layout": "promptfoo"})


def test_a_test_without_assertions_is_run_as_promptfoo_runs_it(typed):
    found = typed([{"vars": {"q": "a"}}, {"vars": {"q": "b"}, "assert": [{"type": "is-json"}]}])
    assert (found.dataset, checks(found)) == ({"grade": "none"}, [None, [{"type": "is-json"}]])


def test_a_var_that_came_after_the_roles_were_saved_is_named(typed):
    rows = [{"vars": {"q": "a", "tone": "dry"}, "assert": [{"type": "is-json"}], "description": "d"}]
    assert not typed(rows).warnings
    assert 'No role is given for "vars.tone",' in typed(rows, layout="promptfoo", columns={"vars.q": "input"}).warnings


def test_vars_add_no_grader_to_a_tests_own(typed):
    variables = {"question": "q", "choices": '["x", "y"]', "answer": "B"}
    found = typed([{"vars": variables, "assert": [{"type": "contains", "value": "{{answer}}"}]}])
    assert found.roles == {
        "vars.question": "input",
        "vars.choices": "input",
        "vars.answer": "output",
        "assert": "assertions",
    }


@pytest.mark.parametrize(
    ("test", "cause"),
    [
        ("{vars: 'file://vars.yaml', assert: []}", "`vars` is no mapping"),
        ("{vars: {q: a}, assert: [{type: equals, value: '{{ q | upper }}'}]}", "does more than fill in"),
        ("{vars: {q: a}, assert: [{$ref: other.yaml}]}", "`$ref` leads out"),
        ("{vars: {q: a}, assert: [{value: x}]}", "an object with a type"),
        (str({"vars": {f"v{n}": list("abcd") for n in range(30)}}), "more cases than `limits.run_cases`"),
    ],
)
def test_what_cannot_be_carried_over_is_an_error_of_its_row(typed, test, cause):
    errors = typed(f"- vars: {{q: fine}}\n- {test}", "a.yaml").errors
    assert cause in errors and "row 2" in errors


@pytest.mark.parametrize("providers", ["[echo]", "[{id: echo}]"])
def test_a_config_whose_tests_are_in_another_file_is_refused(typed, providers):
    with pytest.raises(UnreadableFileError, match="Import the file that its `tests:` names"):
        typed(f"prompts: [p]\nproviders: {providers}\ntests: file://tests.csv", "a.yaml")
