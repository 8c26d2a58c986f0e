"""Replaces personal data and secrets in a text. Patterns find the usual forms, not every form."""

import re
from collections.abc import Callable, Iterable

from caseline.core.settings.traces import Redaction

# Word characters of the scripts that put spaces between words. In Chinese or Thai, a number touches the text beside it.
_WORD = "0-9A-Za-z_\u00c0-\u07ff\u1e00-\u1eff"
# In this order, since a key may hold digits and a card's number looks like a phone's.
_PATTERNS = {
    "api_key": (
        r"(?a)\b(?:[sprw]k[-_]|lsv2_|gh[pousr]_|github_pat_|glpat-|xox[abprs]-|hf_|AIza)[\w-]{16,}"
        r"|\b(?:AKIA|ASIA)[0-9A-Z]{16}\b|\beyJ[\w-]{8,}\.[\w-]{8,}\.[\w-]*|(?<=Bearer )[\w.~+/=-]{16,}"
    ),
    "email": (
        rf"(?<![{_WORD}.+-])[{_WORD}.+'-]{{1,64}}@(?:[{_WORD}-]{{1,63}}\.)+(?!\d)[{_WORD}-]{{2,63}}"
        rf"|(?<![\w.+-])[^\W{_WORD}]{{1,64}}@(?:[\w-]{{1,63}}\.)+(?!\d)[\w-]{{2,63}}"
    ),
    "card": r"(?<![\d-])(?:\d{4}[ -]?){3}\d{4}(?:\d{3})?(?!\d)|(?<!\d)\d{4}[ -]?\d{6}[ -]?\d{4,5}(?!\d)",
    "phone": (
        rf"(?<![{_WORD}+])\+\d{{1,3}}(?:[ .()-]{{0,2}}\d){{6,12}}(?!\d)"
        rf"|(?<![{_WORD}.-])(?:(?:\(\d{{3}}\) ?|\d{{3}}[ .-])\d{{3}}[ .-]\d{{4}}"
        r"|0\d{1,4}(?:[ -]\d{2,8}){1,4})(?!\d)"
    ),
}
_ESCAPE = re.compile(r"\\{1,16}(?:u([0-9a-fA-F]{4})|[nrt])")
_CHARACTER = re.compile(rf"({_ESCAPE.pattern}|.)", re.DOTALL)

_Rule = tuple[re.Pattern[str], str]


def redactor(settings: Redaction | None) -> Callable[[str], str]:
    if settings is None:
        return str
    own = [(re.compile(pattern), "redacted") for pattern in settings.patterns]
    usual = [(re.compile(pattern), kind) for kind, pattern in _PATTERNS.items() if kind in settings.kinds]

    def redact(text: str) -> str:
        text = _as_written(text, own)  # The user's patterns may mean a backslash as one.
        return _through_escapes(text, own + usual) if _ESCAPE.search(text) else _as_written(text, usual)

    return redact


def _as_written(text: str, rules: Iterable[_Rule]) -> str:
    for pattern, kind in rules:
        text = pattern.sub(lambda match: f"[{kind}]" if _is_real(kind, match[0]) else match[0], text)  # noqa: B023
    return text


def _through_escapes(text: str, rules: Iterable[_Rule]) -> str:
    """For a text that holds JSON, whole or cut short. Each escape counts as the character that it stands for."""
    characters = _CHARACTER.findall(text)
    written = [piece for piece, _ in characters]
    meant = [chr(int(code, 16)) if code else "\n" if len(piece) > 1 else piece for piece, code in characters]
    for pattern, kind in rules:
        for match in reversed(list(pattern.finditer("".join(meant)))):
            if _is_real(kind, match[0]):
                place = slice(*match.span())
                written[place] = meant[place] = f"[{kind}]"
    return "".join(written)


def _is_real(kind: str, text: str) -> bool:
    """Spares order numbers and dates, which have the same form."""
    digits = [int(character) for character in reversed(text) if character.isdecimal()]
    if kind == "card":  # The Luhn checksum.
        return sum(sum(divmod(digit * (1 + place % 2), 10)) for place, digit in enumerate(digits)) % 10 == 0
    return len(digits) >= 9 if kind == "phone" else bool(text)
