"""A dataset's queue as members run it: filling it, its settings and its figures."""

from fastapi import APIRouter, Response

from caseline import operations
from caseline.core.base import words
from caseline.datasets.query import Query
from caseline.interfaces.web import library
from caseline.interfaces.web.site import link
from caseline.interfaces.web.visit import Visiting

router = APIRouter(prefix="/datasets/{key}")


@router.get("/queue")
def show_queue(visit: Visiting, key: str) -> Response:
    who = visit.who
    return visit.show_of(
        key, "queue.html", progress=operations.queue.progress(who, key), labels=operations.queue.labels(who, key)
    )


@router.post("/queue")
def fill_queue(visit: Visiting, key: str) -> Response:
    form = visit.form
    kind, _, name = form.text("cases").partition(":")
    done = operations.queue.add(
        visit.who,
        key,
        Query(pending=kind == "pending", slice=name if kind == "slice" else None),
        suspects=int(name) if kind == "suspects" and name.isdecimal() and len(name) < 9 else None,
        every=kind == "all",
        holdout=bool(form.text("holdout")),
        again=bool(form.text("again")),
    )
    return visit.go(link(f"/datasets/{key}/queue"), str(done))


@router.post("/queue/remove")
def empty_queue(visit: Visiting, key: str) -> Response:
    number = operations.queue.remove(visit.who, key, visit.form.getlist("id") or None)
    return visit.go(
        visit.back or link(f"/datasets/{key}/queue"), f"Took {words.count(number, 'case')} out of the queue."
    )


@router.post("/queue/settings")
def save_review_settings(visit: Visiting, key: str) -> Response:
    visit.who.actor.require("member", "change a dataset's settings")
    review = visit.who.project.dataset(key).settings.review
    form = visit.merged({"reviewers": review.reviewers, "guidelines": review.guidelines})
    operations.queue.configure(visit.who, key, form.number("reviewers"), form.text("guidelines").strip())
    return visit.go(link(f"/datasets/{key}/queue"), "Saved.", library.written(visit, key))
