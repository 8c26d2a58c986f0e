"""JavaScript's regular expressions, without flags, translated for the `regex` package.

Promptfoo runs a pattern in JavaScript, where `\\d` is ASCII, `$` is the very end and an emoji is two characters.
Python's own `re` differs in each of these, and cannot be stopped.
"""

import contextlib
import functools
import re
from dataclasses import dataclass
from typing import Any

PATTERN_SECONDS = 1
_MOST_STEPS = 100_000
"""The engine unrolls counted repeats when it compiles, which no timeout stops."""
_Ranges = list[tuple[int, int]]
_LAST_UNIT = 0xFFFF
_LINE_ENDS: _Ranges = [(0x0A, 0x0A), (0x0D, 0x0D), (0x2028, 0x2029)]
_SPACES = "\t\n\v\f\r \xa0\u1680\u2028\u2029\u202f\u205f\u3000\ufeff"
_CLASSES: dict[str, _Ranges] = {
    "d": [(0x30, 0x39)],
    "w": [(0x30, 0x39), (0x41, 0x5A), (0x5F, 0x5F), (0x61, 0x7A)],
    "s": sorted([(0x2000, 0x200A), *((ord(space), ord(space)) for space in _SPACES)]),
}
_CONTROLS = {"t": 0x09, "n": 0x0A, "v": 0x0B, "f": 0x0C, "r": 0x0D, "b": 0x08}
_NAME = r"(?:[^\W\d]|\$)[\w$]*"
_CAPTURES = re.compile(rf"\\.|\[(?:\\.|[^\]\\])*\]?|(\((?!\?))|\(\?<({_NAME})>", re.DOTALL)


class InvalidPatternError(ValueError):
    """JavaScript would refuse the pattern."""


def pattern_matches(pattern: str, text: str) -> bool:
    """Whether the pattern is found anywhere in the text. Raises TimeoutError where that would take too long."""
    return _compiled(pattern).search(_code_units(text), timeout=PATTERN_SECONDS) is not None


def check_pattern(pattern: str) -> None:
    """Raise InvalidPatternError if JavaScript would refuse the pattern. Nothing is compiled."""
    with contextlib.suppress(TimeoutError, RecursionError):
        _Translator(_code_units(pattern)).translate()


@functools.lru_cache(maxsize=256)
def _compiled(pattern: str) -> Any:
    import regex  # Only this grader needs the package, and DeepEval does not bring it.

    try:
        return regex.compile(_Translator(_code_units(pattern)).translate(), regex.VERSION0)
    except (RecursionError, OverflowError, regex.error):
        raise TimeoutError from None


def _code_units(text: str) -> str:
    def pair(match: re.Match[str]) -> str:
        high, low = divmod(ord(match[0]) - 0x10000, 0x400)
        return chr(0xD800 + high) + chr(0xDC00 + low)

    return re.sub("[\U00010000-\U0010ffff]", pair, text)


def _complement(ranges: _Ranges) -> _Ranges:
    starts = [0, *(last + 1 for _, last in ranges)]
    ends = [*(first - 1 for first, _ in ranges), _LAST_UNIT]
    return [(start, end) for start, end in zip(starts, ends, strict=True) if start <= end]


def _one_of(ranges: _Ranges, *, negated: bool = False) -> str:
    if not ranges:
        return "(?s:.)" if negated else "(?:(?!))"
    members = "".join(rf"\u{first:04x}-\u{last:04x}" for first, last in ranges)
    return f"[^{members}]" if negated else f"[{members}]"


@dataclass
class _Piece:
    """A part of the translation, and about how many steps it compiles to."""

    text: str
    steps: int = 1
    can_repeat: bool = True


