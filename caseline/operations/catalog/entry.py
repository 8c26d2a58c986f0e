"""What the catalog knows of one dataset. It holds no content of any case."""

from datetime import datetime
from typing import Any

import msgspec


class Entry(msgspec.Struct, frozen=True):
    """One row of the catalog."""

    key: str
    name: str = ""
    description: str = ""
    tags: tuple[str, ...] = ()
    used_in: tuple[str, ...] = ()
    problem: str | None = None
    cases: int | None = 0
    """None if the change log cannot be read."""
    version: int | None = 0
    updated: datetime | None = None
    """When the newest version was made."""
    token: str | None = None
    """The change log's token when `cases`, `version` and `updated` were read."""

    def describe(self) -> dict[str, Any]:
        return {name: value for name, value in msgspec.structs.asdict(self).items() if name != "token"}
