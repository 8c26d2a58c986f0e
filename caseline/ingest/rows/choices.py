"""The options of a multiple-choice case, and which of them an answer names."""

import re
from collections.abc import Sequence
from string import ascii_uppercase
from typing import Any, NamedTuple

from caseline.core.settings.sources import AnswerForm
from caseline.ingest.rows import literals

MEANINGS: dict[AnswerForm, str] = {
    "letter": "the option's letter",
    "text": "the option's text",
    "from-0": "the option's number, counted from 0",
    "from-1": "the option's number, counted from 1",
}
_LETTERED = re.compile(r"\(?([A-Za-z])(?:\)|[.:](?=\s|$)|$)\s*(.*)", re.DOTALL)


class Options(NamedTuple):
    """A case's options."""

    texts: list[str]
    labels: Sequence[str] = ()
    """What the file calls them, if it says."""


Answered = Sequence[tuple[Options, Any]]


def options_in(value: Any, split_at: str | None = None) -> Options:
    """The options in one cell. Raises `ValueError`."""
    match literals.listed(value, split_at):
        case str(text) if text.startswith("(A) ") and " (B) " in text:
            return options_of(_in_one_line(text))
        case str(text) if lines := _one_to_a_line(text):
            return options_of(lines)
        case {"text": list(texts), "label": list(labels)} if len(texts) == len(labels):
            return options_of(texts, labels)
        case dict(by_label) if all(len(label) <= 2 for label in by_label):
            return options_of(list(by_label.values()), list(by_label))
        case [*items] if items and all(isinstance(item, dict) and "text" in item for item in items):
            return options_of([item["text"] for item in items], [item.get("label") for item in items])
        case [*items]:
            return options_of([item.strip() for item in items] if split_at and isinstance(value, str) else items)
    raise ValueError('the choices are not a list. Write one, or name what parts them, as with `split_at: "|"`')


def _in_one_line(text: str) -> list[str]:
    """The options of `(A) Brick (B) Cork`."""
    options, rest = [], text.removeprefix("(A) ")
    for letter in ascii_uppercase[1:]:
        option, mark, rest = rest.partition(f" ({letter}) ")
        options.append(option)
        if not mark:
            break
    return options


def _one_to_a_line(text: str) -> list[str]:
    """The options of a text with lines such as `A. Brick` and `B. Cork`. Empty for any other text."""
    lines = [line.strip() for line in re.split(r"\n(?=\s*\(?[A-Za-z][.):]\s)", text.strip())]
    return lines if len(lines) > 1 and _without_letters(lines) != lines else []


def options_of(values: Sequence[Any], labels: Sequence[Any] = ()) -> Options:
    """Options from one value each. Raises `ValueError`."""
    texts = [literals.as_text(value) for value in values]
    while texts and not texts[-1].strip():
        texts.pop()
    if len(texts) > len(ascii_uppercase):
        raise ValueError("there are more options than the 26 letters. Use fewer, or make the column an input")
    return Options(_without_letters(texts), [literals.as_text(label) for label in labels[: len(texts)]])


def letters(options: Options, answer: Any, form: AnswerForm) -> str | list[str] | None:
    """The letter that an answer names, or those of a list of answers. None if it names no option."""
    is_one = not isinstance(answer, list) and _place(options, answer, form) is not None
    places = [_place(options, one, form) for one in ([answer] if is_one else _several(answer, form))]
    named = [ascii_uppercase[place] for place in places if place is not None]
    if not named or len(named) < len(places):
        return None
    return named[0] if len(set(named)) == 1 else sorted(set(named))


def likeliest_forms(answered: Answered) -> list[AnswerForm]:
    """The form that fits the most answers. Several are returned if all fit, and they name different options."""
    fitting = [form for form in MEANINGS if all(letters(*pair, form) for pair in answered)]
    if not fitting:
        return [max(MEANINGS, key=lambda form: sum(bool(letters(*pair, form)) for pair in answered))]
    if "letter" in fitting:  # Options that the file labels with numbers are named by those.
        fitting = [form for form in fitting if form in ("letter", "text")]

    def differ(one: AnswerForm, other: AnswerForm) -> bool:
        return any(letters(*pair, one) != letters(*pair, other) for pair in answered)

    return [form for n, form in enumerate(fitting) if all(differ(form, earlier) for earlier in fitting[:n])]


def meanings(forms: Sequence[AnswerForm]) -> str:
    return ", or ".join(MEANINGS[form] for form in forms)


def _several(answer: Any, form: AnswerForm) -> list[Any]:
    """The parts of an answer such as `["A", "C"]`, `A, C`, `A and C` or `AC`."""
    answer = literals.parsed(answer)
    if not isinstance(answer, str):
        return answer if isinstance(answer, list) else [answer]
    text = answer.strip()
    if form == "letter" and re.fullmatch("[A-Z]+", text) and list(text) == sorted(set(text)):
        return list(text)
    return re.split(r"\s*[,;|\n]\s*" if form == "text" else r"(?:[\s,;|/&+]|\band\b)+", text)


def _place(options: Options, answer: Any, form: AnswerForm) -> int | None:
    text = literals.as_text(answer).strip()
    if form == "letter":
        return list(options.labels).index(text) if text in options.labels else _by_letter(options, text)
    if form == "text":
        return _by_text(options, text)
    number = re.fullmatch(r"([0-9]{1,2})(\.0)?", text)
    place = int(number[1]) - (form == "from-1") if number else -1
    return place if 0 <= place < len(options.texts) else None


def _by_letter(options: Options, answer: str) -> int | None:
    """Takes `B`, `b`, `(B)`, `B.`, and `B) Cork` if that is the option."""
    match = _LETTERED.fullmatch(answer)
    place = ascii_uppercase.index(match[1].upper()) if match else len(options.texts)
    return place if match and place < len(options.texts) and match[2] in ("", options.texts[place].strip()) else None


def _by_text(options: Options, answer: str) -> int | None:
    texts = [text.strip() for text in options.texts]
    if answer in texts:
        return texts.index(answer)
    alike = [place for place, text in enumerate(texts) if text.casefold() == answer.casefold()]
    return alike[0] if len(alike) == 1 else None


def _without_letters(texts: list[str]) -> list[str]:
    """`A) Brick`, `B) Cork` without the letters, which each tool adds itself."""
    bare = []
    for letter, text in zip(ascii_uppercase, texts, strict=False):
        match = _LETTERED.fullmatch(text)
        if not match or match[1].upper() != letter or not match[2]:
            return texts
        bare.append(match[2])
    return bare if len(bare) > 1 else texts
