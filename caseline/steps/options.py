"""What a person allows one run to do."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Options:
    allow_removal: bool = False
    allow_revert: bool = False
    rekey: bool = False
    confirm_holdout: bool = False
    settled_only: bool = False
    """Leave files alone that may still be being written."""

    @property
    def allows_more(self) -> bool:
        return self.allow_removal or self.allow_revert or self.rekey or self.confirm_holdout
