"""Whether an output gives the expected answer: a label, a few words, a number, a formula or a JSON value."""

import re
from collections.abc import Mapping, Sequence
from fractions import Fraction
from typing import Any

from caseline.core.model.checks.amounts import (
    IRRATIONAL,
    exact,
    is_amount,
    result_statement,
    stated_values,
    with_plain_numbers,
)
from caseline.core.model.checks.conclusions import HEDGE, conclusion, final_answer, plain_text
from caseline.core.model.checks.maths import same_expression
from caseline.core.model.checks.mentions import folded, given, marked, spelling, stances, tokens
from caseline.core.model.checks.options import named_options
from caseline.core.model.checks.values import NOT_JSON, json_values_in, parse_json

Rules = Mapping[str, Any]
"""A grader's other keys: `labels`, `tolerance` and `decimal_comma`."""

_TRUTHS = {**dict.fromkeys(("yes", "true", "yeah", "yep"), "yes"), **dict.fromkeys(("no", "false", "nope"), "no")}
_AFTER_NO = ("it", "he", "she", "they", "there", "the", "that", "this", "i", "we", "you", "because", "and", "or")
_MOST_TOKENS_OF_A_DENIAL = 12
_ONE_LETTER = re.compile(r"^\(?([A-Z])\)?\Z")
_CODE_NUMBER = re.compile(r"^0[0-9]{2,}\Z")
_QUANTITY = re.compile(r"^(-?[0-9.]+) ([^0-9 ]+)(?: [^0-9 ]+| of(?: [^0-9 ]+){1,3})?\Z")
_OF_WHAT = re.compile(r" of .*")
_CURRENCIES = {"dollar": "$", "euro": "€", "pound": "£"}
_ROUNDING_NOISE = re.compile(r"\.[0-9]{12}")
_LATEX = re.compile(r"\\(?:boxed|fbox|frac|dfrac|sqrt|pi|infty|cdot|begin)(?![a-z])")
_FORMULA_SPAN = re.compile(r"\$+([^$]+)\$+")
_BEFORE_A_FORMULA = re.compile(r"\b(?:is|are|equals|get|gives|to|be|as)\b:? |= ?", re.ASCII)
_DOUBTED_FORMULA = re.compile(r"\b(?:or|not)\b|n't\b", re.ASCII)
_LAST_SENTENCE = re.compile(r"\n|(?<=[.!?]) (?=[A-Z])")


def gives_answer(expected: str, output: str, rules: Rules) -> bool:
    wanted = _plain_answer(expected, rules)
    if _LATEX.search(expected) or (is_amount(wanted) and not _CODE_NUMBER.search(wanted)):
        return gives_amount(expected, output, rules)
    if letter := _ONE_LETTER.search(wanted):
        return named_options(output, [""] * 26) == [letter[1]]
    stated = _plain_answer(output, rules)
    whole = with_plain_numbers(plain_text(output), decimal_comma=bool(rules.get("decimal_comma")))
    if spelling(wanted) in (spelling(stated), spelling(whole)):
        return bool(spelling(wanted)) or wanted == stated
    if "\n" in stated and not any(map(str.isalnum, wanted)):
        return False  # Reasoning about signs is full of them.
    if _gives_quantity(spelling(wanted), stated, rules):
        return True
    text, [number] = _with_mentions(stated, [wanted], rules)
    is_short = text.count(" ") <= _MOST_TOKENS_OF_A_DENIAL and not HEDGE.search(text)
    if spelling(wanted) in _TRUTHS and is_short and stances(text) == [(1, False)] and not _has_third_label(rules):
        return True  # "That is not true" says false.
    return given(text) == {number}


def _gives_quantity(spelled: str, stated: str, rules: Rules) -> bool:
    """`12 feet of rope` may be `12` or `12 feet`, `1 cats` may be `1 cat`, and `5 dollars` may be `$5`."""
    quantity = _QUANTITY.search(spelled)
    if not quantity:
        return False
    number, singular = quantity[1], quantity[2].removesuffix("s")
    if number == spelling(stated):
        return True
    if rules.get("labels") or _OF_WHAT.sub("", spelled) != f"{number} {quantity[2]}":
        return False
    if singular in _CURRENCIES:
        stated = re.sub(rf"[{_CURRENCIES[singular]}]([0-9]+(?:\.[0-9]+)?)", rf"\1 {singular}", stated)
    if _OF_WHAT.search(spelled) and f"{quantity[2]} of " in spelling(stated):
        return False  # It says of what, and that has to agree.
    text, numbers = _with_mentions(stated, [f"{number} {singular}", f"{number} {singular}s"], rules)
    return len(given(text)) == 1 and given(text) <= set(numbers)


def gives_all_answers(expected: Sequence[str], output: str, rules: Rules) -> bool:
    wanted = [_plain_answer(answer, rules) for answer in expected]
    text, numbers = _with_mentions(_plain_answer(output, rules), wanted, rules)
    return given(text.replace("\n", ","), several=True) == set(numbers)


