"""One case with its graders, against which a person tries an output before they settle on those graders."""

from dataclasses import dataclass
from typing import Any

import polars as pl

from caseline.core.base import cells
from caseline.core.model import grader_columns
from caseline.core.model.checks.replies import NoVerdictError
from caseline.core.model.checks.verdicts import check, kind_of, reply_to
from caseline.core.model.shape import Shape
from caseline.core.settings.grading import Policy
from caseline.ingest.rows import written_calls
from caseline.store.history import CONTENT


@dataclass(frozen=True)
class GraderResult:
    """What one grader says of an output. `passed` is None if only an eval tool can tell."""

    grader: str
    passed: bool | None
    reason: str


@dataclass(frozen=True)
class SampleCase:
    """A case's content as JSON text, and its graders."""

    place: str
    """Its row in a file, or its id."""
    content: dict[str, str | None]
    shape: Shape
    graders: list[dict[str, Any]]

    @classmethod
    def first_of(cls, cases: pl.DataFrame, place: str, shape: Shape, policy: Policy) -> "SampleCase":
        case = cases.head(1)
        graders = grader_columns.listed(case, shape, policy, with_labels=True).to_list()[0] or []
        return cls(place, case.select(CONTENT).row(0, named=True), shape, list(map(cells.loads, graders)))

    def results(self, output: str) -> list[GraderResult]:
        reply = self._with_calls(output) if any(kind_of(grader) == "tools" for grader in self.graders) else output
        return [self._result(grader, reply) for grader in self.graders]

    def _result(self, grader: dict[str, Any], output: Any) -> GraderResult:
        try:
            verdict = check(grader, reply_to(self.graders, output))
        except (NoVerdictError, RecursionError) as error:
            return GraderResult(grader["type"], None, str(error))
        return GraderResult(grader["type"], verdict.passed, verdict.reason.partition(": ")[2])

    def _with_calls(self, output: str) -> Any:
        """A line such as `refund(order=1042)` stands for a call."""
        texts: list[str] = []
        calls: list[written_calls.Call] = []
        for line in output.splitlines():
            try:
                written = written_calls.calls_in(line) if line.rstrip().endswith(")") else None
            except ValueError:
                written = None
            calls += [{"arguments": {}} | call for call in written or ()]
            texts += [] if written else [line]
        offered = cells.loads(self.content["input"] or "{}").get(self.shape.tools)
        written_calls.settle([offered if isinstance(offered, list) else None], [calls])
        return {"output": "\n".join(texts), "tool_calls": calls} if calls else output
