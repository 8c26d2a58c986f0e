"""API keys and people's tokens."""

from pathlib import Path

from caseline.core.base.access import Role, TokenRole
from caseline.core.base.errors import CaselineError
from caseline.core.base.failures import storage_errors
from caseline.datasets.context import ProjectContext
from caseline.operations.caller import Caller, operation
from caseline.store import keys
from caseline.store.keys import Key

__all__ = ["Key"]

manages_keys = operation("admin", "manage keys")
changes_keys = operation("admin", "manage keys", writes=True)


def sign_in(root: Path, token: str) -> Caller | None:
    """Settings and keys are read afresh, so a revoked token stops working at once."""
    with storage_errors():
        project = ProjectContext(root)
        actor = keys.holder(project.store, token)
    return Caller(project, actor) if actor else None


def can_serve(root: Path) -> bool:
    """Whether the project's settings and its store can be read."""
    try:
        with storage_errors():
            return bool(ProjectContext(root).store.id)
    except CaselineError:
        return False


@changes_keys
def create(caller: Caller, name: str, role: TokenRole | None = None) -> str:
    """Make a token, which is shown this once. Without a person's `role`, it is an API key."""
    return keys.create(caller.project.store, name, role, caller.actor)


@operation("reviewer", "review cases")
def own_name(caller: Caller) -> str:
    """The name under which the caller's votes are stored."""
    return caller.actor.name


@manages_keys
def every(caller: Caller) -> list[Key]:
    """List keys and people's tokens, without the tokens themselves."""
    return keys.every(caller.project.store, caller.actor)


@changes_keys
def revoke(caller: Caller, name: str) -> keys.Revocation:
    """Revoke a token, and the tokens that its holder made."""
    return keys.revoke(caller.project.store, name, caller.actor)


@changes_keys
def set_role(caller: Caller, name: str, role: Role) -> None:
    """It takes effect at the person's next request."""
    keys.set_role(caller.project.store, name, role, caller.actor)
