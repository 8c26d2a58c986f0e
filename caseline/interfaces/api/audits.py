"""The Python interface to a run's audit."""

import os
import warnings
from collections.abc import Callable
from pathlib import Path

from caseline import operations
from caseline.core.base.errors import CaselineWarning, NotFoundError, SettingsError
from caseline.evals.reports import AuditScores
from caseline.operations.caller import Caller


class Audit:
    """Reviewers' verdicts on a random sample of one run. Get it as `dataset.audit(run)`."""

    def __init__(self, caller: Callable[[], Caller], key: str, run: str) -> None:
        if not isinstance(run, str):
            raise SettingsError(f"A run is given by its id or name. This is of type `{type(run).__name__}`.")
        shown = operations.runs.show(caller(), run)
        if shown.dataset != key:
            raise NotFoundError(f"Run `{shown.id}` is of `{shown.dataset}`, and not of `{key}`.")
        self._caller, self._run = caller, shown.id

    def draw(self, sample: int = 100, *, seed: int | None = None, holdout: bool = False) -> AuditScores | None:
        """Bring the sample up to so many cases, and queue them. A holdout run needs `holdout`, as reviewers see it."""
        return operations.audits.draw(self._caller(), self._run, sample, seed, holdout=holdout).audit

    def import_verdicts(self, path: str | Path) -> AuditScores | None:
        """Take verdicts from a table of `case_id` and `passed`, which must be a random sample."""
        if not isinstance(path, str | os.PathLike):
            raise SettingsError(f"A file is named by its path. This is of type `{type(path).__name__}`.")
        caller = self._caller()
        done = operations.audits.import_verdicts(caller, self._run, caller.attach(path))
        for line in done.report.warnings:
            warnings.warn(line, CaselineWarning, stacklevel=2)
        return done.audit

    def scores(self) -> AuditScores | None:
        """The corrected pass rate and the judge's own rates, or how far the sample is. None without an audit."""
        return operations.runs.show(self._caller(), self._run).audit

    def withdraw(self) -> None:
        """Give the audit up. Its cases leave the queue, and its verdicts no longer count."""
        operations.audits.withdraw(self._caller(), self._run)