def gives_amount(expected: str, output: str, rules: Rules) -> bool:
    """Compares numbers exactly, and anything else that is marked as the answer as a formula."""
    decimal_comma = bool(rules.get("decimal_comma"))
    if _is_formula(expected, rules):
        return same_expression(final_answer(expected), _stated_formula(output))
    wanted = stated_values(*result_statement(expected, decimal_comma=decimal_comma))
    statement, is_first = result_statement(output, decimal_comma=decimal_comma)
    if wanted and IRRATIONAL.search(statement):
        return same_expression(f"({wanted[0].numerator})/({wanted[0].denominator})", _stated_formula(output))
    tolerance = exact(str(rules.get("tolerance", 0)))
    if wanted and _ROUNDING_NOISE.search(final_answer(expected)):
        tolerance = max(tolerance, abs(wanted[0]) * Fraction(1, 10**12))
    found = stated_values(statement, is_first)
    if len(wanted) == len(found):
        wanted, found = wanted[:1], found[:1]  # Of two percentages, compare the same reading.
    return any(abs(one - other) <= tolerance for one in wanted for other in found)


def has_amount(expected: str, rules: Rules) -> bool:
    """Whether an output can give this answer as a number or a formula."""
    statement = result_statement(expected, decimal_comma=bool(rules.get("decimal_comma")))
    return _is_formula(expected, rules) or bool(stated_values(*statement))


def named_label(output: str, labels: Sequence[str]) -> str | None:
    """The one label that an output gives."""
    if not labels:
        return None
    text, numbers = _with_mentions(_plain_answer(output, {}), [plain_text(label) for label in labels], {})
    named = given(text)
    return next((label for label, number in zip(labels, numbers, strict=True) if named == {number}), None)


def truth_of(spelled: str) -> str | None:
    """`yes` or `no`, for the spellings of those and of true and false."""
    return _TRUTHS.get(spelled)


def stated_json(output: str) -> Any:
    """The output's JSON value: all of it, else what follows `ANSWER:`, else its last code block or only structure."""
    whole = parse_json(output)
    if whole is not NOT_JSON:
        return whole
    after_marker = output.rpartition("ANSWER:")[2]
    blocks = after_marker.split("```")[1::2]
    for text in (after_marker, *(block.removeprefix("json") for block in blocks[-1:])):
        if parse_json(text) is not NOT_JSON:
            return parse_json(text)
    structures = json_values_in(after_marker)
    return structures[0].value if len(structures) == 1 else NOT_JSON


def _plain_answer(text: str, rules: Rules) -> str:
    return with_plain_numbers(final_answer(text), decimal_comma=bool(rules.get("decimal_comma")))


def _is_formula(expected: str, rules: Rules) -> bool:
    return not is_amount(_plain_answer(expected, rules)) and (
        rules.get("type") == "math" or bool(_LATEX.search(expected))
    )


def _stated_formula(output: str) -> str:
    """What an output marks as its answer, or else the formula that it ends with."""
    text = plain_text(output)
    stated = conclusion(text)
    sentence = _LAST_SENTENCE.split(text)[-1] if stated is None else _LAST_SENTENCE.split(stated)[0]
    if HEDGE.search(sentence) or _DOUBTED_FORMULA.search(sentence):
        return sentence
    spans = list(_FORMULA_SPAN.finditer(sentence))
    if stated is not None and len(spans) != 1:
        return sentence
    formula = spans[-1][1] if spans else sentence
    return formula if stated is not None else _BEFORE_A_FORMULA.split(formula)[-1]


def _has_third_label(rules: Rules) -> bool:
    return any(spelling(label) not in _TRUTHS for label in rules.get("labels", ()))


def _with_mentions(text: str, wanted: list[str], rules: Rules) -> tuple[str, list[int]]:
    """The text with the wanted answers and the other labels marked in it, and the numbers of the wanted ones."""
    answers = [spelling(answer) for answer in wanted]
    others = [spelling(plain_text(label)) for label in rules.get("labels", ())]
    if answers[0] in _TRUTHS:
        others.insert(0, "no" if _TRUTHS[answers[0]] == "yes" else "yes")
    meanings = list(dict.fromkeys(_TRUTHS.get(answer, answer) for answer in [*answers, *others]))
    found = tokens(text)
    truths = {place: _truth_at(found, place) for place in range(len(found))}
    known = {place: meanings.index(truth) for place, truth in truths.items() if truth in meanings}
    spellings = {meaning: number for number, meaning in enumerate(meanings) if meaning and meaning not in _TRUTHS}
    return marked(found, spellings, known), [meanings.index(_TRUTHS.get(answer, answer)) for answer in answers]


def _truth_at(found: list[str], place: int) -> str | None:
    """The "no" of "no charge" is no answer."""
    word, following = folded(found[place]), "".join(found[place + 1 : place + 2]).lower()
    return None if word == "no" and following[:1].isalnum() and following not in _AFTER_NO else _TRUTHS.get(word)
