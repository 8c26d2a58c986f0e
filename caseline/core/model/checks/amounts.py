"""Numbers in text: their exact values, and which one an output gives as its result."""

import re
from decimal import Decimal
from fractions import Fraction

from caseline.core.model.checks.conclusions import HEDGE, RETRACTION, conclusion, plain_text

NUMBER_WORDS = {
    **dict(zip("zero one two three four five six seven eight nine ten".split(), range(11), strict=True)),  # noqa: SIM905
    "eleven": 11,
    "twelve": 12,
    "thirteen": 13,
    "fourteen": 14,
    "fifteen": 15,
    "sixteen": 16,
    "seventeen": 17,
    "eighteen": 18,
    "nineteen": 19,
    "twenty": 20,
    "thirty": 30,
    "forty": 40,
    "fifty": 50,
    "sixty": 60,
    "seventy": 70,
    "eighty": 80,
    "ninety": 90,
}
_SCALES = {"hundred": 2, "thousand": 3, "million": 6, "billion": 9, "trillion": 12}
_DIGITS = r"(?:[0-9]+(?:\.[0-9]+)?|(?<![A-Za-z0-9.])\.[0-9]+)(?:[eE][-+]?[0-9]{1,3}(?![0-9]))?"
_AMOUNT = re.compile(
    r"(?:(?<![A-Za-z0-9)])(-)[$€£]?)?"
    rf"(?:(?<![0-9/])(?:([0-9]+) )?([0-9]+)/([1-9][0-9]*)(?![0-9/]|\.[0-9])|({_DIGITS}))"
    rf"(?: ?(%|percent\b)| ({'|'.join(_SCALES)})\b)?",
    re.ASCII,
)
_GROUPED = re.compile(r"(?<![0-9.,])[0-9]+(?:(?:[.,']| (?=[0-9]{3}(?![0-9/])))[0-9]+)+( ?(?:€|Euro|EUR))?", re.ASCII)
_POINT_FORM = re.compile(r"^[1-9][0-9]{0,2}([,' ])[0-9]{3}(?:\1[0-9]{3})*(?:\.[0-9]+)?\Z")
_COMMA_FORM = re.compile(r"^(?:[1-9][0-9]{0,2}([.' ])[0-9]{3}(?:\1[0-9]{3})*(?:,[0-9]+)?|[0-9]+,[0-9]+)\Z")
_ONLY_COMMA_FORM = re.compile(r"^[0-9]+,[0-9]{1,2}\Z|^0,|\.[0-9]{3}[.,]")
_LATEX_FRACTION = re.compile(r"\\frac ?(?:\{(-?[0-9]+)\}|([0-9])) ?(?:\{([0-9]+)\}|([0-9]))")
_IN_WORDS = re.compile(
    r"(?<!no )(?<!which )(?<!the )(?<!this )\b(?:((?:twen|thir|for|fif|six|seven|eigh|nine)ty)[- ])?"
    rf"({'|'.join(NUMBER_WORDS)})\b(?! of\b)",
    re.ASCII | re.IGNORECASE,
)
_POWER_OF_A_UNIT = re.compile(r"(?:(?<=[a-z][a-z])|(?<= m))\^\{?[23]\}?|\^\{?\\circ\}?")
_BOLD_NUMBER = re.compile(r"(?<!not )(?<!or )\*\*([$€£-]{0,2}[0-9][0-9.,/]*%?(?: [a-z]+){0,2}\.?)\*\*(?!,? or )")
_SENTENCE_END = re.compile(r"\n|(?<=[.!?]) (?=[A-Z])")
_OPENING_NUMBER = re.compile(r"^[$€£-]{0,2}[0-9][0-9./]*%?(?: [A-Za-z]+){0,2}\.?\n(?=[^\n]*[A-Za-z])")
_ASIDE = re.compile(r"\([^()]*\)|<<[^<>]*>>")
_REASON = re.compile(r"\b(?:because|since)\b", re.ASCII)
_DENIED_BEFORE = re.compile(r"(?:\b(?:not|never|than|instead of)|n't)(?: [a-z]+){0,4} [$€£]?\Z", re.ASCII | re.I)
_DENIED_AFTER = re.compile(r"^(?: [a-z]+)? (?:is|was|would be) ?(?:not|n't|wrong|incorrect)\b", re.ASCII)
_CIRCUMSTANCE = re.compile(
    r"\b(?:in|after|for|from|over|per|each|every|with|on|at|all|the|those|her|his|their|out of) [$€£]?\Z",
    re.ASCII | re.IGNORECASE,
)
_ALTERNATIVES = re.compile(
    r"#(?: [a-z]+){0,2}[, (]+or (?:[a-z]+ ){0,2}[$€£]?#|^or\b|between [$€£]?# and [$€£]?#|# ?[-–] ?#(?![0-9 ]*[-–])"
    r"|^[^a-z]*#(?:,| and| to|;) ?[$€£]?#|\?\Z",
    re.ASCII | re.IGNORECASE,
)
IRRATIONAL = re.compile(r"\\sqrt|\\pi|\\frac|sqrt ?\(|[√π^]")
_BARE_AMOUNT = re.compile(rf"^[$€£ ]*(?:{_AMOUNT.pattern})[$€£ ]*\.?\Z", re.ASCII)


