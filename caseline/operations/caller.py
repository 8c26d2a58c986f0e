"""Who calls an operation, whether it runs here or on a server, and what every operation does first and last."""

import inspect
import os
import re
from collections.abc import Callable, Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import dataclass, field, replace
from functools import wraps
from pathlib import Path
from typing import TYPE_CHECKING, Concatenate, ParamSpec, Self, TypeVar, cast

from polars.exceptions import PanicException
from upath import UPath

from caseline.core.base import failures
from caseline.core.base.access import Actor, Role, person
from caseline.core.base.attachment import Attachment
from caseline.core.base.errors import CaselineError, NotAllowedError, SettingsError
from caseline.datasets.context import Checkout, ProjectContext
from caseline.datasets.snapshot import Snapshot
from caseline.operations.erasure import watch
from caseline.operations.table import TABLE, Operation

if TYPE_CHECKING:
    from caseline.operations.remote.client import Client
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
    server: "Client | None" = None
    """The server that carries out its operations. `project` is then a checkout, which has no store."""

    @classmethod
    def local(cls, root: str | Path | None = None, author: str | None = None, *, new_store: bool = False) -> Self:
        """The person who runs this process, at the project's own store."""
        return cls(ProjectContext(root, new_store=new_store), person(author), UPath(Path.cwd()))

    @classmethod
    def connect(
        cls,
        place: str | Path | None = None,
        author: str | None = None,
        *,
        token: str | None = None,
        new_store: bool = False,
    ) -> Self:
        """The one place that chooses between a server and the project's own store.

        `place` is a folder or a server's URL. Otherwise only `CASELINE_URL` names a server, and never a file of the
        project, in which a pull request could send the token elsewhere.
        """
        folder, url = place, os.environ.get("CASELINE_URL", "").strip()
        if "://" in str(place) or (isinstance(place, str) and re.fullmatch(r"[\w.-]+:\d+/?", place)):
            folder, url = None, str(place)
        if not url:
            return cls.local(folder, author, new_store=new_store)
        from caseline.operations.remote.client import Client  # Its HTTP library is slow to import.

        server = Client(url, token or os.environ.get("CASELINE_KEY", ""), author)
        return cls(Checkout(folder, new_store=new_store), person(author), UPath(Path.cwd()), server=server)

    def snapshot(self, key: str, version: int | str | None = None) -> Snapshot:
        return Snapshot(self.project.dataset(key), version, counts_holdout_runs=not self.actor.is_key)

    def attach(self, path: str | Path) -> Attachment:
        """One of the caller's own files, to hand to an operation."""
        return Attachment.of(Path(path), self.project.settings.limits.file_size)

    def writing(self) -> AbstractContextManager[None]:
        """Finish any erasure that was interrupted before a block, or that began while it ran."""
        return nullcontext() if self.server else watch.writing(self.project)

    def reopened(self) -> Self:
        """The same caller, with the project's settings as they are now."""
        return replace(self, project=self.project.reopened())


def operation(
    role: Role = "viewer",
    action: str = "read",
    *,
    writes: bool = False,
    people_only: bool = False,
    for_ci: bool = False,
    needs_store: bool = False,
    sends_checkout: bool = False,
    edits_settings: bool = False,
) -> Callable[[Callable[Concatenate[Caller, Arguments], Result]], Callable[Concatenate[Caller, Arguments], Result]]:
    """Enter a function in the table of operations. Its arguments and result must be serializable.

    It requires the `role`, and `action` completes "The role cannot …". One that `writes` finishes any erasure that was
    interrupted, or that began while it ran. One for `people_only` may show holdout cases, and refuses an API key. A
    key of the role `ci` may also do what is `for_ci`. No server offers one that `needs_store`.

    A client `sends_checkout` with one that loads sources: the settings and files of the datasets that it names. What
    such an operation, or one that `edits_settings`, does to a dataset's file is done to the checkout's too.
    """

    def enter(
        work: Callable[Concatenate[Caller, Arguments], Result],
    ) -> Callable[Concatenate[Caller, Arguments], Result]:
        @wraps(work)
        def guarded(caller: Caller, /, *arguments: Arguments.args, **keywords: Arguments.kwargs) -> Result:
            with _plain_errors(caller):
                if caller.server:
                    _, *given = inspect.signature(work).bind(caller, *arguments, **keywords).arguments.items()
                    return cast(Result, caller.server.call(caller, entry, dict(given)))
                entry.permit(caller.actor)
                with caller.writing() if writes else nullcontext():
                    return work(caller, *arguments, **keywords)

        entry = Operation(
            guarded, role, action, writes, people_only, for_ci, needs_store, sends_checkout, edits_settings
        )
        TABLE[entry.name] = entry
        return guarded

    return enter


def in_checkout(
    work: Callable[Concatenate[Caller, Arguments], Result],
) -> Callable[Concatenate[Caller, Arguments], Result]:
    """Mark work on the caller's own files. It never runs on a server, and reaches the store only by operations."""

    @wraps(work)
    def guarded(caller: Caller, /, *arguments: Arguments.args, **keywords: Arguments.kwargs) -> Result:
        if caller.actor.token:
            raise NotAllowedError("A request cannot name a path of the server.")
        with _plain_errors(caller):
            return work(caller, *arguments, **keywords)

    return guarded


@contextmanager
def _plain_errors(caller: Caller) -> Iterator[None]:
    """Let no error through but a `CaselineError`."""
    try:
        with failures.storage_errors():
            yield
    except (CaselineError, BrokenPipeError):
        raise
    except UnicodeEncodeError:
        raise SettingsError("A value is not valid text.") from None
    except (Exception, PanicException) as error:
        # A library's message may quote a holdout case.
        detail = "" if caller.actor.is_key else f": {failures.cause(error)}"
        raise CaselineError(f"Unexpected error, {type(error).__name__}{detail}.") from error
