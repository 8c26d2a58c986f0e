"""The list of datasets, and making, describing and deleting one."""

from typing import Any, Literal

from fastapi import APIRouter, Response

from caseline import operations
from caseline.interfaces.web.site import Note, link
from caseline.interfaces.web.visit import FieldError, Form, PageNumber, Visit, Visiting, beside, window

router = APIRouter()
_LARGEST_SHARE = 50


@router.get("/")
def list_datasets(
    visit: Visiting, text: str = "", tag: str = "", purpose: Literal["", "test", "training"] = "", page: PageNumber = 1
) -> Response:
    every = operations.datasets.entries(visit.who)
    entries = operations.datasets.entries(visit.who, tag or None, text) if tag or text else every
    purposes = {key: dataset.settings.purpose for key, dataset in visit.who.project.datasets.items()}
    entries = [entry for entry in entries if purpose in ("", purposes.get(entry.key))]
    return visit.show(
        "datasets.html",
        entries=entries[window(page)],
        total=len(entries),
        is_empty=not every,
        tags=sorted({name for entry in every for name in entry.tags}),
        purposes=purposes,
        chosen={"text": text, "tag": tag, "purpose": purpose},
        page=page,
    )


@router.get("/new")
def ask_for_dataset(visit: Visiting) -> Response:
    visit.who.actor.require("member", "create a dataset")
    return visit.show("new_dataset.html")


@router.post("/new")
def create_dataset(visit: Visiting) -> Response:
    with beside("name"):
        key = operations.datasets.create_named(visit.who, about(visit.form), confirmed_share(visit.form))
    return visit.go(link(f"/datasets/{key}/overview"), "The dataset is made.", written(visit, key))


@router.get("/datasets/{key}/settings")
def show_settings(visit: Visiting, key: str) -> Response:
    facts = operations.datasets.describe(visit.who, key)
    return visit.show_of(key, "settings.html", facts=facts, present=_present(visit, key))


@router.post("/datasets/{key}/settings")
def save_settings(visit: Visiting, key: str) -> Response:
    visit.who.actor.require("member", "change a dataset's settings")
    with beside("name"):
        operations.datasets.set_about(visit.who, key, **about(visit.merged(_present(visit, key))))
    return visit.go(link(f"/datasets/{key}/settings"), "Saved.", written(visit, key))


@router.post("/datasets/{key}/holdout")
def set_share(visit: Visiting, key: str) -> Response:
    visit.who.actor.require("admin", "set the holdout share")
    share = confirmed_share(visit.form)
    if not share:
        raise FieldError("holdout", "Give a share from 1 to 50.")
    staying = operations.datasets.set_share(visit.who, key, share, confirmed=True)
    done = f"From now on {share}% of new cases are held out. The {staying:,} that are there stay in dev."
    return visit.go(link(f"/datasets/{key}/settings/split"), done, written(visit, key))


@router.get("/datasets/{key}/delete")
def ask_to_delete(visit: Visiting, key: str) -> Response:
    return visit.show("delete.html", entry=operations.datasets.delete(visit.who, key, force=True, dry_run=True).entry)


@router.post("/datasets/{key}/delete")
def delete_dataset(visit: Visiting, key: str) -> Response:
    force = bool(visit.form.text("force"))
    operations.datasets.delete(visit.who, key, force=True, dry_run=True)
    if visit.form.text("key").strip() != key:
        raise FieldError("key", f"Type `{key}` to confirm. Nothing was deleted.")
    deletion = operations.datasets.delete(visit.who, key, force=force)
    note = Note([("warning", line) for line in deletion.beyond_reach])
    return visit.go(link(), f"Deleted {deletion.entry.name}.", note)


def about(form: Form) -> dict[str, Any]:
    tags = dict.fromkeys(tag.strip() for tag in form.text("tags").split(","))
    return {
        "name": form.text("name").strip(),
        "description": form.text("description").strip(),
        "tags": [tag for tag in tags if tag],
    }


def _present(visit: Visit, key: str) -> dict[str, str]:
    dataset = visit.who.project.dataset(key)
    return {"name": dataset.name, "description": dataset.settings.description, "tags": ", ".join(dataset.settings.tags)}


def confirmed_share(form: Form) -> int:
    share = form.number("holdout")
    if share > _LARGEST_SHARE:
        raise FieldError("holdout", f"Give a share from 0 to {_LARGEST_SHARE}.")
    if share and not form.text("final"):
        raise FieldError("final", "A holdout share is final. Tick the box to confirm it, or set it to 0.")
    return share


def written(visit: Visit, key: str) -> Note:
    project = visit.who.project
    return Note([("notice", f"`{project.show(project.file(key))}` has changed on the server. Commit that file.")])


def classes_written() -> Note:
    return Note([("notice", "`caseline.yaml` has changed on the server. Commit that file.")])
