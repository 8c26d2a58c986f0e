"""A rubric as the text that a judge reads, however the file lists its criteria."""

from typing import Any

from caseline.ingest.rows import literals


def as_text(value: Any, heading: str | None = None) -> str:
    """A list has a line for each criterion. The heading tells `must` from `must_not`."""
    parsed = literals.parsed(value)
    if isinstance(parsed, list):
        text = "\n".join(f"- {_line(item)}" for item in parsed if item not in (None, ""))
    elif isinstance(parsed, dict):
        text = "\n".join(f"- {key}: {_line(item)}" for key, item in parsed.items() if item not in (None, ""))
    else:
        text = literals.as_text(parsed)
    return f"{heading.replace('_', ' ').capitalize()}:\n{text}" if heading and text else text


def _line(item: Any) -> str:
    match item:
        case {"criterion": str(text), "points": int(points) | float(points)}:
            return f"{text} ({points:+} points)"
        case dict():
            return "; ".join(f"{key}: {literals.as_text(part)}" for key, part in item.items())
        case list():
            return "; ".join(map(literals.as_text, item))
    return literals.as_text(item)
