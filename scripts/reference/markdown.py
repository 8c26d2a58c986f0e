"""The Markdown that the pages share."""

from collections.abc import Iterable, Sequence
from typing import Any, Literal, get_args, get_origin


def table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    lines = [[" ".join(cell.split()).replace("|", "\\|") for cell in row] for row in (header, *rows)]
    lines.insert(1, ["---"] * len(header))
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def names(items: Iterable[object]) -> str:
    return ", ".join(f"`{item}`" for item in items)


def choices(annotation: Any) -> list[str]:
    """The values of every `Literal` in a type."""
    if get_origin(annotation) is Literal:
        return list(get_args(annotation))
    return [choice for part in get_args(annotation) for choice in choices(part)]
