"""What a list does when its last page has been emptied."""

from fastapi.responses import RedirectResponse

from caseline.interfaces.web.visit import PAGE, Visit


def past_the_end(visit: Visit, page: int, total: int) -> RedirectResponse | None:
    """The way to the last page that there is, if the one that was asked for lies beyond it."""
    last = max((total + PAGE - 1) // PAGE, 1)
    return RedirectResponse(visit.here(page=last if last > 1 else None), 303) if page > last else None
