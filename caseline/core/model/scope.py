"""The part of a split that an export or a run took."""

from typing import Any

import msgspec

from caseline.core.base import words


class Scope(msgspec.Struct, frozen=True, kw_only=True):
    """A named slice, conditions, or both. With neither, it is the whole split."""

    slice: str | None = None
    slice_settings: dict[str, Any] | None = None
    """How the slice was defined, since the dataset's file may change."""
    where: tuple[str, ...] = ()

    @property
    def is_whole(self) -> bool:
        return self.slice is None and not self.where

    def describe(self) -> dict[str, Any]:
        return {"slice": self.slice, "slice_settings": self.slice_settings, "where": list(self.where)}


WHOLE_SPLIT = Scope()
HIDDEN = Scope(slice="(hidden)")
"""What an API key is told of a part of the holdout. Beside a count, a filter would tell what the holdout holds."""


def cases_of(run: dict[str, Any]) -> str:
    """Which cases a described run took: `test`, or `dev, slice smoke, where language=de`."""
    parts = [run["split"]]
    if run.get("slice"):
        parts.append(f"slice {run['slice']}")
    if run.get("where"):
        parts.append(f"where {words.shorten(words.listing(run['where']), 80)}")
    return ", ".join(parts)
