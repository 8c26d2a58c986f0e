"""The options of a multiple-choice case: how they are labelled, and which one a reply names."""

import re
from collections.abc import Sequence

CHOICE_INSTRUCTION = "Choose one option. End your reply with the line `ANSWER: X`, where X is its letter."
_BLANKS = " \t\r\n"
_EMPHASIS = re.compile(r"\\boxed\{|\\text\{|[*_`${}]")
_MARKERS = [
    re.compile(marker, re.IGNORECASE | re.ASCII)
    for marker in (r"(?:^|\n)[ \t#]*answer *:", r"\banswer *:", r"\b(?:answer|option|choice) is\b:?")
]
_LABEL = re.compile(
    r"(?:[Oo]ption )?[(\[]?([A-Za-z]|[0-9]+)(?:[)\]]?[.!,]?\Z|(?:[)\]]\.?|[.:]| -|,? because|,? since)[ \t\r\n])"
)
_ANOTHER_LABEL = re.compile(r"[ \n(][A-Z]\)|\n[A-Z][.:] |^(?:or|and) \(?[A-Z](?![A-Za-z])")


def option_label(position: int) -> str:
    """`A` to `Z`, and then `1`, `2` and so on, as Inspect counts."""
    return chr(ord("A") + position) if position < 26 else str(position - 25)


def named_option(reply: str, options: Sequence[str]) -> str | None:
    """The label of the one option that a reply names, by its label or by its text."""
    verbatim = [position for position, option in enumerate(options) if option == reply]
    labels = [option_label(position) for position in range(len(options))]
    text = _conclusion(_plain_text(reply))
    if text.isascii() and text.upper() in labels:
        return text.upper()
    spelled = verbatim or [position for position, option in enumerate(options) if _spelling(option) == _spelling(text)]
    if (verbatim or _spelling(text)) and len(spelled) == 1:
        return labels[spelled[0]]
    labelled = _LABEL.match(text)
    if labelled and labelled[1].upper() in labels and not _ANOTHER_LABEL.search(text[labelled.end() :]):
        return labelled[1].upper()
    return None


def _conclusion(text: str) -> str:
    """The line after the last `ANSWER:`, or else after the last `answer is`, or else all of the text."""
    for marker in _MARKERS:
        pieces = marker.split(text)
        if len(pieces) > 1:
            return pieces[-1].strip(_BLANKS).split("\n")[0].strip(_BLANKS)
    return text


def _plain_text(text: str) -> str:
    return _EMPHASIS.sub("", text).strip(_BLANKS)


def _spelling(text: str) -> str:
    return _plain_text(text).removesuffix(".").lower()
