"""Who is asking, and what they may do."""

import getpass
import os
from dataclasses import dataclass
from typing import Literal, get_args

from caseline.core.base.errors import NotAllowedError

Role = Literal["reviewer", "viewer", "member", "admin", "owner"]
ROLES: tuple[Role, ...] = get_args(Role)
TokenRole = Literal["ci", "reviewer", "viewer", "member", "admin", "owner"]
"""A person's role, or `ci` for an API key that reads dev and records runs, and changes nothing else."""


@dataclass(frozen=True)
class Actor:
    """A person or a key, and the role that they act in."""

    name: str
    role: Role = "owner"
    is_key: bool = False
    """A key cannot see the holdout. It is a member, or with the role `ci` a viewer that may also record runs."""
    token: str | None = None
    """The id of the token that they came with. Unlike its name, it is never given out again."""

    @property
    def is_ci(self) -> bool:
        return self.is_key and self.role == "viewer"

    def has(self, role: Role) -> bool:
        """Each role may do what those before it may, except that a viewer changes nothing, and so does not review."""
        return ROLES.index(self.role) >= ROLES.index(role) and (self.role, role) != ("viewer", "reviewer")

    def require(self, role: Role, action: str) -> None:
        if not self.has(role):
            who = "A key" if self.is_key else f"The role `{self.role}`"
            who = "A key of the role `ci`" if self.is_ci else who
            raise NotAllowedError(f"{who} cannot {action}. That takes the role `{role}`.")


PIPELINE = Actor("pipeline", "member", is_key=True)
ANY_PERSON = Actor("a person", "viewer")


def person(name: str | None = None) -> Actor:
    """Whoever runs this process. They can read the storage, so they are an owner."""
    return Actor(name or os.environ.get("CASELINE_AUTHOR") or getpass.getuser())
