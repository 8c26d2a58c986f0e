"""A dataset's graders, labels, split, sources, failure classes and checks. Each change is shown before it is made."""

from typing import Any, Literal

import msgspec
from fastapi import APIRouter, Response

from caseline import operations
from caseline.core.base.errors import SettingsError
from caseline.core.settings.dataset import DatasetSettings
from caseline.core.settings.split import SETS
from caseline.interfaces.web import library, settings_forms
from caseline.interfaces.web.site import Note, Proposal, link, stamp
from caseline.interfaces.web.visit import Visit, Visiting, beside
from caseline.operations.revising import Revision

router = APIRouter(prefix="/datasets/{key}/settings")
_Section = Literal["grading", "labels", "split", "sources", "classes", "checks"]
_MAIN_FIELDS = {"grading": "grade", "labels": "labels", "split": "split", "checks": "exports"}
_FRACTIONS = {f"split.{name}" for name in SETS}


@router.get("/grading")
def show_grading(visit: Visiting, key: str) -> Response:
    proposal = _proposal(visit)
    number, output = proposal.trying or (1, None)
    sample = operations.revising.sample(visit.who, key, proposal.revision.values, number)
    results = sample.results(output) if sample and output is not None else None
    grading = operations.details.how_graded(visit.who, key)
    return _show(visit, key, "grading", sample=sample, number=number, output=output, results=results, grading=grading)


@router.get("/labels")
def show_labels(visit: Visiting, key: str) -> Response:
    return _show(visit, key, "labels", answers=operations.revising.answers(visit.who, key))


@router.get("/split")
def show_split(visit: Visiting, key: str) -> Response:
    state = operations.overview.of(visit.who, key)
    return _show(visit, key, "split", state=state, columns=operations.revising.columns(visit.who, key))


@router.get("/sources")
def show_sources(visit: Visiting, key: str) -> Response:
    errors = operations.overview.of(visit.who, key).report.errors
    return _show(visit, key, "sources", sources=operations.revising.sources(visit.who, key), errors=errors)


@router.get("/classes")
def show_classes(visit: Visiting, key: str) -> Response:
    return _show(visit, key, "classes", classes=operations.revising.classes(visit.who, key))


@router.get("/checks")
def show_checks(visit: Visiting, key: str) -> Response:
    return _show(visit, key, "checks", usual_exports=list(DatasetSettings().exports))


@router.post("/propose")
def propose_values(
    visit: Visiting, key: str, section: Literal["grading", "labels", "split", "checks"] = "split"
) -> Response:
    """Only what the person has changed is proposed, so it undoes nothing that another has saved meanwhile."""
    form = visit.form
    visit.who.actor.require("member", "change a dataset's settings")
    typed, present = settings_forms.SECTIONS[section](form), operations.revising.values(visit.who, key)
    touched = {name for name, value in typed.items() if _stamp(name, value) != form.text(f"was.{name}")}
    touched |= _FRACTIONS if touched & _FRACTIONS else set()
    changed = {name: typed[name] for name in typed if name in touched and typed[name] != present[name]}
    revision = Revision(changed, confirm_moves=bool(form.text("confirm_moves")))
    if form.text("action") == "try":
        with beside("grade"):
            operations.revising.sample(visit.who, key, changed, 1)
        return _return_with(
            visit, key, section, Proposal(revision, trying=(form.number("sample"), form.text("output")))
        )
    if not (changed or revision.confirm_moves):
        return visit.go(_page(key, section), "Nothing was changed.")
    overtaken = [name for name in changed if _stamp(name, present[name]) != form.text(f"was.{name}")]
    return _propose(visit, key, section, revision, _MAIN_FIELDS[section], is_overtaken=bool(overtaken))


@router.post("/labels/rename")
def propose_label(visit: Visiting, key: str) -> Response:
    revision = Revision(label=(visit.form.text("old"), visit.form.text("new").strip()))
    return _propose(visit, key, "labels", revision, "new")


@router.post("/sources/remove")
def propose_removal(visit: Visiting, key: str) -> Response:
    return _propose(visit, key, "sources", Revision(without_source=visit.form.text("subject")), "")


@router.post("/classes/change")
def propose_class(visit: Visiting, key: str) -> Response:
    visit.who.actor.require("member", "change a dataset's settings")
    is_removal, new = visit.form.text("action") == "remove", visit.form.text("new").strip()
    if not (is_removal or new):
        return visit.refuse(_page(key, "classes"), "Give the class its new name.", {}, "new")
    revision = Revision(failure_class=(visit.form.text("subject"), "" if is_removal else new))
    return _propose(visit, key, "classes", revision, "new")


@router.post("/classes")
def add_class(visit: Visiting, key: str) -> Response:
    with beside("class_name"):
        operations.revising.add_classes(visit.who, [visit.form.text("class_name")])
    return visit.go(_page(key, "classes"), "The class is there for every dataset.", library.classes_written())


@router.post("/confirm")
def confirm(visit: Visiting, key: str, section: _Section = "split") -> Response:
    form = visit.form
    visit.who.actor.require("member", "change a dataset's settings")
    try:
        revision = msgspec.json.decode(form.text("revision"), type=Revision)
    except msgspec.DecodeError:
        raise SettingsError("The form cannot be read. Load the page again.") from None
    report = operations.revising.revise(visit.who, key, revision, form.text("seen"))
    if report is None:
        return _propose(visit, key, section, revision, "", is_overtaken=True)
    note = (library.classes_written() if revision.failure_class else library.written(visit, key)).include(report)
    note.saved = form.text("proposed_in")
    return visit.go(_page(key, section), "Saved.", note)


def _propose(
    visit: Visit, key: str, section: str, revision: Revision, field: str, *, is_overtaken: bool = False
) -> Response:
    with beside(field):
        forecast = operations.revising.forecast(visit.who, key, revision)
    return _return_with(visit, key, section, Proposal(revision, forecast, is_overtaken))


def _return_with(visit: Visit, key: str, section: str, proposal: Proposal) -> Response:
    form = visit.form.text("proposed_in") or visit.form.text("form_name")
    return visit.go_back(_page(key, section), Note(form=form, proposal=proposal))


def _proposal(visit: Visit) -> Proposal:
    """What the person has just asked about on this page, if anything."""
    note = visit.site.notes.get(visit.session)
    if note and note.proposal and note.address == visit.request.url.path:
        return note.proposal
    return Proposal(Revision())


def _show(visit: Visit, key: str, section: str, **values: Any) -> Response:
    present, proposal = operations.revising.values(visit.who, key), _proposal(visit)
    changes = [
        (name, settings_forms.shown(name, present[name]), settings_forms.shown(name, value))
        for name, value in proposal.revision.values.items()
    ]
    return visit.show_of(
        key,
        f"settings_{section}.html",
        section=section,
        chosen=present | dict(proposal.revision.values),
        stamps={name: _stamp(name, value) for name, value in present.items()},
        proposal=proposal,
        revision=msgspec.json.encode(proposal.revision).decode(),
        changes=changes,
        **values,
    )


def _stamp(name: str, value: Any) -> str:
    """Boxes come back in the page's order, which need not be that of the file."""
    if isinstance(value, list | dict) and name != "labels":
        return stamp(sorted(value.items() if isinstance(value, dict) else value))
    return stamp(value)


def _page(key: str, section: str) -> str:
    return link(f"/datasets/{key}/settings/{section}")
