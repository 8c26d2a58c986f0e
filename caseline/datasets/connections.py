"""What a host such as Dagster lends a project, so that it can reach data outside the store."""

from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Protocol


class Assets(Protocol):
    """The assets of a Dagster instance."""

    def mark(self, key: tuple[str, ...]) -> str:
        """Changes with each materialization. Empty if there has been none."""

    def value(self, key: tuple[str, ...]) -> list[object] | None:
        """The asset's value, or that of each partition. None if it cannot be loaded here, or there is none yet."""


@dataclass(frozen=True)
class Connections:
    """Without a host, a project uses the process's variables, opens DuckDB itself, and can read no asset."""

    environment: Mapping[str, str] = field(default_factory=dict, repr=False)
    """Addresses and keys that go before the process's own variables."""
    open_database: Callable[[Path], AbstractContextManager[Any]] | None = None
    """Gives a read-only connection to a DuckDB file."""
    assets: Assets | None = None
