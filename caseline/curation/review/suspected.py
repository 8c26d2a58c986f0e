"""A member's word on a suspect: its answer is replaced, or is right as it is."""

from contextlib import suppress
from dataclasses import replace
from typing import Any

import msgspec
import polars as pl

from caseline.core.base.errors import ConflictError, NoSuchCaseError, StaleEditError
from caseline.curation.editor import Change, Edit, Editor
from caseline.curation.review.ballots import Answers, only_cell
from caseline.curation.review.rounds import Rounds
from caseline.datasets.snapshot import Snapshot
from caseline.datasets.visibility import OPEN
from caseline.store.votes import DECIDED, DROP, QUEUE, REOPEN, Votes, events

_CASE = ("id", "version", "twin")


def accept(editor: Editor, case_id: str, suggested: str, if_version: int) -> Change:
    """Give a case the answer that was suggested as text. A number stays a number, and a list a list."""
    snapshot = Snapshot(editor.dataset)
    case = editor.present(snapshot.history, [case_id]).row(0, named=True)
    answer: Any = suggested
    present = only_cell(case["expected"]) or '""'
    if not present.startswith('"'):
        with suppress(msgspec.DecodeError, RecursionError):
            answer = msgspec.json.decode(suggested, type=msgspec.Raw)
    if snapshot.shape.choices or snapshot.dataset.settings.labels:
        given = answer if isinstance(answer, str) else msgspec.json.decode(answer)
        answer = msgspec.Raw((Answers(snapshot).cell(given, case, new_label=True) or "null").encode())
    edit = Edit(case_id, expected=answer, if_version=if_version, is_required=True)
    return replace(editor, note=editor.note or "Took the suggestion for a suspect.").edit([edit])


def dismiss(editor: Editor, case_id: str, if_version: int) -> None:
    """Put on record that the answer is right, as a decision in the queue. It holds until the case changes."""

    def decide(present: pl.LazyFrame) -> tuple[pl.DataFrame, None]:
        snapshot = Snapshot(editor.dataset)
        case = snapshot.index.filter(OPEN, id=case_id).select(_CASE)
        if case.is_empty():
            raise NoSuchCaseError(editor.dataset.key, case_id)
        if case["version"].item() != if_version:
            raise StaleEditError(f"`{case_id}` has changed since you saw it. Look at it again.")
        has_round = Rounds(snapshot, present.filter(id=case_id)).cases.height
        kinds = [DECIDED] if has_round else [QUEUE, DECIDED]
        return pl.concat(events(kind, case, editor.actor.name) for kind in kinds), None

    Votes(editor.dataset.folder).change(decide)


def take_back(editor: Editor, case_id: str) -> None:
    """Undo one's own dismissal. A round that it ended goes on, and one that it began is called off."""

    def decide(present: pl.LazyFrame) -> tuple[pl.DataFrame, None]:
        own = present.filter(id=case_id).sort("seq").collect().tail(2)
        last = own.tail(1).filter(event=DECIDED, author=editor.actor.name)
        if last.is_empty():
            raise ConflictError(f"Others have worked on `{case_id}` since, so this can no longer be undone.")
        began_it = own["event"][0] == QUEUE and own["seq"][0] + 1 == last["seq"].item()
        return events(DROP if began_it else REOPEN, last.select(_CASE), editor.actor.name), None

    Votes(editor.dataset.folder).change(decide)
