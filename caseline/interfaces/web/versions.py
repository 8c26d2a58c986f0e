"""A dataset's history: the list, the difference between two versions, tags and restoring."""

from fastapi import APIRouter, Response

from caseline import operations
from caseline.interfaces.web import differences
from caseline.interfaces.web.site import link
from caseline.interfaces.web.visit import PAGE, PageNumber, Visiting, window

router = APIRouter(prefix="/datasets/{key}")


@router.get("/versions")
def list_versions(visit: Visiting, key: str, page: PageNumber = 1) -> Response:
    batches = operations.history.batches(visit.who, key)
    return visit.show_of(
        key,
        "versions.html",
        batches=batches[window(page)].to_dicts(),
        total=batches.height,
        newest=operations.history.resolve(visit.who, key),
        tags=operations.history.list_tags(visit.who, key),
        page=page,
    )


@router.get("/diff")
def show_diff(
    visit: Visiting, key: str, before: str, after: str = "", id: str = "", restoring: bool = False, page: PageNumber = 1
) -> Response:
    """With `id`, only that case is compared, and only that case is restored."""
    start = window(page).start
    found = operations.details.changed(visit.who, key, before.strip(), after.strip() or None, start, PAGE, id)
    cases = [(case, differences.between(case.before, case.after, found.shape)) for case in found.cases]
    return visit.show_of(key, "diff.html", found=found, cases=cases, only=id, restoring=restoring, page=page)


@router.post("/tags")
def make_tag(visit: Visiting, key: str) -> Response:
    form = visit.form
    tag = operations.history.tag(visit.who, key, form.text("name").strip(), form.text("version").strip() or None)
    return visit.go(link(f"/datasets/{key}/versions"), f"The tag `{tag.name}` is on version {tag.version:,}.")


@router.post("/restore")
def restore(visit: Visiting, key: str) -> Response:
    visit.who.actor.require("member", "change cases")
    version, newest = visit.form.number("version"), operations.history.resolve(visit.who, key)
    if visit.form.number("seen") != newest:
        address = link(f"/datasets/{key}/diff", before=newest, after=version, restoring=1)
        return visit.refuse(address, "The dataset has changed since you looked. This is what a restore would do now.")
    change = operations.cases.restore(visit.who, key, version)
    return visit.go(link(f"/datasets/{key}/versions"), change.describe("Restored"))
