"""Markdown for pull requests, in which a user's text stays text."""

import re
from collections.abc import Iterable, Sequence

from caseline.core.base import words

_UNPRINTABLE = re.compile(r"[\x00-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")


def table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    lines = [header, ["---"] * len(header), *rows]
    return "\n".join("| " + " | ".join(cell.replace("|", r"\|") for cell in line) + " |" for line in lines)


def code(text: str) -> str:
    """A user's text as a code span, the one place where no markup, link, mention or emoji has any effect."""
    line = _UNPRINTABLE.sub("\ufffd", words.shorten(text, 100))
    if not line:
        return ""
    fence = "`" * (1 + max(map(len, re.findall("`+", line)), default=0))
    return f"{fence} {line} {fence}" if "`" in line else f"`{line}`"
