"""Users' names as identifiers."""

import re
from collections.abc import Collection, Sequence


def identifiers(names: Sequence[str], reserved: Collection[str], fallback: str) -> dict[str, str]:
    """A distinct ASCII identifier for each name. A name that is one already keeps it."""
    wanted = {name: _identifier(name, fallback) for name in names}
    chosen: dict[str, str] = {}
    for name in sorted(names, key=lambda name: wanted[name] != name):
        free, count = wanted[name], 1
        while free in reserved or free in chosen.values():
            count += 1
            free = f"{wanted[name]}_{count}"
        chosen[name] = free
    return {name: chosen[name] for name in names}


def file_identifiers(files: Sequence[str], reserved: Collection[str] = ()) -> dict[str, str]:
    stems = identifiers([file.removesuffix(".jsonl") for file in files], reserved, "cases")
    return {file: stems[file.removesuffix(".jsonl")] for file in files}


def _identifier(name: str, fallback: str) -> str:
    word = re.sub(r"\W+", "_", name, flags=re.ASCII).strip("_")
    return word if word[:1].isalpha() else f"{fallback}_{word}".rstrip("_")
