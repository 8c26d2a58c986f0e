"""The cases whose answer is likeliest to be wrong, to accept or dismiss one after another."""

from fastapi import APIRouter, Response

from caseline import operations
from caseline.core.base import words
from caseline.core.base.errors import ConflictError, NotFoundError
from caseline.interfaces.web.paging import past_the_end
from caseline.interfaces.web.site import Note, link
from caseline.interfaces.web.visit import PAGE, PageNumber, Visit, Visiting, window

router = APIRouter(prefix="/datasets/{key}/suspects")


@router.get("")
def list_suspects(
    visit: Visiting, key: str, page: PageNumber = 1, at: int = 0, last: str = "", made: int = 0
) -> Response:
    """`at` is the rank in hand. `last` is the case that an undo is for, and `made` the version that it got, if any."""
    ranked = operations.labels.suspects(visit.who, key, page * PAGE)
    if earlier := past_the_end(visit, page, ranked.total):
        return earlier
    suspects = ranked.suspects[window(page)]
    first = window(page).start
    row = min(at - first, len(suspects) - 1) if 0 <= at - first < PAGE else 0
    return visit.show_of(
        key, "suspects.html", found=ranked, suspects=suspects, page=page, first=first, at=row, last=last, made=made
    )


@router.post("/accept")
def accept(visit: Visiting, key: str) -> Response:
    form, case_id = visit.form, visit.form.text("subject")
    try:
        change = operations.details.accept_suspect(visit.who, key, case_id, form.text("suggested"), form.number("seen"))
    except (ConflictError, NotFoundError):
        return _overtaken(visit, key, case_id)
    done = f"{case_id} now has the answer “{words.shorten(form.text('suggested'), 80)}”."
    return visit.go(_place(visit, key, last=case_id if change.ids else None, made=change.version), done)


@router.post("/dismiss")
def dismiss(visit: Visiting, key: str) -> Response:
    case_id = visit.form.text("subject")
    try:
        operations.details.dismiss_suspect(visit.who, key, case_id, visit.form.number("seen"))
    except (ConflictError, NotFoundError):
        return _overtaken(visit, key, case_id)
    return visit.go(_place(visit, key, last=case_id), f"{case_id} keeps its answer, and is no longer a suspect.")


@router.post("/undo")
def undo(visit: Visiting, key: str) -> Response:
    case_id, made = visit.form.text("subject"), visit.form.number("made")
    try:
        if made:
            operations.details.restore(visit.who, key, case_id, made - 1, made)
        else:
            operations.details.suspect_again(visit.who, key, case_id)
    except (ConflictError, NotFoundError):
        return _overtaken(visit, key, case_id)
    return visit.go(_place(visit, key), f"{case_id} is as it was.")


def _overtaken(visit: Visit, key: str, case_id: str) -> Response:
    problem = f"Nothing was changed, as someone has changed {case_id} since you looked. This is the list as it is now."
    return visit.go(_place(visit, key), note=Note([("error", problem)]))


def _place(visit: Visit, key: str, **query: object) -> str:
    """The page and the row from which a form was sent."""
    return link(f"/datasets/{key}/suspects", page=visit.form.number("page") or 1, at=visit.form.number("at"), **query)
