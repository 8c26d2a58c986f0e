"""The options of a multiple-choice case: how they are labelled, and which ones a reply names."""

import re
from collections.abc import Sequence

from caseline.core.model.checks.conclusions import final_answer, plain_text
from caseline.core.model.checks.mentions import given, marked, spelling, tokens

_ONLY_LABELS = re.compile(
    r"^(?:options? )?[$(\[]*(?:[a-z]|[0-9]+)[$)\]]*(?:(?:,? and |[,;&] ?| )[(\[]?(?:[a-z]|[0-9]+)[)\]]?)*[.!,]?\Z",
    re.ASCII | re.IGNORECASE,
)
_AFTER_A_LABEL = ("and", "or", "is", "are", "because", "since")
_RUN_OF_LABELS = re.compile(r"^[A-Z]{2,}\.?\Z")


def option_label(position: int) -> str:
    """`A` to `Z`, and then `1`, `2` and so on, as Inspect counts."""
    return chr(ord("A") + position) if position < 26 else str(position - 25)


def named_options(reply: str, options: Sequence[str], *, several: bool = False) -> list[str]:
    """The labels of the options that a reply names, by their labels or by their texts."""
    labels = [option_label(position) for position in range(len(options))]
    text = final_answer(reply)
    if several and _RUN_OF_LABELS.search(text) and all(letter in labels for letter in text.removesuffix(".")):
        text = " ".join(text)
    words = tokens(text)
    listed = [token.upper() for token in words if token.isalnum() and token.lower() not in ("option", "options", "and")]
    if _ONLY_LABELS.search(text) and all(label in labels for label in listed):
        return [label for label in labels if label in listed]
    if options.count(reply) == 1:
        return [labels[options.index(reply)]]
    spelled = [spelling(plain_text(option)) for option in options]
    spellings = {one: number for number, one in enumerate(spelled) if one and spelled.count(one) == 1}
    if spelling(text) in spellings:
        return [labels[spellings[spelling(text)]]]
    known = {
        place: labels.index(words[place].upper()) for place in range(len(words)) if _is_label(words, place, labels)
    }
    return [labels[number] for number in sorted(given(marked(words, spellings, known), several=several))]


def _is_label(words: list[str], place: int, labels: list[str]) -> bool:
    """A capital letter is a label unless it is the word "A" or "I". A small one or a number needs a bracket."""
    token, following = words[place], "".join(words[place + 1 : place + 2])
    if not token.isascii() or token.upper() not in labels:
        return False
    if not token.isupper():
        return following == ")" or (place == 0 and following in (".", ":"))
    is_named = "".join(words[max(0, place - 1) : place]).lower() in ("option", "choice")
    return is_named or token not in "AI" or not following.isalpha() or following in _AFTER_A_LABEL
