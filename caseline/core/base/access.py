"""Who is asking, and what they may do."""

import getpass
import os
from dataclasses import dataclass
from typing import Literal, get_args

from caseline.core.base.errors import NotAllowedError

Role = Literal["reviewer", "viewer", "member", "admin", "owner"]
ROLES: tuple[Role, ...] = get_args(Role)


@dataclass(frozen=True)
class Actor:
    """A person or a key, and the role that they act in."""

    name: str
    role: Role = "owner"
    is_key: bool = False
    """A key is a member that cannot see the holdout."""
    token: str | None = None
    """The id of the token that they came with. Unlike its name, it is never given out again."""

    def has(self, role: Role) -> bool:
        """Each role may do what those before it may, except that a viewer changes nothing, and so does not review."""
        return ROLES.index(self.role) >= ROLES.index(role) and (self.role, role) != ("viewer", "reviewer")

    def require(self, role: Role, action: str) -> None:
        if not self.has(role):
            who = "A key" if self.is_key else f"The role `{self.role}`"
            raise NotAllowedError(f"{who} cannot {action}. That takes the role `{role}`.")


PIPELINE = Actor("pipeline", "member", is_key=True)
ANY_PERSON = Actor("a person", "viewer")


def person(name: str | None = None) -> Actor:
    """Whoever runs this process. They can read the storage, so they are an owner."""
    return Actor(name or os.environ.get("CASELINE_AUTHOR") or getpass.getuser())
