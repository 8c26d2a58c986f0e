"""The page on which a dataset opens: what state it is in, and what to do next."""

from collections.abc import Iterator
from dataclasses import dataclass

from fastapi import APIRouter, Response

from caseline import operations
from caseline.core.base import words
from caseline.core.base.access import Role
from caseline.interfaces.web import vocabulary
from caseline.interfaces.web.site import Tone, link
from caseline.interfaces.web.visit import Visiting
from caseline.operations.overview import Overview

router = APIRouter(prefix="/datasets/{key}")


@dataclass(frozen=True)
class Task:
    """One thing to do, with the page on which it is done and the role that this takes."""

    tone: Tone
    title: str
    detail: str
    action: str
    address: str
    role: Role = "viewer"


@router.get("/overview")
def show_overview(visit: Visiting, key: str) -> Response:
    state = operations.overview.of(visit.who, key)
    problems = sorted(_problems(state, f"/datasets/{key}"), key=lambda task: task.tone != "error")
    tasks = [*problems, *_suggestions(state, f"/datasets/{key}")]
    return visit.show_of(key, "overview.html", state=state, tasks=tasks, problems=problems)


def _problems(state: Overview, home: str) -> Iterator[Task]:
    for line in state.report.errors:
        sources = link(f"{home}/settings/sources")
        yield Task("error", "The last build failed", line, "See the sources", sources)
    if pending := state.summary.pending:
        title = f"{words.count(pending, 'case is', 'cases are')} not finished"
        detail = "A case that lacks its answer or its input is left out of the exports."
        yield Task(
            "warning", title, detail, "Finish it" if pending == 1 else "Finish them", link(home, state="pending")
        )
    if state.to_decide:
        title = f"{words.count(state.to_decide, 'case waits', 'cases wait')} for a decision"
        yield Task("warning", title, "The reviewers did not agree.", "Decide", link(f"{home}/decisions"), "member")
    if state.to_label:
        title = f"{words.count(state.to_label, 'case waits', 'cases wait')} for votes"
        yield Task("warning", title, "They are in the review queue.", "Open the queue", link(f"{home}/queue"))
    if state.waiting_moves:
        title = f"{words.count(state.waiting_moves, 'test case')} would move into train"
        detail = "The split's settings ask for it, and nothing leaves test unless you say so."
        yield Task("warning", title, detail, "See the split", link(f"{home}/settings/split"), "member")
    for check in state.failed:
        title = vocabulary.CHECKS[check.name].meaning + (", which blocks the exports" if check.blocks else "")
        address = link(f"{home}/checks", check=check.name)
        yield Task("error" if check.blocks else "warning", title, check.message, "Look into it", address)


def _suggestions(state: Overview, home: str) -> Iterator[Task]:
    if state.summary.cases == state.summary.pending:
        return
    if state.summary.runs:
        detail = "The cases whose answers are likeliest to be wrong come first."
        yield Task("notice", "Look for wrong answers", detail, "See the likeliest", link(f"{home}/suspects"))
    else:
        detail = "Download them for Promptfoo, DeepEval or Inspect. Results that come back are shown here."
        yield Task("notice", "Try a model on the cases", detail, "Choose a format", link(f"{home}/export"))
