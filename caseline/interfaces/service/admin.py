"""Routes for admins and owners."""

from typing import Annotated

from fastapi import APIRouter, Response
from pydantic import Field

from caseline import operations
from caseline.core.base.access import Role
from caseline.interfaces.service import replies
from caseline.interfaces.service.common import Body, Paged, Who, reply
from caseline.interfaces.service.replies import Items
from caseline.operations.erasing import Erasure

router = APIRouter(tags=["admin"])


class KeyBody(Body):
    """A new token."""

    name: str
    role: Role | None = None
    """A person's role. Without one, the token is an API key."""


class ShareBody(Body):
    """The holdout share."""

    share: Annotated[int, Field(ge=0, le=50, strict=True)]
    confirm: bool = False
    """Needed if the dataset has cases, which all stay in dev."""


class EraseBody(Body):
    """Either `ids`, or `text` and `where`, which match in any version."""

    ids: list[str] = Field(default_factory=list)
    text: str | None = None
    where: list[str] = Field(default_factory=list)
    note: str | None = None
    dry_run: bool = False


@router.post("/datasets/{key}/erase", response_model=Erasure)
def erase_cases(who: Who, key: str, body: EraseBody) -> Response:
    """Erase cases for good, from every version, export and copy."""
    return reply(operations.erasing.erase(who, key, **body.model_dump()))


@router.put("/datasets/{key}/holdout", response_model=replies.ShareSet)
def set_holdout_share(who: Who, key: str, body: ShareBody) -> Response:
    """Set the holdout share. Once above 0 it is final."""
    staying = operations.datasets.set_share(who, key, body.share, confirmed=body.confirm)
    return reply({"share": body.share, "staying_in_dev": staying})


@router.get("/verify", response_model=replies.Verified)
def verify(who: Who, dataset: str | None = None) -> Response:
    """Check every byte of the store, or of one dataset. `ok` is false if there are `harms`."""
    return reply(operations.verifying.verify(who, dataset).describe())


@router.get("/keys", response_model=Items[replies.KeyEntry])
def list_keys(who: Who, page: Paged) -> Response:
    """List keys and people's tokens, without the tokens themselves."""
    return page.of_list([key.describe() for key in operations.keys.every(who)])


@router.post("/keys", response_model=replies.NewToken)
def create_key(who: Who, body: KeyBody) -> Response:
    """Make a token. It is shown this once."""
    return reply({"token": operations.keys.create(who, body.name, body.role)})


@router.delete("/keys/{name}", response_model=replies.Revoked)
def revoke_key(who: Who, name: str) -> Response:
    """Revoke a token, and the tokens that its holder made."""
    return reply(operations.keys.revoke(who, name))
