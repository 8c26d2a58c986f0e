"""Replaces personal data and secrets in a text. Patterns find the usual forms, not every form."""

import re
from collections.abc import Callable

from caseline.settings.traces import Redaction

# In this order, since a key may hold digits and a card's number looks like a phone's.
_PATTERNS = {
    "api_key": (
        r"\b(?:[sprw]k[-_]|lsv2_|gh[pousr]_|github_pat_|glpat-|xox[abprs]-|hf_|AIza)[\w-]{16,}|\b(?:AKIA|ASIA)[0-9A-Z]{16}\b"
        r"|\beyJ[\w-]{8,}\.[\w-]{8,}\.[\w-]*|(?<=Bearer )[\w.~+/=-]{16,}"
    ),
    "email": r"(?<![\w.+-])[\w.+'-]{1,64}@[\w-]{1,63}(?:\.[\w-]{1,63})+",
    "card": r"(?<![\d-])(?:\d{4}[ -]?){3}\d{4}(?:\d{3})?(?!\d)|(?<!\d)\d{4}[ -]?\d{6}[ -]?\d{4,5}(?!\d)",
    "phone": (
        r"(?<![\w+])\+\d{1,3}(?:[ .()-]{0,2}\d){6,12}(?!\d)"
        r"|(?<![\w.-])(?:\(\d{3}\) ?|\d{3}[ .-])\d{3}[ .-]\d{4}(?!\d)"
        r"|(?<![\w.-])0\d{1,4}(?:[ -]\d{2,8}){1,4}(?!\d)"
    ),
}


def redactor(settings: Redaction | None) -> Callable[[str], str]:
    if settings is None:
        return str
    rules = [(re.compile(pattern), "redacted") for pattern in settings.patterns]
    rules += [(re.compile(pattern), kind) for kind, pattern in _PATTERNS.items() if kind in settings.kinds]

    def redact(text: str) -> str:
        for pattern, kind in rules:
            text = pattern.sub(lambda match: f"[{kind}]" if _is(kind, match[0]) else match[0], text)  # noqa: B023
        return text

    return redact


def _is(kind: str, text: str) -> bool:
    """Spares order numbers and dates, which have the same form."""
    digits = [int(character) for character in reversed(text) if character.isdecimal()]
    if kind == "card":
        return sum(sum(divmod(digit * (1 + place % 2), 10)) for place, digit in enumerate(digits)) % 10 == 0
    return len(digits) >= 9 if kind == "phone" else bool(text)