class _Translator:
    """Follows the grammar that browsers have, in which an escape that means nothing is its own character."""

    def __init__(self, pattern: str) -> None:
        self._pattern, self._at = pattern, 0
        self._names = [match[2] for match in _CAPTURES.finditer(pattern) if match[1] or match[2]]
        self._opened = 0
        self._closed: set[int] = set()

    def translate(self) -> str:
        whole = self._alternatives(set())
        if self._at < len(self._pattern):
            raise InvalidPatternError("a `)` closes no group")
        if whole.steps > _MOST_STEPS:
            raise TimeoutError
        return whole.text

    def _take(self, syntax: str) -> re.Match[str] | None:
        match = re.compile(syntax, re.DOTALL).match(self._pattern, self._at)
        if match:
            self._at = match.end()
        return match

    def _alternatives(self, flags: set[str]) -> _Piece:
        pieces: list[_Piece] = []
        while self._at < len(self._pattern) and self._pattern[self._at] != ")":
            repeat = self._take(r"(?:[*+?]|\{([0-9]+)(?:,([0-9]*))?\})\??")
            if repeat is None:
                pieces.append(self._atom(flags))
                continue
            if not pieces or not pieces[-1].can_repeat:
                raise InvalidPatternError(f"`{repeat[0]}` has nothing to repeat")
            least = float(repeat[1] or repeat[0].startswith("+"))
            if repeat[2] and float(repeat[2]) < least:
                raise InvalidPatternError(f"the counts of `{repeat[0]}` are out of order")
            steps = pieces[-1].steps * (int(min(least, _MOST_STEPS)) + 1)
            pieces[-1] = _Piece(pieces[-1].text + repeat[0], steps, can_repeat=False)
        return _Piece("".join(piece.text for piece in pieces), 1 + sum(piece.steps for piece in pieces))

    def _atom(self, flags: set[str]) -> _Piece:
        if self._take(r"\("):
            return self._group(flags)
        if self._take(r"\["):
            return _Piece(self._character_class())
        if self._take(r"\."):
            return _Piece(_one_of([] if "s" in flags else _LINE_ENDS, negated=True))
        if anchor := self._take(r"[|^$]|\\[bB]"):
            in_line = _one_of(_LINE_ENDS if "m" in flags else [], negated=True)
            meanings = {"|": "|", "^": f"(?<!{in_line})", "$": f"(?!{in_line})"}
            return _Piece(meanings.get(anchor[0], f"(?a:{anchor[0]})"), can_repeat=False)
        return self._reference() or _Piece(_one_of(self._character(in_class=False)))

    def _group(self, flags: set[str]) -> _Piece:
        number = None
        if look := self._take(r"\?<?[=!]"):
            opening = look[0]
        elif modifiers := self._take(r"\?(?!-:)([ims]*)(?:-([ims]*))?:"):
            flags = (flags | set(modifiers[1])) - set(modifiers[2] or "")
            opening = "?i:" if "i" in flags else "?-i:"
        elif self._take(rf"(?!\?)|\?<{_NAME}>"):
            self._opened += 1
            number, opening = self._opened, ""
        else:
            raise InvalidPatternError("JavaScript has no group that starts so, such as `(?i)` or `(?P<name>`")
        inner = self._alternatives(flags)
        if not self._take(r"\)"):
            raise InvalidPatternError("a group is not closed")
        if number:
            self._closed.add(number)
        return _Piece(f"({opening}{inner.text})", inner.steps, can_repeat=not opening.startswith("?<"))

    def _reference(self) -> _Piece | None:
        start = self._at
        if any(self._names) and (named := self._take(rf"\\k(?:<({_NAME})>)?")):
            if not named[1] or named[1] not in self._names:
                raise InvalidPatternError("a `\\k` names no group")
            number = self._names.index(named[1]) + 1
        elif (numbered := self._take(r"\\([1-9][0-9]*)")) and float(numbered[1]) <= len(self._names):
            number = int(numbered[1])
        else:
            self._at = start
            return None
        # A group that has matched nothing yet stands for empty text.
        return _Piece(rf"(?:(?({number})\g<{number}>))" if number in self._closed else "(?:)")

    def _character_class(self) -> str:
        negated = self._take(r"\^") is not None
        ranges: _Ranges = []
        while not self._take(r"\]"):
            first = self._character(in_class=True)
            if not self._take(r"-(?!\])"):
                ranges += first
                continue
            last = self._character(in_class=True)
            if any(len(end) > 1 or end[0][0] != end[0][1] for end in (first, last)):
                ranges += [*first, (ord("-"), ord("-")), *last]
            elif first > last:
                raise InvalidPatternError("a range of characters is out of order")
            else:
                ranges.append((first[0][0], last[0][0]))
        return _one_of(ranges, negated=negated)

    def _character(self, *, in_class: bool) -> _Ranges:
        if shorthand := self._take(r"\\([dwsDWS])"):
            ranges = _CLASSES[shorthand[1].lower()]
            return _complement(ranges) if shorthand[1].isupper() else ranges
        if control := self._take(r"\\([tnvfrb])"):
            unit = _CONTROLS[control[1]]
        elif letter := self._take(r"\\c([A-Za-z0-9_])" if in_class else r"\\c([A-Za-z])"):
            unit = ord(letter[1]) % 32
        elif hexadecimal := self._take(r"\\(x[0-9A-Fa-f]{2}|u[0-9A-Fa-f]{4})"):
            unit = int(hexadecimal[1][1:], 16)
        elif octal := self._take(r"\\([0-3][0-7]{0,2}|[4-7][0-7]?)"):
            unit = int(octal[1], 8)
        elif itself := self._take(r"\\(?=c)|\\.|[^\\]"):
            unit = ord(itself[0][-1])
        else:
            raise InvalidPatternError("it ends too early")
        return [(unit, unit)]
