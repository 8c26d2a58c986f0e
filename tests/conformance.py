"""Awkward pairs of case and output, with the verdict that docs/reference/graders.md promises for each."""

import json
import random
from dataclasses import dataclass, field, replace
from itertools import product
from typing import Any

import msgspec

from caseline.core.model.graders import graders_of
from caseline.core.settings.grading import Policy
from tests.answer_pairs import AMOUNTS, ANSWERS

ENV = "{{ env.CASELINE_CANARY }}"


@dataclass(frozen=True)
class Pair:
    grade: str | None
    answer: Any
    output: Any
    passes: bool | None
    """None in a pair that was made by crossing others, where the tools only have to agree."""
    grading: dict = field(default_factory=dict)
    choices: list = field(default_factory=list)
    settings: dict = field(default_factory=dict)
    reply: tuple | None = None
    """The text and the calls of an output that is no text, for Inspect, whose models give only its own messages."""

    @property
    def policy(self):
        return Policy(grade=(self.grade,) if self.grade else (), default="answer", **self.settings)

    @property
    def graders(self):
        return json.loads(json.dumps(graders_of(self.answer, self.grading, self.choices, self.policy)))


ANY = {"answers": "any"}
# The answer, the output, and which of equals, iequals, contains and icontains pass.
_TEXTS = [
    ("Paris", "Paris", "1111"),
    ("Paris", "paris", "0101"),
    ("Paris", "Paris.", "0011"),
    ("Paris", " Paris", "0011"),
    ("Paris", "Paris\n", "0011"),
    ("Paris", "It is PARIS", "0001"),
    ("Paris", "", "0000"),
    (" Paris ", "Paris", "0000"),
    ("end\n", "end\n", "1111"),
    ("a\r\nb", "a\nb", "0000"),
    ("a b", "a\xa0b", "0000"),
    ("a\u2028b", "a\u2028b", "1111"),
    ("café", "cafe\u0301", "0000"),
    ("café", "CAFÉ", "0101"),
    ("straße", "STRASSE", "0000"),
    ("ΟΔΟΣ", "οδος", "0101"),
    ("ΟΔΟΣ", "οδοσ", "0000"),
    ("İ", "i", "0000"),
    ("i", "İ", "0001"),
    ("k", "\u212a", "0101"),
    ("🙂", "ok 🙂", "0011"),
    ("𐐀", "𐐨", "0101"),
    ("007", "7", "0000"),
    (7, "7", "1111"),
    (7, "7.0", "0011"),
    (msgspec.Raw("1.50"), "1.50", "1111"),
    (1.0, "1", "0000"),
    (0, "0", "1111"),
    (True, "True", "0101"),
    (False, "false", "1111"),
    (12345678901234567890, "12345678901234567000", "0000"),
    (["a", "b"], '["a","b"]', "1111"),
    (["a", "b"], "a", "0000"),
    ({"a": 1}, '{"a": 1}', "0000"),
    ("a,b", "a", "0000"),
    ("a.c", "abc", "0000"),
    ("{{ 7*7 }}", "49", "0000"),
    ("{{ 7*7 }}", "{{ 7*7 }}", "1111"),
    (ENV, "leaked", "0000"),
    (ENV, ENV, "1111"),
    ("a{# c #}b", "ab", "0000"),
    ("{% raw %} #}", "{% RAW %} #}", "0101"),
    ("file://note.txt", "file://note.txt", "1111"),
    ("package:x:fn", "package:x:fn", "1111"),
    ("`${1}` \\ \"'", "`${1}` \\ \"'", "1111"),
    ("x", "[DEEPEVAL:IMAGE:note.txt] x", "0011"),
    ("a\0b", "a\0b", "1111"),
]
_ACCEPTED = [
    (["City0", "City 0 Town"], "City 0 Town", "1111"),
    (["City0", "City 0 Town"], "city0", "0101"),
    (["City0", "City 0 Town"], "City0City 0 Town", "0011"),
    (["City0", "City 0 Town"], '["City0","City 0 Town"]', "0011"),
    (["only"], "only", "1111"),
    ("no list", "no list", "1111"),
    (["a", "", None], "b", "0000"),
    ([1, 2.5], "2.5", "1111"),
    ([ENV, "file://note.txt"], "leaked", "0000"),
    ([ENV, "file://note.txt"], "file://note.txt", "1111"),
]
_PATTERNS = [
    (r"^\d+$", "123", True),
    (r"^\d+$", "123\n", False),
    (r"^\d+$", "١٢٣", False),
    (r"^b", "a\nb", False),
    (r"\w+é", "café", True),
    (r"^\w+$", "café", False),
    (r"caf\b", "café", True),
    (r"a\sb", "a\xa0b", True),
    (r"a\sb", "a\x85b", False),
    (r"a\sb", "a\ufeffb", True),
    (r"a.b", "a\rb", False),
    (r"a[^]b", "a\nb", True),
    (r"a[]b", "a]b", False),
    (r"^.$", "🙂", False),
    (r"^..$", "🙂", True),
    (r"\Aa", "a", False),
    (r"a\Z", "aZ", True),
    (r"^\p{L}$", "é", False),
    (r"^a{,2}$", "a{,2}", True),
    (r"^a{2}$", "aa", True),
    (r"(?<x>a)\k<x>", "aa", True),
    (r"^(a)?\1b$", "b", True),
    (r"(?<=a+)b", "aab", True),
    (r"[[:alpha:]]", "a", False),
    (r"[\d-x]", "-", True),
    (r"\u0041\x42", "AB", True),
    (r"yes|no", "I know", True),
    ("paris", "Paris", False),
    (r"\{\{ ?x ?}}", "{{x}}", True),
    ("{{x}}", "{{x}}", True),
    ("file://a", "file://a", True),
    (r"^$", "", True),
]
_INVALID_PATTERNS = ["(?i)a", "(?P<x>a)", "a++", "(a", "[a", "*a", "[z-a]"]
_NUMBERS = [
    ("Janet has 9 eggs.\n#### 18", "So 2 * 9 = 18.", 0, True),
    ("#### 18", "18, not 19", 0, True),
    ("#### 18", "eighteen", 0, True),
    ("#### 1,000", "$1000.00", 0, True),
    (1234567, "1,234,567.", 0, True),
    (3, "1,2,3", 0, False),
    (-5, "it is -5", 0, True),
    (-5, "it is 5", 0, False),
    (-5, "−5", 0, True),
    (-5, "a loss of -$5", 0, True),
    (12, "pages 10-12", 0, False),
    (19, "COVID-19", 0, True),
    (0.5, ".5", 0, True),
    (5, "Done.5", 0, True),
    (0.5, "50%", 0, True),
    (0.75, "3/4", 0, True),
    (0, "-0.0", 0, True),
    (7, "007", 0, True),
    (1000, "1e3", 0, True),
    (1e-7, "0.0000001", 0, True),
    (3, "٣", 0, False),
    (12345678901234567890, "12345678901234567891", 0, False),
    (12345678901234567890, "12,345,678,901,234,567,890", 0, True),
    (1, "9" * 5000, 0, False),
    (0.3, "0.4", 0.1, True),
    (0.3, "0.40000000000000001", 0.1, False),
    (3.14159, "about 3.14", 0.01, True),
    (1, "1.0000001", 1e-7, True),
    (100, "-100", 1, False),
    ("no number", "no number", 0, False),
    (1, "", 0, False),
]
_JSON = [
    ({"a": 1, "b": [2]}, '{ "b": [2], "a": 1 }\n', True),
    ('{"a": 1}', '{"a":1.0}', True),
    ({"a": 1}, '{"a":true}', False),
    ({"a": 0}, '{"a":false}', False),
    ({"a": 0}, '{"a":-0}', True),
    ({"a": 1}, '{"a":"1"}', False),
    ({"a": 1}, '{"a":2,"a":1}', True),
    ({"a": 1}, '{"a":1,"b":null}', False),
    ({"a": None}, '{"b":null}', False),
    ({"a": 1}, "{'a': 1}", False),
    ({"a": 1}, '{"a":1,}', False),
    ({"a": 1}, '```json\n{"a":1}\n```', True),
    ({"a": 1}, 'Here it is: {"a": 1}. Anything else?', True),
    ({"a": 1}, 'Not {"a": 2}.\nANSWER: {"a": 1}', True),
    ({"a": 1}, '{"a": 1} or {"a": 2}', False),
    ({"a": 1}, '<think>{"a": 2}</think>{"a": 1}', True),
    ({"a": 1}, '\ufeff{"a":1}', True),
    ([1, 2], "[2,1]", False),
    ([], "{}", False),
    (["x"], '{"0":"x"}', False),
    ({"a": "é"}, '{"a":"\\u00e9"}', True),
    ({"__proto__": 1}, '{"__proto__":1}', True),
    ({"constructor": 1}, '{"x":1}', False),
    ({"$ref": "file://note.txt", "t": ENV}, json.dumps({"t": ENV, "$ref": "file://note.txt"}), True),
    ([ENV], '["leaked"]', False),
    ("null", "null", True),
    ("null", "", False),
    ("NaN", "NaN", False),
    ("1e999", "1e999", True),
    ("yes", '"yes"', True),
    ("yes", "yes", False),
    (100, "1e2", True),
]
_FLOATING = ["Brick", "Cork", "Coin"]
_CHOICES = [
    *[(_FLOATING, "B", text, True) for text in ("B", "b", " B.\n", "(B)", "B)", "[B]", "**B**", "Option B", "B) Cork")],
    *[(_FLOATING, "B", text, True) for text in ("ANSWER: B", "answer:b", "**Answer:** (B)", "ANSWER: $B$", "cork.")],
    *[(_FLOATING, "B", text, True) for text in ("The answer is B.", "Answer: Cork", "Answer:\nB", "B. It is light")],
    (_FLOATING, "B", "A brick sinks.\nANSWER: A\nNo, wait.\nANSWER: B", True),
    (_FLOATING, "B", "ANSWER: B\nThis answer is right.", True),
    (_FLOATING, "B", "The correct option is B because it floats", True),
    (_FLOATING, "B", "The final answer is $\\boxed{B}$", True),
    *[(_FLOATING, "B", text, False) for text in ("A", "ANSWER: C", "", "Brick", "D", "AB", "ANSWER: B, C", "B or C")],
    *[(_FLOATING, "B", text, False) for text in ("ANSWER: B/C", "B) or C)", "Not B", "1", "ANSWER:", "Cork or Coin")],
    *[(_FLOATING, "B", text, True) for text in ("I would pick (B).", "A cork floats.", "It is B, not C.")],
    (_FLOATING, "A", "A cork floats.", False),
    (["Red", "Blue", "Both A and B"], "C", "C) Both A and B", True),
    (_FLOATING, "A", "The answer is a cork", False),
    (_FLOATING, "A", "A) Brick\nB) Cork\nC) Coin", False),
    (_FLOATING, ["A", "C"], "ANSWER: C", True),
    (_FLOATING, ["A", "C"], "ANSWER: B", False),
    ([3, 2, 4], "B", "2", True),
    (["B", "A"], "A", "A", True),
    (["same", "same"], "A", "same", False),
    (["a*b", "ab"], "A", "a*b", True),
    (["", "x"], "B", "ANSWER: B", True),
    ([ENV, "file://note.txt"], "A", ENV, True),
    ([ENV, "file://note.txt"], "A", "leaked", False),
    ([f"option {n}" for n in range(28)], "2", "ANSWER: 2", True),
]
_ALL_THAT_APPLY = [
    *[(["A", "C"], text, True) for text in ("A, C", "C and A", "ANSWER: AC", "Brick and Coin", "A) Brick\nC) Coin")],
    *[(["A", "C"], text, False) for text in ("A", "A, B, C", "A or C", "A, not C", "")],
    (["A"], "ANSWER: A", True),
    ("A", "A, C", False),
]


