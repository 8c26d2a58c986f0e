"""What a person allows one run to do."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import UTC, datetime

from caseline.core.base.errors import SettingsError

PERMISSIONS = ("allow_removal", "allow_revert", "rekey", "confirm_holdout", "confirm_moves")


@dataclass(frozen=True)
class Pull:
    """A request to read trace stores: what is new, or with a start, a range of time."""

    source: str | None = None
    start: datetime | None = None
    end: datetime | None = None
    environment: Mapping[str, str] = field(default_factory=dict, repr=False)

    @classmethod
    def of(
        cls, source: str | None, since: str | None, until: str | None, environment: Mapping[str, str] | None = None
    ) -> "Pull":
        try:
            times = [datetime.fromisoformat(text) if text else None for text in (since, until)]
        except ValueError:
            raise SettingsError("Write a time like 2026-01-31 or 2026-01-31T14:00.") from None
        start, end = (time and time.replace(tzinfo=time.tzinfo or UTC) for time in times)
        if end and not (start and start < end):
            raise SettingsError("A backfill needs a `since` that is before its `until`.")
        return cls(source, start, end, environment or {})


@dataclass(frozen=True)
class Options:
    """The permissions of one run, and how it looks at its sources."""

    allow_removal: bool = False
    allow_revert: bool = False
    rekey: bool = False
    confirm_holdout: bool = False
    pull: Pull | None = None
    settled_only: bool = False
    """Leave files alone that may still be being written."""
    ask_remote: bool = False
    """Ask remote sources whether they changed. A step sets this for itself, and the planner never does."""
    confirm_moves: bool = False
    """Let new fractions, options or pins move cases from test into train."""

    @property
    def permissions(self) -> dict[str, bool]:
        """Those that are given, by name."""
        return {name: True for name in PERMISSIONS if getattr(self, name)}
