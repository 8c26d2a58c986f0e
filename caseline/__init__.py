"""Versioned, split and guarded evaluation datasets.

    import caseline

    cases = caseline.open("my-project").dataset("support").cases(version=12, split="val")

The names in `__all__` are the public interface. The modules of this package are private.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from caseline.core.base.errors import (
    CaselineError,
    CaselineWarning,
    ConflictError,
    DamagedStoreError,
    NotAllowedError,
    NotFoundError,
)

if TYPE_CHECKING:
    from caseline.core.model.case import Case
    from caseline.core.model.checks.verdicts import Verdict
    from caseline.core.model.graders import grade
    from caseline.curation.editor import Change
    from caseline.curation.review.progress import Progress
    from caseline.curation.review.queueing import Queued
    from caseline.curation.review.views import Dispute, Task, Vote
    from caseline.evals.gate.result import Gate
    from caseline.evals.reports import AuditScores, RunTotals
    from caseline.evals.suspects.suspect import Suspect
    from caseline.harness.helper import Run, gate, run
    from caseline.interfaces.api import Dataset, Project, Version, open
    from caseline.interfaces.api.audits import Audit
    from caseline.interfaces.api.queue import Queue
    from caseline.operations.case_records import CaseRecord
    from caseline.operations.checks import Checked
    from caseline.operations.erasure.report import Erasure
    from caseline.operations.history import Difference
    from caseline.operations.pushes import Pushed
    from caseline.operations.verifying import Verification

__all__ = [
    "Audit",
    "AuditScores",
    "Case",
    "CaseRecord",
    "CaselineError",
    "CaselineWarning",
    "Change",
    "Checked",
    "ConflictError",
    "DamagedStoreError",
    "Dataset",
    "Difference",
    "Dispute",
    "Erasure",
    "Gate",
    "NotAllowedError",
    "NotFoundError",
    "Progress",
    "Project",
    "Pushed",
    "Queue",
    "Queued",
    "Run",
    "RunTotals",
    "Suspect",
    "Task",
    "Verdict",
    "Verification",
    "Version",
    "Vote",
    "gate",
    "grade",
    "open",
    "run",
]
_HOMES = {
    **dict.fromkeys(("Queue", "Queued", "Progress", "Dispute", "Task", "Vote"), "interfaces.api.queue"),
    "Audit": "interfaces.api.audits",
    "AuditScores": "evals.reports",
    "CaseRecord": "operations.case_records",
    "Checked": "operations.checks",
    "Pushed": "operations.pushes",
    "RunTotals": "evals.reports",
    "Suspect": "evals.suspects.suspect",
    "Erasure": "operations.erasure.report",
    "Verification": "operations.integrity.verification",
    "Gate": "harness.helper",
    "gate": "harness.helper",
    "Run": "harness.helper",
    "run": "harness.helper",
    "Verdict": "core.model.graders",
    "grade": "core.model.graders",
}


def __getattr__(name: str) -> Any:
    """Load the library on first use, so that the command's help and the pytest plugin stay light."""
    if name not in __all__:
        raise AttributeError(f"module 'caseline' has no attribute {name!r}")
    return getattr(import_module(f"caseline.{_HOMES.get(name, 'interfaces.api')}"), name)
