"""Finds the final answer in an output, and takes away the markup that no one means."""

import re
import unicodedata

HEDGE = re.compile(
    r"\b(?:maybe|perhaps|possibly|either|unsure|uncertain|unclear|(?:might|may|could)(?: also| well)? be|not (?:sure"
    r"|certain)|(?:n't|not) (?:know|tell|say|decide|determine)|hard to (?:say|tell)|no idea)\b"
    r"|n't (?:know|tell|say|decide|determine|sure)\b|\bcannot (?:tell|say|decide|determine)\b"
    r"|\b(?:vielleicht|möglicherweise|entweder|peut[- ]être|quiz[aá]s|tal vez|talvez|forse|misschien)\b"
    r"|也 ?许|或 ?许|可 ?能 ?是|возможно",
    re.ASCII | re.IGNORECASE,
)
RETRACTION = re.compile(
    r"\b(?:wait|actually|on second thoughts?|correction|i mean|scratch that)\b", re.ASCII | re.IGNORECASE
)
_LINE_BREAK = re.compile(r"\r\n?|[\u2028\u2029\u0085]")
_SPACE = re.compile(r"[ \t\f\v\u00a0\u2000-\u200a\u202f\u3000]+")
_INVISIBLE = re.compile(r"[\u200b\ufeff]")
_EMPHASIS = re.compile(r"(?<![A-Za-z0-9*_`])(\*{1,3}|_{1,3}|`{1,3})(?![ *_`])([^\n]{1,400}?)(?<! )\1(?![A-Za-z0-9*_`])")
_FENCE_LINE = re.compile(r"(?:^|\n)```[a-z]*(?=\n|\Z)")
_LATEX_TEXT = re.compile(r"\\(?:text|textbf|textit|textrm|mathrm|mathbf|mbox|operatorname) ?\{([^{}]*)\}")
_LATEX_SPACING = re.compile(r"\\(?:left|right|displaystyle)(?![a-z])|(?<!\\)\\[!,;()\[\]]")
_SAME_SIGNS = {
    **dict.fromkeys("‘’", "'"),
    **dict.fromkeys("“”„«»", '"'),
    **dict.fromkeys("−‑", "-"),
    "。": ".",
    "，": ",",
    "：": ":",
    "！": "!",
    "？": "?",
    "（": "(",
    "）": ")",
    "{,}": ",",
    "\\$": "$",
    "\\%": "%",
    "\\_": "_",
    "\\dfrac": "\\frac",
    "\\tfrac": "\\frac",
}
_MARKER = re.compile(
    r"(\\(?:boxed|fbox) ?\{)"
    r"|(\b(?:the|my|our) (?:(?:final|correct|right|best|short) )*(?:answer(?: to [^.\n]{1,60}?)?"
    r"|(?:correct|right|best) (?:option|choice))s? (?:is|are|(?:would|should|must|will) be)\b:?"
    r"(?! (?:not|correct|right|wrong|based|because|derived|supported|found|given|as follows|below)\b[^.\n])"
    r"(?! (?:correct|right)\b)|(?:^|\n)answer is\b:?)"
    r"|\banswers? *[:=]|<answer>|#### *(?=[^\n]*\Z)|(?:^|\n)[# ]*(?:final )?answer *(?=\n)"
    r"|(?:^|\n)[# ]*(?:label|category|classification|class|sentiment|intent|verdict) *:",
    re.ASCII | re.IGNORECASE,
)
_DOUBTING_CLAUSE = re.compile(
    r"(?:\b(?:not|if|whether|doubt|maybe|perhaps|possibly|some|many)|n't)\b[^.,;:!?\n]*\Z", re.ASCII | re.IGNORECASE
)
_BOX = re.compile(r"\\(?:boxed|fbox) ?\{")
_BETWEEN_BOXES = re.compile(r"^[ $,]*(or|and|)[ $]*(?:[a-z] ?= ?)?\Z")
_ANSWER_END = re.compile(r"\n|</answer>", re.ASCII | re.IGNORECASE)
_MOST_WORDS_OF_AN_OPENING = 25


def plain_text(text: str) -> str:
    """The text with one kind of space, quote and line break, and without Markdown's emphasis or LaTeX's styles."""
    text = _LINE_BREAK.sub("\n", _INVISIBLE.sub("", unicodedata.normalize("NFC", text)))
    for sign, usual in _SAME_SIGNS.items():
        text = text.replace(sign, usual)
    text = _LATEX_SPACING.sub("", _LATEX_TEXT.sub(r"\1", _FENCE_LINE.sub("\n", text)))
    text = _EMPHASIS.sub(r"\2", _EMPHASIS.sub(r"\2", _SPACE.sub(" ", text)))
    return "\n".join(filter(None, (line.strip(" ") for line in text.split("\n"))))


def conclusion(text: str) -> str | None:
    """What a plain text marks as its final answer: by `ANSWER:`, "the answer is", `####` or `\\boxed{}`."""
    for marker in reversed(list(_MARKER.finditer(text))):
        is_box, is_in_a_sentence = marker[1], marker[2]
        if is_box:
            return _last_boxes(text)
        if is_in_a_sentence and _DOUBTING_CLAUSE.search(text[max(0, marker.start() - 200) : marker.start()]):
            continue
        rest = text[marker.end() :].lstrip(" \n")
        line, *more = _ANSWER_END.split(rest)
        if marker.start() == 0 and more and len(line.split(" ")) > _MOST_WORDS_OF_AN_OPENING:
            return None  # The marker only heads the reasoning.
        return line.strip(" ")
    return None


def final_answer(text: str) -> str:
    """The conclusion of a text that has one, and otherwise all of it, as plain text."""
    plain = plain_text(text)
    marked = conclusion(plain)
    return plain if marked is None else marked


def _last_boxes(text: str) -> str:
    """The content of the last box, with those that are listed right before it."""
    listed, previous_end = "", -1
    for box in _BOX.finditer(text):
        if box.start() < previous_end:
            continue
        end = _closing_brace(text, box.end())
        content = text[box.end() : end].strip(" \n")
        between = _BETWEEN_BOXES.search(text[previous_end + 1 : box.start()]) if listed else None
        if between and content != listed:
            listed += (" or " if between[1] == "or" else ", ") + content
        else:
            listed = content
        previous_end = end
    return listed


def _closing_brace(text: str, start: int) -> int:
    """Where the brace that was opened before `start` is closed, or the end of the text."""
    depth = 1
    for position in range(start, len(text)):
        depth += (text[position] == "{") - (text[position] == "}")
        if not depth:
            return position
    return len(text)