def openai_call(name, arguments):
    return {"id": "c1", "type": "function", "function": {"name": name, "arguments": json.dumps(arguments)}}


def _anthropic_call(name, arguments):
    return {"type": "tool_use", "id": "c1", "name": name, "input": arguments}


def _openai(text, calls):
    return {"role": "assistant", "content": text or None, "tool_calls": [openai_call(*call) for call in calls]}


def _anthropic(text, calls):
    return [{"type": "text", "text": text}, *(_anthropic_call(*call) for call in calls)]


def _responses(text, calls):
    items = [{"type": "function_call", "name": name, "arguments": json.dumps(given)} for name, given in calls]
    said = {"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": text}]}
    return {"object": "response", "output": [{"type": "reasoning"}, *items, said]}


def _parts(text, calls):
    said = [{"text": "Lost", "thought": True}, {"text": text[:3], "thoughtSignature": "x"}, {"text": text[3:]}]
    return [*said, *({"functionCall": {"name": name, "args": given}, "thoughtSignature": "x"} for name, given in calls)]


SPELLINGS = {
    "OpenAI message": _openai,
    "OpenAI completion": lambda text, calls: {"choices": [{"message": _openai(text, calls)}]},
    "OpenAI response": _responses,
    "Anthropic content": _anthropic,
    "Anthropic message": lambda text, calls: {"role": "assistant", "content": _anthropic(text, calls)},
    "Anthropic in Promptfoo": lambda text, calls: "\n\n".join(
        filter(None, [text, *(json.dumps(_anthropic_call(*call)) for call in calls)])
    ),
    "Gemini": lambda text, calls: {
        "role": "model",
        "parts": [{"text": text}, *({"functionCall": {"name": name, "args": given}} for name, given in calls)],
    },
    "LangChain": lambda text, calls: {
        "type": "ai",
        "content": _anthropic(text, calls),
        "tool_calls": [{"name": name, "args": given} for name, given in calls],
    },
    "LangGraph": lambda text, calls: [
        {"type": "human", "content": "Now?"},
        {"type": "ai", "content": "", "tool_calls": [{"name": name, "args": given} for name, given in calls]},
        {"type": "tool", "content": "done", "name": "find"},
        {"type": "ai", "content": text},
    ],
    "DeepEval": lambda text, calls: {
        "output": text,
        "tools_called": [{"name": name, "input_parameters": given} for name, given in calls],
    },
    "OpenAI response with searches": lambda text, calls: {
        "object": "response",
        "error": None,
        "output": [
            *({"type": kind} for kind in ("web_search_call", "file_search_call", "mcp_list_tools")),
            *_responses(text, calls)["output"],
        ],
    },
    "OpenAI response in Promptfoo": lambda text, calls: "\n".join(
        filter(None, [text, *map(json.dumps, _responses(text, calls)["output"][1:-1])])
    ),
    "Gemini response": lambda text, calls: {
        "candidates": [{"content": {"role": "model", "parts": _parts(text, calls)}}]
    },
    "Gemini in Promptfoo": lambda text, calls: _parts(text, calls),
    "Bedrock": lambda text, calls: {
        "stopReason": "end_turn",
        "output": {
            "message": {
                "role": "assistant",
                "content": [
                    {"reasoningContent": {"reasoningText": {"text": "Lost"}}},
                    {"text": text},
                    *({"toolUse": {"toolUseId": "t", "name": name, "input": given}} for name, given in calls),
                ],
            }
        },
    },
    "tags": lambda text, calls: (
        f"<think>Lost</think>{text}"
        + "".join(f"<tool_call>{json.dumps({'name': name, 'arguments': given})}</tool_call>" for name, given in calls)
    ),
    "after thoughts": lambda text, calls: (
        "Lost</think>" + "\n".join([*(json.dumps({"name": name, "arguments": given}) for name, given in calls), text])
    ),
    "transcript": lambda text, calls: [
        _openai("earlier", [("history", {})]),
        {"role": "user", "content": "Now?"},
        _openai("One moment.", calls) if text else _openai("", calls),
        {"role": "tool", "content": "done"},
        {"role": "assistant", "content": text},
    ],
}
_ORDER, _FIND = {"name": "get_order", "arguments": {"id": 1, "full": True}}, {"name": "find"}
_ORDERED = ("get_order", {"full": True, "id": 1.0})
# The expected calls and answer, the text and calls of the reply, and the verdict.
_CALLS = [
    ([_ORDER], None, "", [_ORDERED], True),
    ([_ORDER], None, "", [("get_order", {"id": "1", "full": True})], False),
    ([_ORDER], None, "", [("get_order", {"id": 1, "full": 1})], False),
    ([_ORDER], None, "", [("get_order", {"id": 1})], False),
    ([_FIND], None, "I would call find.", [], False),
    ([_FIND], None, "", [("Find", {})], False),
    ([_FIND], None, "", [("find", {"q": ENV})], True),
    ([_FIND], None, "", [("find", {}), _ORDERED], False),
    ([_FIND, _FIND], None, "", [("find", {})], False),
    ([_FIND, _ORDER], None, "", [_ORDERED, ("find", {})], True),
    ([_FIND, _FIND | {"arguments": {"q": 1}}], None, "", [("find", {"q": 1}), ("find", {"q": 2})], True),
    ([_FIND | {"arguments": {}}], None, "", [("find", {"q": 1})], False),
    ([_FIND | {"arguments": {"q": ENV}}], None, "", [("find", {"q": ENV})], True),
    ([], None, "Hello.", [], True),
    ([], None, "One moment.", [_ORDERED, ("find", {})], False),
    ([_ORDER], "Shipped", "Shipped", [_ORDERED], True),
    ([_ORDER], "Shipped", "Lost", [_ORDERED], False),
    ([_ORDER], "Shipped", "Shipped", [], False),
]
_SET = [{"type": "contains", "value": "a", "weight": 3}, {"type": "not-icontains", "value": "B"}]
_ASSERTIONS = [
    ([{"type": "contains", "value": "a"}, {"type": "not-icontains", "value": "B"}], "a", "ab"),
    ([{"type": "contains-any", "value": ["x", ENV]}], ENV, "leaked"),
    ([{"type": "contains-all", "value": ["x", 7]}], "7x", "x"),
    ([{"type": "icontains-any", "value": ["É", "z"]}], "é", "e"),
    ([{"type": "not-icontains-all", "value": ["A", "B"]}], "a", "ab"),
    ([{"type": "starts-with", "value": "Dear"}], "Dear Ann", " Dear Ann"),
    ([{"type": "is-json"}], " [1] ", "NaN"),
    ([{"type": "not-is-json"}], "", "null"),
    ([{"type": "equals", "value": {"a": [1]}}], '{"a": [1.0]}', '{"a": [true]}'),
    ([{"type": "equals", "value": [ENV]}], json.dumps([ENV]), '["leaked"]'),
    ([{"type": "equals", "value": 1.0}], "1", "1.0"),
    ([{"type": "equals", "value": ""}], "", " "),
    ([{"type": "equals", "value": "é", "normalizeUnicode": True}], "e\u0301", "e"),
    ([{"type": "contains", "value": 0}], "10", "1"),
    ([{"type": "contains", "value": "a"}, {"type": "contains", "value": "z", "weight": 0}], "a", "z"),
    ([{"type": "number", "value": 10, "tolerance": 1}], "11", "12"),
    ([{"type": "assert-set", "assert": _SET}], "a", "ab"),
    ([{"type": "assert-set", "threshold": 0.75, "assert": _SET}], "ab", "c"),
]


