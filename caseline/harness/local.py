"""Runs on a project whose storage this process can read."""

from collections.abc import Sequence
from typing import Any

from caseline.base.access import person
from caseline.dataset.context import ProjectContext
from caseline.dataset.listing import as_cases
from caseline.dataset.snapshot import Snapshot
from caseline.evals import summary
from caseline.evals.runs import EvalRun, Plan, open_run
from caseline.evals.trial import Trial
from caseline.harness.backend import Wanted
from caseline.model.case import Case


class Local:
    def __init__(self, root: str | None) -> None:
        self._project, self._actor = ProjectContext(root), person()

    def plan(self, wanted: Wanted) -> dict[str, Any]:
        return self._plan(wanted).describe()

    def open(self, wanted: Wanted, run_id: str, name: str | None, metrics: Sequence[str]) -> dict[str, Any]:
        return open_run(self._plan(wanted), self._actor, run_id=run_id, name=name, metrics=metrics).describe()

    def cases(self, run_id: str) -> list[Case]:
        return as_cases(self._run(run_id).serve())

    def record(self, run_id: str, trials: Sequence[Trial]) -> None:
        self._run(run_id).add(trials)

    def close(self, run_id: str) -> dict[str, Any]:
        (run := self._run(run_id)).close()
        return summary.describe(run)

    def _plan(self, wanted: Wanted) -> Plan:
        return Plan.of(Snapshot(self._project.dataset(wanted.dataset), wanted.version), wanted.split, self._actor)

    def _run(self, run_id: str) -> EvalRun:
        return EvalRun(self._project, run_id, self._actor)
