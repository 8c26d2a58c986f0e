"""Signing in to the pages: with a person's token, by invitation, or by the link that the server's owner gets."""

from datetime import timedelta
from pathlib import Path

from caseline.core.base.access import Actor, Role
from caseline.core.base.errors import NotAllowedError
from caseline.core.base.failures import storage_errors
from caseline.datasets.context import ProjectContext
from caseline.operations.caller import Caller, operation
from caseline.store import keys
from caseline.store.passes import Pass, Passes

_LIFETIMES = {"sessions": timedelta(days=30), "invitation_links": timedelta(days=7), "owner_links": timedelta(days=1)}
_SPENT = "This link has been used, has expired or was revoked. Ask an admin for a new one, or sign in with a token."


def with_token(root: Path, token: str) -> str:
    """Returns the secret of a new session."""
    project, holder = ProjectContext(root), Pass(keys.hash_of(token))
    actor = _actor(project, holder)
    if actor is None:
        raise NotAllowedError("This token is unknown or revoked.")
    if actor.is_key:
        raise NotAllowedError("This is an API key, which cannot sign in. Use a person's token, or an invitation.")
    return _passes(project, "sessions").issue(holder)


def with_link(root: Path, code: str, *, is_invitation: bool, present_session: str = "") -> str:
    """Returns the secret of a new session. The link works this once.

    Its maker may have kept a link for themselves, so its session ends when they are revoked. Only a newcomer's first
    invitation is taken to have reached them, unless it is opened in the browser of whoever made it.
    """
    project = ProjectContext(root)
    holder = _passes(project, "invitation_links" if is_invitation else "owner_links").take(code)
    if holder is None or _actor(project, holder) is None:
        raise NotAllowedError(_SPENT)
    present = _passes(project, "sessions").use(present_session)
    if holder.is_first and not (present and holder.issuer in (present.token_hash, present.issuer)):
        holder = Pass(holder.token_hash)
    return _passes(project, "sessions").issue(holder)


def resume(root: Path, secret: str) -> Caller | None:
    """The token is read afresh, so revoking it signs its holder out at once."""
    project = ProjectContext(root)
    holder = _passes(project, "sessions").use(secret)
    actor = _actor(project, holder) if holder else None
    return Caller(project, actor) if actor else None


def end(root: Path, secret: str) -> None:
    _passes(ProjectContext(root), "sessions").take(secret)


@operation("owner", "make a sign-in link", needs_store=True)
def owner_link(caller: Caller) -> str:
    """The code of a link that signs in as the person who runs this process."""
    return _passes(caller.project, "owner_links").issue(Pass(owner=caller.actor.name))


@operation("admin", "invite people", writes=True)
def invite(caller: Caller, name: str, role: Role) -> str:
    """Enter a person, and return the code of their link. Nobody learns their token."""
    token = keys.create(caller.project.store, name, role, caller.actor, is_shown=False)
    issuer = keys.hash_of_own(caller.project.store, caller.actor)
    return _passes(caller.project, "invitation_links").issue(Pass(keys.hash_of(token), issuer=issuer, is_first=True))


@operation("admin", "invite people")
def invite_again(caller: Caller, name: str) -> str:
    """The code of another link, for a person who has lost their session. It replaces their earlier links."""
    token_hash = keys.person(caller.project.store, name, caller.actor)
    invitations = _passes(caller.project, "invitation_links")
    invitations.withdraw(token_hash)
    return invitations.issue(Pass(token_hash, issuer=keys.hash_of_own(caller.project.store, caller.actor)))


def _passes(project: ProjectContext, kind: str) -> Passes:
    return Passes(project.scratch / kind, _LIFETIMES[kind])


def _actor(project: ProjectContext, holder: Pass) -> Actor | None:
    if holder.token_hash is None:
        return Actor(holder.owner) if holder.owner else None
    with storage_errors():
        actor = keys.holder_of_hash(project.store, holder.token_hash)
        if actor is None or holder.issuer is None:
            return actor
        issuer = keys.holder_of_hash(project.store, holder.issuer)
    return actor if issuer and issuer.has("admin") else None
