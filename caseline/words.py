"""Counts and lists as they read in a message."""

import re
from collections.abc import Iterable


def count(number: int, noun: str, plural: str | None = None) -> str:
    """`1 case`, `1,200 cases`. Give both forms for a phrase: `count(3, "case is", "cases are")`."""
    return f"{number:,} {noun if number == 1 else plural or noun + 's'}"


def listing(items: Iterable[object], most: int = 20) -> str:
    names = [str(item) for item in items]
    rest = f" and {len(names) - most:,} more" if len(names) > most else ""
    return ", ".join(names[:most]) + rest


def rows(numbers: Iterable[int]) -> str:
    """`row 3`, or `rows 3, 7, 12-40`."""
    spans: list[list[int]] = []
    for number in sorted(numbers):
        if spans and number == spans[-1][-1] + 1:
            spans[-1].append(number)
        else:
            spans.append([number])
    parts = [part for span in spans for part in (span if len(span) < 6 else [f"{span[0]}-{span[-1]}"])]
    return f"{'row' if sum(map(len, spans)) == 1 else 'rows'} {listing(parts, 1000)}"


def size(number: float) -> str:
    for unit in ("bytes", "kB", "MB"):
        if number < 1000:
            return f"{number:.0f} {unit}"
        number /= 1000
    return f"{number:.1f} GB"


def shorten(text: str, most: int = 120) -> str:
    """One line of at most this many characters."""
    line = " ".join(text[: most * 4].split())
    return line if len(line) <= most and len(text) <= most * 4 else line[: most - 1] + "…"


def setting(value: object) -> str:
    """`true`, `a, b` or `seed: 7, stable: true`. What is not set gives nothing."""
    if isinstance(value, dict):
        return ", ".join(f"{key}: {shown}" for key, item in value.items() if (shown := setting(item)))
    if isinstance(value, list):
        return ", ".join(map(setting, value))
    return "" if value is None else str(value).lower() if isinstance(value, bool) else str(value)


def without_credentials(location: str) -> str:
    """A URL without its user, password and query, which is where signed URLs keep their secret."""
    if "://" not in location:
        return location
    location = re.sub(r"://(?:[^/]*|[^/:@]+:(?!\d*/)[^@]*)@", "://", location)  # A password may hold a slash.
    return re.sub(r"[?#].*" if location.lower().startswith("http") else r"\?\w+=.*", "", location)