def with_plain_numbers(text: str, *, decimal_comma: bool) -> str:
    """The text with its numbers as `1234.5` and `3/4`. A number that can only have a decimal comma is read so."""

    def plain(match: re.Match[str]) -> str:
        currency = match[1] or ""
        digits = match[0].removesuffix(currency)
        is_comma_form = _COMMA_FORM.search(digits)
        is_point_form = _POINT_FORM.search(digits)
        # An amount of euros has no three decimals.
        if is_comma_form and (decimal_comma or _ONLY_COMMA_FORM.search(digits) or (currency and not is_point_form)):
            digits = re.sub(r"[.' ]", "", digits).replace(",", ".")
        elif is_point_form:
            digits = re.sub(r"[,' ]", "", digits)
        return digits + currency

    def fraction(match: re.Match[str]) -> str:
        is_mixed = text[match.start() - 1 : match.start()].isdigit()
        return f"{' ' if is_mixed else ''}{match[1] or match[2]}/{match[3] or match[4]}"

    text = _GROUPED.sub(plain, text)
    return _LATEX_FRACTION.sub(fraction, text)


def is_amount(text: str) -> bool:
    """Whether a text with plain numbers is one number and nothing else."""
    return bool(_BARE_AMOUNT.search(text))


def result_statement(output: str, *, decimal_comma: bool) -> tuple[str, bool]:
    """The part of an output that states its result, and whether the result comes first in it and not last."""
    text = plain_text(output)
    stated = conclusion(text)
    emphasised = _BOLD_NUMBER.findall(output)
    opening = _OPENING_NUMBER.search(text)
    if stated is None and not RETRACTION.search(text):
        stated = emphasised[0] if len(emphasised) == 1 else opening[0] if opening else None
    scope = _POWER_OF_A_UNIT.sub(
        "", with_plain_numbers(text if stated is None else stated, decimal_comma=decimal_comma)
    )
    if not _AMOUNT.search(scope):
        scope = _IN_WORDS.sub(_in_digits, scope)
    sentences = [sentence for sentence in _SENTENCE_END.split(scope) if _AMOUNT.search(sentence)]
    if not sentences:
        return "", True
    is_first = stated is not None and not any(HEDGE.search(later) or later[:3] == "Or " for later in sentences[1:])
    sentence = sentences[0 if is_first else -1]
    for shorter in (_ASIDE.sub("", sentence), _REASON.split(_ASIDE.sub("", sentence))[0]):
        if _AMOUNT.search(shorter) and not _ALTERNATIVES.search(_AMOUNT.sub("#", sentence.split("=")[-1])):
            sentence = shorter
    after_equals = sentence.split("=")[-1]
    if after_equals != sentence and _AMOUNT.search(after_equals):
        return after_equals, True
    return sentence, is_first


def stated_values(statement: str, is_first: bool) -> list[Fraction]:
    """The value of the result in a statement. A percentage has two, and a hedge or a denial has none."""
    if HEDGE.search(statement) or _ALTERNATIVES.search(_AMOUNT.sub("#", statement)):
        return []
    affirmed = [
        match
        for match in _AMOUNT.finditer(statement)
        if not _DENIED_BEFORE.search(_before(match)) and not _DENIED_AFTER.search(statement[match.end() :][:40])
    ]
    # In "she earns $18 in 3 days", the 3 is a circumstance.
    results = [match for match in affirmed if not _CIRCUMSTANCE.search(_before(match))] or affirmed
    return _values(results[0 if is_first else -1]) if results else []


def exact(number: str) -> Fraction:
    return Fraction(Decimal(number))


def _before(match: re.Match[str]) -> str:
    return match.string[max(0, match.start() - 60) : match.start()]


def _in_digits(match: re.Match[str]) -> str:
    return str(sum(NUMBER_WORDS[word.lower()] for word in match.groups() if word))


def _values(match: re.Match[str]) -> list[Fraction]:
    minus, whole, numerator, denominator, digits, percent, scale = match.groups()
    value = exact(digits) if digits else exact(whole or "0") + exact(numerator) / exact(denominator)
    value *= (-1 if minus else 1) * 10 ** _SCALES.get(scale, 0)
    return [value, value / 100] if percent else [value]
