"""Who calls an operation, and what every operation does first and last."""

from collections.abc import Callable, Mapping
from contextlib import nullcontext
from dataclasses import dataclass, field
from functools import wraps
from pathlib import Path
from typing import TYPE_CHECKING, Concatenate, ParamSpec, Self, TypeVar

from polars.exceptions import PanicException
from upath import UPath

from caseline.core.base import failures
from caseline.core.base.access import Actor, Role, person
from caseline.core.base.errors import CaselineError, NotAllowedError, SettingsError
from caseline.datasets.context import ProjectContext
from caseline.datasets.snapshot import Snapshot
from caseline.operations.erasure import watch

if TYPE_CHECKING:
    from caseline.operations.steps.runner import Executor

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")


@dataclass(frozen=True)
class Caller:
    """An actor at a project."""

    project: ProjectContext
    actor: Actor
    folder: UPath | None = None
    """Where the paths of images start. None refuses paths, so that no request can make a server read one."""
    environment: Mapping[str, str] = field(default_factory=dict, repr=False)
    """The addresses and keys of trace stores that go before the process's own variables."""
    executor: "Callable[[], Executor] | None" = None
    """Makes what runs the steps of a build. Default: they run in this process."""

    @classmethod
    def local(cls, root: str | Path | None = None, author: str | None = None, *, new_store: bool = False) -> Self:
        """The person who runs this process."""
        return cls(ProjectContext(root, new_store=new_store), person(author), UPath(Path.cwd()))

    def snapshot(self, key: str, version: int | str | None = None) -> Snapshot:
        return Snapshot(self.project.dataset(key), version)


def operation(
    role: Role = "viewer", action: str = "read", *, writes: bool = False, people_only: bool = False
) -> Callable[[Callable[Concatenate[Caller, Arguments], Result]], Callable[Concatenate[Caller, Arguments], Result]]:
    """Require a role, and let no error through but a `CaselineError`. `action` completes "The role cannot …".

    One that `writes` finishes any erasure that was interrupted, or that began while it ran. One for `people_only`
    may show holdout cases, and refuses an API key.
    """

    def decorate(
        work: Callable[Concatenate[Caller, Arguments], Result],
    ) -> Callable[Concatenate[Caller, Arguments], Result]:
        @wraps(work)
        def guarded(caller: Caller, /, *arguments: Arguments.args, **keywords: Arguments.kwargs) -> Result:
            caller.actor.require(role, action)
            if people_only and caller.actor.is_key:
                raise NotAllowedError("An API key cannot do this. It takes a person's token.")
            try:
                with failures.storage_errors(), watch.writing(caller.project) if writes else nullcontext():
                    return work(caller, *arguments, **keywords)
            except (CaselineError, BrokenPipeError):
                raise
            except UnicodeEncodeError:
                raise SettingsError("A value is not valid text.") from None
            except (Exception, PanicException) as error:
                # A library's message may quote a holdout case.
                detail = "" if caller.actor.is_key else f": {failures.cause(error)}"
                raise CaselineError(f"Unexpected error, {type(error).__name__}{detail}.") from error

        return guarded

    return decorate
