"""Damage to a file of the store, and the way back from it."""

from collections.abc import Sequence
from dataclasses import dataclass

from upath import UPath

from caseline.core.base import words
from caseline.core.base.errors import DamagedStoreError

ACCEPT = "`caseline verify --accept`"
"""The command that takes a store as it is now."""


@dataclass(frozen=True)
class Damage:
    """One thing that is wrong with one file or folder."""

    path: UPath
    problem: str
    """Completes a sentence that starts with the path, such as "is missing"."""
    remedy: str
    """The way back, in whole sentences."""
    rebuildable: bool = False
    """Whether the file is made of others, so that nothing is lost with it."""

    def __str__(self) -> str:
        return f"{self.path} {self.problem}. {self.remedy}"


def refuse(damages: Sequence[Damage]) -> None:
    """Raise if there is any damage."""
    if len(damages) == 1:
        raise DamagedStoreError(f"The store is damaged: {damages[0]}")
    if damages:
        more = words.count(len(damages) - 1, "more problem")
        raise DamagedStoreError(f"The store is damaged: {damages[0]} `caseline verify` lists {more}.")
