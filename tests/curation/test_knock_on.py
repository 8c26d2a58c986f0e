"""An edit of an input reaches the passages that repeat it."""

import json

import pytest

from caseline.curation import knock_on


@pytest.mark.parametrize(
    ("old", "passages", "new", "changed"),
    [
        ("One", ["One"], "Two", {"context": ["Two"]}),
        ("One | Two", ["One", "Two"], "One | Three | Four", {"context": ["One", "Three", "Four"]}),
        ("One, and\nTwo", ["One, and", "Two"], "Two, or", {"context": ["Two, or"]}),
        ("One\nTwo", ["One", "Other"], "Three", {}),
    ],
)
def test_the_judge_reads_what_the_model_does(old, passages, new, changed):
    case = {"input": json.dumps({"text": old}), "grading": json.dumps({"context": passages})}
    assert knock_on.passages_after(case, json.dumps({"text": new})) == changed
