"""What the run helper needs of a project, wherever it is."""

import os
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, Protocol

from caseline.core.base.errors import SettingsError
from caseline.core.model.case import Case
from caseline.datasets.query import Query
from caseline.evals.gate.result import Criteria, Gate
from caseline.evals.trial import Trial


class Backend(Protocol):
    """A project on this machine, or one behind `caseline serve`."""

    def plan(self, dataset: str, query: Query) -> dict[str, Any]: ...

    def open(
        self, dataset: str, query: Query, run_id: str, name: str | None, metrics: Sequence[str], judge: str | None
    ) -> dict[str, Any]: ...

    def cases(self, run_id: str) -> list[Case]: ...

    def record(self, run_id: str, trials: Sequence[Trial], errors: Mapping[str, str]) -> None: ...

    def close(self, run_id: str) -> dict[str, Any]: ...

    def gate(self, baseline: str | None, candidate: str, criteria: Criteria, dataset: str | None) -> Gate: ...


def connect(project: str | Path | None, key: str | None) -> Backend:
    """A folder or a URL. By default `CASELINE_URL`, else `CASELINE_PROJECT`, else the current folder."""
    where = str(project or os.environ.get("CASELINE_URL", ""))
    if "://" in where:
        from caseline.harness.remote import Remote

        return Remote(where, key or os.environ.get("CASELINE_KEY", ""))
    if re.fullmatch(r"[\w.-]+:\d+/?", where):
        raise SettingsError(f"`{where}` is no URL. Start it with http:// or https://.")
    from caseline.harness.local import Local

    return Local(where or None)
