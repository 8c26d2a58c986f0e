"""One case and one output get one verdict: from Promptfoo, DeepEval, Inspect and `caseline.grade`."""

import json
import random
import subprocess
from collections import Counter
from typing import get_args

import polars as pl
import pytest

import caseline
from caseline.core.base import cells
from caseline.core.model.checks.patterns import InvalidPatternError, pattern_matches
from caseline.core.model.checks.verdicts import JUDGES
from caseline.core.model.shape import Shape
from caseline.core.settings.grading import GraderName, Policy
from caseline.core.settings.reading import Limits
from caseline.evals import results
from caseline.evals.exports.formats import FORMATS
from tests.conformance import ENV, PAIRS, UNDECIDED
from tests.core.test_graders import case_with
from tests.evals.exports.test_formats import TOOLS, case, frame
from tests.integration import eval_tools
from tests.integration.stand_ins import GOOD

pytestmark = pytest.mark.integration

SHAPE = Shape(("input", "choices"), choices="choices")


def prepared_cases(tool, pairs):
    """A line says how its case is graded, so one file can hold the cases of datasets with different settings."""
    datasets = {}
    for number, pair in enumerate(pairs):
        row = case(f"Question {number}.", pair.choices, id=f"p{number}", shape=SHAPE)
        row["expected"] = None if pair.answer is None else cells.dumps({"expected": pair.answer})
        row["grading"] = cells.dumps(pair.grading) if pair.grading else None
        datasets.setdefault((pair.policy, pair.policy.labels), []).append(row)
    prepared = []
    for (policy, labels), rows in datasets.items():
        cases = FORMATS[tool].prepare(frame(rows), SHAPE, policy)
        if tool != "promptfoo":  # A Python runner has the labels of one dataset, so here each case brings its own.
            own = cases["graders"].str.replace('"answer",', f'"answer","labels":{cells.dumps(labels)},', literal=True)
            cases = cases.with_columns(own, labels=pl.lit("[]"))
        prepared.append(cases)
    return pl.concat(prepared)


def stand_in(number, pair):
    text, calls = pair.reply or (pair.output, [])
    return {"when": f"Question {number}.", "output": pair.output, "text": text, "calls": calls}


def verdict(pair):
    return None if pair in UNDECIDED else caseline.grade(case_with(pair.graders), pair.output).passed


def test_each_grader_has_a_hundred_pairs():
    counts = Counter(pair.graders[-1]["type"] for pair in PAIRS if "assertions" not in pair.grading)
    assert set(counts) == set(get_args(GraderName)) - {*JUDGES, "none"}
    assert min(counts.values()) >= 100


@pytest.mark.parametrize("tool", TOOLS)
def test_a_tool_gives_the_verdicts_of_grade(tool, tmp_path):
    pairs = [*PAIRS, *(UNDECIDED[:5] if tool == "promptfoo" else UNDECIDED)]
    folder = eval_tools.write_export(tool, {"test.jsonl": (prepared_cases(tool, pairs), SHAPE)}, tmp_path / "export")
    replies = [stand_in(number, pair) for number, pair in enumerate(pairs)]
    file, _ = eval_tools.run_with_stand_ins(tool, folder, replies, tmp_path / "results")
    found = {trial.case_id: trial.passed for trial in results.read(file, Limits()).trials}
    differing = [
        (pair, found.get(f"p{number}")) for number, pair in enumerate(pairs) if found.get(f"p{number}") != verdict(pair)
    ]
    assert differing == []


@pytest.mark.parametrize("tool", TOOLS)
def test_options_tools_rubrics_and_passages_stay_text(tool, tmp_path):
    texts = [f"{ENV} {{# a #}} {{% b %}} {{question}}", "file://note.txt", "package:x:fn"]
    shape = Shape(("messages", "choices", "tools"), choices="choices", tools="tools")
    schema = {"type": "object", "properties": {"a": {"$ref": "#/$defs/a"}}, "$defs": {"a": {"type": "string"}}}
    rows = []
    for number, text in enumerate(texts):
        chat = [{"role": "user", "content": f"{text} Question {number}."}]
        function = {"name": "find", "description": text, "parameters": schema}
        grading = {"rubric": f"{text} rubric", "context": [f"{text} passage"]}
        inputs = (chat, [text, "other"], [function])
        rows.append(case(*inputs, expected="A", id=f"t{number}", shape=shape, grading=cells.dumps(grading)))
    cases = FORMATS[tool].prepare(
        frame(rows), shape, Policy(grade=("choice", "rubric", "faithfulness"), default="answer")
    )
    folder = eval_tools.write_export(tool, {"test.jsonl": (cases, shape)}, tmp_path / "export")
    replies = [{"when": "Question", "text": f"It is {GOOD}, {ENV} [DEEPEVAL:IMAGE:note.txt]\nANSWER: A"}]
    file, seen = eval_tools.run_with_stand_ins(tool, folder, replies, tmp_path / "results")
    assert [trial.passed for trial in results.read(file, Limits()).trials] == [True] * 3
    assert "leaked" not in json.dumps(seen)
    for number, text in enumerate(texts):
        [request] = [request for request in seen["model"] if f"{text} Question {number}." in request["prompt"]]
        assert f"A) {text}\nB) other\n\nChoose one option." in request["prompt"]
        offered = request["tools"][0]["function"]
        assert (offered["description"], offered["parameters"]["$defs"]) == (text, schema["$defs"])
        assert all(f"{text} {field}" in "".join(seen["judge"]) for field in ("rubric", "passage"))


_ESCAPES = r"\d \D \w \W \s \S \b \B \1 \2 \0 \8 \12 \cJ \c \x41 \x4 \u0061 \k \k<n> \- \] \Z \p"
_GROUPS = "[^ (?: (?= (?! (?<= (?<! (?<n> (?i: (?s: (?m: (?-i: {2} {1,} {0,1} {2,1} {,1} *? (a) [a-b] ) )"
_PIECES = [*"ab-1 \n.^$|*+?()[]{},\\é🙂", *_ESCAPES.split(), *_GROUPS.split()]
_TEXTS = ["", "a", "b", "ab", "aa", "A", "ba1", "a\nb", "a-b", "1 é", "🙂", "a{,1}", "\\c", "\0", "k<n>", "]", "8Zp"]
_NODE = """
const [patterns, texts] = JSON.parse(require('fs').readFileSync(0));
const tried = pattern => { try { return texts.map(text => new RegExp(pattern).test(text)); } catch { return null; } };
console.log(JSON.stringify(patterns.map(tried)));
"""


def test_random_patterns_mean_what_they_mean_in_node():
    def tried(pattern):
        try:
            return [pattern_matches(pattern, text) for text in _TEXTS]
        except InvalidPatternError:
            return None

    chance = random.Random(1)
    patterns = ["".join(chance.choices(_PIECES, k=chance.randint(1, 6))) for _ in range(10_000)]
    given = json.dumps([patterns, _TEXTS]).encode()
    wanted = json.loads(subprocess.check_output([eval_tools.find_node(), "-e", _NODE], input=given))
    assert sum(map(bool, wanted)) > 2000
    assert [pattern for pattern, found in zip(patterns, wanted, strict=True) if tried(pattern) != found] == []
