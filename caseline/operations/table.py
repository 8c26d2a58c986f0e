"""The table of operations. The server, its client, the HTTP routes and the Dagster jobs are all derived from it."""

import inspect
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, get_type_hints

import msgspec

from caseline import operations
from caseline.core.base.access import Actor, Role
from caseline.core.base.attachment import Attachment
from caseline.core.base.errors import NotAllowedError


@dataclass(frozen=True)
class Operation:
    """One thing that a user can do, and who may do it. `@operation` enters it."""

    function: Callable[..., Any]
    """It takes a caller, and then the arguments."""
    role: Role
    action: str
    """Completes "The role cannot …"."""
    writes: bool
    people_only: bool
    for_ci: bool
    needs_store: bool
    sends_checkout: bool
    edits_settings: bool

    @property
    def name(self) -> str:
        """Its module and function, as in `cases.add`."""
        return f"{self.function.__module__.rpartition('.')[2]}.{self.function.__name__}"

    def permit(self, actor: Actor) -> None:
        if not (self.for_ci and actor.is_ci):
            actor.require(self.role, self.action)
        if self.people_only and actor.is_key:
            raise NotAllowedError("An API key cannot do this. It takes a person's token.")

    @cached_property
    def arguments(self) -> type[msgspec.Struct]:
        """The type that a request's arguments are checked against. Those that it leaves out stay unset."""
        hints = get_type_hints(self.function, include_extras=True)
        _, *parameters = inspect.signature(self.function).parameters.values()
        fields = [
            (one.name, hints[one.name], msgspec.NODEFAULT if one.default is one.empty else msgspec.UNSET)
            for one in parameters
        ]
        return msgspec.defstruct("Arguments", fields, kw_only=True, forbid_unknown_fields=True)

    @cached_property
    def takes_files(self) -> bool:
        hints = get_type_hints(self.function).values()
        return self.sends_checkout or Attachment in hints or Attachment | None in hints

    @cached_property
    def result(self) -> Any:
        """The type of its result."""
        return get_type_hints(self.function)["return"]


TABLE: dict[str, Operation] = {}
"""The operations of the modules that are loaded, by name."""


def find(name: str) -> Operation | None:
    module = name.partition(".")[0]
    if module in operations.__all__:
        getattr(operations, module)
    return TABLE.get(name)


def every() -> list[Operation]:
    for module in operations.__all__:
        getattr(operations, module)
    return list(TABLE.values())
