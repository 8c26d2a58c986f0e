"""Runs on a project whose storage this process can read."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict
from typing import Any

from caseline import operations
from caseline.core.model.case import Case
from caseline.datasets.listing import as_cases
from caseline.datasets.query import Query
from caseline.evals.gate.result import Criteria, Gate
from caseline.evals.trial import Trial
from caseline.operations.caller import Caller


class Local:
    """The backend for a folder."""

    def __init__(self, root: str | None) -> None:
        self._caller = Caller.local(root)

    def plan(self, dataset: str, query: Query) -> dict[str, Any]:
        return operations.runs.plan(self._caller, dataset, query).describe()

    def open(
        self, dataset: str, query: Query, run_id: str, name: str | None, metrics: Sequence[str], judge: str | None
    ) -> dict[str, Any]:
        return operations.runs.start(self._caller, dataset, query, run_id, name, metrics, judge).describe(
            self._caller.actor
        )

    def cases(self, run_id: str) -> list[Case]:
        rows, _ = operations.runs.serve(self._caller, run_id)
        return as_cases(rows)

    def record(self, run_id: str, trials: Sequence[Trial], errors: Mapping[str, str]) -> None:
        operations.runs.record(self._caller, run_id, trials, errors)

    def close(self, run_id: str) -> dict[str, Any]:
        return asdict(operations.runs.close(self._caller, run_id))

    def gate(self, baseline: str | None, candidate: str, criteria: Criteria, dataset: str | None) -> Gate:
        return operations.runs.gate(self._caller, baseline, candidate, criteria, dataset)