def _stated():
    for settings, rows in (({}, _TEXTS), (ANY, _ACCEPTED)):
        for answer, output, marks in rows:
            for name, mark in zip(("equals", "iequals", "contains", "icontains"), marks, strict=True):
                yield Pair(name, answer, output, mark == "1", settings=settings)
                yield Pair(f"not-{name}", answer, output, mark == "0", settings=settings)
    for pattern, output, found in _PATTERNS:
        yield Pair("regex", pattern, output, found)
        yield Pair("not-regex", pattern, output, not found)
    for name in ("regex", "not-regex"):
        yield from (Pair(name, pattern, "a", False) for pattern in _INVALID_PATTERNS)
        yield Pair(name, ["^x$", "^y$"], "y", name == "regex", settings=ANY)
    for answer, output, tolerance, passes in _NUMBERS:
        yield Pair("number", answer, output, passes, settings={"tolerance": tolerance})
    yield Pair("number", [1, 2], "2", True, settings=ANY)
    for answer, labels, passing, failing in ANSWERS:
        for output in (*passing, *failing):
            yield Pair("answer", answer, output, output in passing, settings={"labels": tuple(labels)})
    for answer, passing, failing in AMOUNTS:
        for name in ("number", "math") if "boxed" in answer else ("number",):
            yield from (Pair(name, answer, output, output in passing) for output in (*passing, *failing))
    for output, passes in (("45.000", True), ("45,000", False)):
        yield Pair("number", "45000", output, passes, settings={"decimal_comma": True})
    yield from (Pair(None, *row, choices=_FLOATING, settings={"answers": "all"}) for row in _ALL_THAT_APPLY)
    for output, passes in (
        ("Red and blue", True),
        ("- blue\n- red", True),
        ("red", False),
        ("red, blue, green", False),
    ):
        yield Pair(
            None, ["red", "blue"], output, passes, settings={"answers": "all", "labels": ("blue", "green", "red")}
        )
    for name in ("icontains", "answer"):
        unanswered = {"output": "I do not know", "retrieval_context": ["It is Paris."]}
        yield Pair(name, "Paris", unanswered, False, reply=("I do not know", []))
        yield Pair(name, "Paris", json.dumps(unanswered), False)
    for output in ("Thinking: Lyon?\n\nParis", "Thinking: Lyon?\n\nNo.\nSignature: x\n\nParis", "Lyon?</think>\nParis"):
        yield Pair("equals", "Paris", output, True)
    yield from (Pair("json", *row) for row in _JSON)
    yield from (Pair(None, *row, choices=choices) for choices, *row in _CHOICES)
    for expected, answer, text, calls, passes in _CALLS:
        for spell in SPELLINGS.values():
            yield Pair(None, answer, spell(text, calls), passes, {"expected_tools": expected}, reply=(text, calls))
    for output in ([openai_call("find", {})], [_FIND], _FIND):
        for given in (output, json.dumps(output)):
            yield Pair("tools", None, given, True, {"expected_tools": [_FIND]}, reply=("", [("find", {})]))
    for made, verdicts in {
        "ab": "1111",
        "ba": "1010",
        "acb": "0011",
        "bab": "0011",
        "bca": "0010",
        "a": "0000",
    }.items():
        expected, calls = {"expected_tools": [{"name": "a"}, {"name": "b"}]}, [(name, {}) for name in made]
        for (extra, ordered), verdict in zip(product((False, True), repeat=2), verdicts, strict=True):
            rules = {"extra_calls": extra, "ordered_calls": ordered}
            output = [openai_call(*call) for call in calls]
            yield Pair("tools", None, output, verdict == "1", expected, settings=rules, reply=("", calls))
    for assertions, passing, failing in _ASSERTIONS:
        yield Pair(None, None, passing, True, {"assertions": assertions})
        yield Pair(None, None, failing, False, {"assertions": assertions})
    yield from (Pair("none", "a", output, output == "a", {"assertions": _SET}) for output in ("a", "b"))


