"""People, API keys and the looks at the holdouts, for admins. And signing out."""

from fastapi import APIRouter, Response
from fastapi.responses import RedirectResponse

from caseline import operations
from caseline.core.base.access import ROLES, Role
from caseline.core.base.errors import ConflictError, SettingsError
from caseline.interfaces.web.site import PREFIX, Note, link
from caseline.interfaces.web.visit import Visit, Visiting, beside

router = APIRouter()
sign_out_router = APIRouter()


@router.get("/people")
def list_people(visit: Visiting) -> Response:
    who = visit.who
    keys = operations.keys.every(who)
    looks = {
        dataset.key: (dataset, operations.runs.looks(who, dataset.key)) for dataset in who.project.datasets.values()
    }
    return visit.show(
        "people.html",
        keys=sorted(keys, key=lambda key: (key.revoked is not None, key.name.casefold())),
        roles=[role for role in ROLES if who.actor.has(role)],
        looks=[(dataset, rows) for dataset, rows in looks.values() if rows or dataset.settings.holdout],
    )


@router.post("/people/invite")
def invite(visit: Visiting) -> Response:
    name, role = " ".join(visit.form.text("name").split()), _role(visit)
    with beside("name"):
        code = operations.sessions.invite(visit.who, name, role)
    return _invited(visit, name, code)


@router.post("/people/invite-again")
def invite_again(visit: Visiting) -> Response:
    name = visit.form.text("person")
    return _invited(visit, name, operations.sessions.invite_again(visit.who, name))


@router.post("/people/role")
def set_role(visit: Visiting) -> Response:
    name, role = visit.form.text("person"), _role(visit)
    present = next((key.role for key in operations.keys.every(visit.who) if key.name == name and not key.revoked), role)
    if visit.form.get("was_role", present) != present != role:
        raise ConflictError(
            f"Nothing was saved, as someone has just given `{name}` the role `{present}`. "
            "Choose again to put yours in its place."
        )
    operations.keys.set_role(visit.who, name, role)
    return visit.go(link("/people"), f"`{name}` has the role `{role}` now.")


@router.post("/people/keys")
def create_key(visit: Visiting) -> Response:
    name = " ".join(visit.form.text("key_name").split())
    with beside("key_name"):
        token = operations.keys.create(visit.who, name)
    done = f"The API key `{name}` is made. Copy it now, as it cannot be shown again."
    return visit.go(link("/people"), done, Note(secret=("API key", token)))


@router.post("/people/revoke")
def revoke(visit: Visiting) -> Response:
    name = visit.form.text("person")
    return visit.go(link("/people"), str(operations.keys.revoke(visit.who, name)))


@sign_out_router.post("/sign-out")
def sign_out(visit: Visiting) -> Response:
    operations.sessions.end(visit.site.root, visit.session)
    response = RedirectResponse(link("/sign-in"), 303)
    response.delete_cookie(visit.site.cookie, PREFIX)
    return response


def _role(visit: Visit) -> Role:
    visit.who.actor.require("admin", "manage keys")
    for role in ROLES:
        if role == visit.form.text("role"):
            return role
    raise SettingsError("Choose a role.")


def _invited(visit: Visit, name: str, code: str) -> Response:
    done = f"Send this link to `{name}`. It signs them in once, within 7 days. No earlier link works."
    return visit.go(
        link("/people"), done, Note(secret=("Invitation link", visit.absolute(link(f"/invitation/{code}"))))
    )
