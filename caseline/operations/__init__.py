"""One function for each thing that a user can do. Every adapter calls these, and so gets the same result.

Each takes a `Caller`, checks its role, returns data, and raises only `CaselineError`. The modules load on first
use, as in `operations.cases.add`, so that the command's help stays quick.
"""

from importlib import import_module
from types import ModuleType
from typing import TYPE_CHECKING

__all__ = [
    "audits",
    "browsing",
    "builds",
    "caller",
    "case_records",
    "cases",
    "changes",
    "checkouts",
    "checks",
    "coverage",
    "datasets",
    "details",
    "erasing",
    "exports",
    "failures",
    "history",
    "importing",
    "keys",
    "labels",
    "locks",
    "overview",
    "pushes",
    "queue",
    "reviews",
    "revising",
    "runs",
    "sessions",
    "staging",
    "uploads",
    "verifying",
]

if TYPE_CHECKING:
    from caseline.operations import (
        audits,
        browsing,
        builds,
        caller,
        case_records,
        cases,
        changes,
        checkouts,
        checks,
        coverage,
        datasets,
        details,
        erasing,
        exports,
        failures,
        history,
        importing,
        keys,
        labels,
        locks,
        overview,
        pushes,
        queue,
        reviews,
        revising,
        runs,
        sessions,
        staging,
        uploads,
        verifying,
    )
else:

    def __getattr__(name: str) -> ModuleType:
        if name not in __all__:
            raise AttributeError(name)
        return import_module(f"{__name__}.{name}")
