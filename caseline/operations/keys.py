"""API keys and people's tokens."""

from pathlib import Path

from caseline.core.base.access import Role
from caseline.core.base.failures import storage_errors
from caseline.datasets.context import ProjectContext
from caseline.operations.caller import Caller, operation
from caseline.store import keys

manages_keys = operation("admin", "manage keys")
changes_keys = operation("admin", "manage keys", writes=True)


def sign_in(root: Path, token: str) -> Caller | None:
    """Settings and keys are read afresh, so a revoked token stops working at once."""
    with storage_errors():
        project = ProjectContext(root)
        actor = keys.holder(project.store, token)
    return Caller(project, actor) if actor else None


@changes_keys
def create(caller: Caller, name: str, role: Role | None = None) -> str:
    return keys.create(caller.project.store, name, role, caller.actor)


@manages_keys
def every(caller: Caller) -> list[keys.Key]:
    return keys.every(caller.project.store, caller.actor)


@changes_keys
def revoke(caller: Caller, name: str) -> keys.Revocation:
    return keys.revoke(caller.project.store, name, caller.actor)


@changes_keys
def set_role(caller: Caller, name: str, role: Role) -> None:
    """It takes effect at the person's next request."""
    keys.set_role(caller.project.store, name, role, caller.actor)
