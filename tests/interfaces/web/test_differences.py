"""The view of what differs between two states of a case."""

import json
import random

from caseline.core.model.shape import Shape
from caseline.interfaces.web import differences


def changed(side):
    return [stretch.text for stretch in side if stretch.kind == "changed"]


def content(**parts):
    return {name: json.dumps(value) for name, value in parts.items()}


def test_only_the_changed_words_are_marked():
    before, after = differences.marked("Ships on Monday morning, by post.", "Ships on Friday night, by post.")
    assert changed(before) == ["Monday morning"]
    assert changed(after) == ["Friday night"]


def test_a_change_that_cannot_be_seen_is_spelled_out():
    _, after = differences.marked("a b", "a b ")
    assert changed(after) == ["·"]
    [field] = differences.between({"expected": '{"a":"7"}'}, {"expected": '{"a":7}'})
    assert changed(field.before) == ['"', '"']
    [field] = differences.between({"expected": '{"a":1.5}'}, {"expected": '{"a":1.50}'})
    assert changed(field.after) == ["50"]


def test_fields_have_the_readers_names():
    before = content(input={"user_question": "a", "options": ["x"]}, expected={"expected": "A"}, metadata={"team": 1})
    after = content(
        input={"user_question": "b", "options": ["y", "x"]},
        expected={"expected": "B"},
        metadata={"team": 2},
        grading={"expected_tools": [{"name": "find", "arguments": {"id": 7}}]},
    )
    fields = differences.between(before, after, Shape(choices="options"))
    texts = {field.label: "".join(stretch.text for stretch in field.after) for field in fields}
    assert texts == {
        "User question": "b",
        "Options": "A. y\nB. x",
        "Answer": "B",
        "Expected calls": "• find\n    id: 7",
        "team (metadata)": "2",
    }


def test_any_two_texts_that_differ_show_a_mark_and_keep_their_words():
    chance = random.Random(1)
    for _ in range(300):
        texts = ["".join(chance.choices(["a", "b", "cat", " ", " ", "\n", ".", "語"], k=12)) for _ in range(2)]
        sides = differences.marked(*texts)
        assert bool(changed(sides[0]) + changed(sides[1])) == (texts[0] != texts[1])
        shown = ["".join(stretch.text for stretch in side).replace("·", " ").replace("↵", "") for side in sides]
        assert shown == texts


def test_a_long_text_is_cut_to_the_change_and_its_surroundings():
    text = " ".join(f"word{n}" for n in range(20_000))
    before, _ = differences.marked(text, text.replace("word9999 ", "other "))
    assert changed(before) == ["word9999"]
    assert sum(len(stretch.text) for stretch in before) < 1000