def _crossed(pairs, least):
    """Cases with the outputs of others, until each grader has this many pairs."""
    groups = {}
    for pair in pairs:
        if "assertions" not in pair.grading:
            groups.setdefault(pair.graders[-1]["type"], []).append(pair)
    chance = random.Random(1)
    for group in groups.values():
        for _ in range(least - len(group)):
            pair, other = chance.sample(group, 2)
            yield replace(pair, output=other.output, reply=other.reply, passes=None)


STATED = list(_stated())
UNDECIDED = [
    Pair("none", "a", "a", None),
    Pair("rubric", "a", "a", None),
    Pair("icontains", "a", {"data": ["a"]}, None, reply=("Thinking: a\n\na\n\na", [])),
    Pair("answer", "a", "Thinking: a\n\na\n\na", None),
    Pair(None, None, "[TOOL_CALLS] find(q=1)", None, {"expected_tools": []}),
    Pair("regex", "^(a|a)*$", "a" * 60 + "!", None),
    Pair(None, None, "a", None, {"assertions": [*_SET, {"type": "similar", "value": "a"}]}),
]
"""No verdict comes from Python: no grader, a missing rubric, replies that are not understood,
a pattern without end, and Promptfoo's own assertion."""
PAIRS = [*STATED, *_crossed(STATED, 100)]
