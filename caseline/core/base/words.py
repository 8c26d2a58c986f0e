"""Counts and lists as they read in a message."""

import re
from collections.abc import Iterable


def count(number: int, noun: str, plural: str | None = None) -> str:
    """`1 case`, `1,200 cases`. Give both forms for a phrase: `count(3, "case is", "cases are")`."""
    return f"{number:,} {noun if number == 1 else plural or noun + 's'}"


def listing(items: Iterable[object], most: int = 20, separator: str = ", ") -> str:
    names = [str(item) for item in items]
    rest = f" and {len(names) - most:,} more" if len(names) > most else ""
    return separator.join(names[:most]) + rest


def quoted(names: Iterable[str]) -> str:
    """Names of columns, keys or sheets, kept short."""
    return listing((f'"{name[:60]}…"' if len(name) > 60 else f'"{name}"' for name in names), most=10)


def rows(numbers: Iterable[int], noun: str = "row", most: int = 20) -> str:
    """`row 3`, or `rows 3, 7, 12-40`. A long list ends with how many more there are."""
    runs: list[list[int]] = []
    for number in sorted(numbers):
        if runs and number == runs[-1][-1] + 1:
            runs[-1].append(number)
        else:
            runs.append([number])
    parts = [part for run in runs for part in ([run] if len(run) > 5 else [[number] for number in run])]
    shown = ", ".join(f"{part[0]}-{part[-1]}" if len(part) > 1 else str(part[0]) for part in parts[:most])
    hidden = sum(map(len, parts[most:]))
    plural = "" if sum(map(len, runs)) == 1 else "s"
    return f"{noun}{plural} {shown} and {hidden:,} more" if hidden else f"{noun}{plural} {shown}"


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
    if isinstance(value, bool):
        return str(value).lower()
    return "" if value is None else str(value)


def without_credentials(location: str) -> str:
    """A URL without its user, password and query, which is where signed URLs keep their secret."""
    if "://" not in location:
        return location
    location = re.sub(r"://(?:[^/]*|[^/:@]+:(?!\d*/)[^@]*)@", "://", location)  # A password may hold a slash.
    return re.sub(r"[?#].*" if location.lower().startswith("http") else r"\?\w+=.*", "", location)
