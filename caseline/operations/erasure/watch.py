"""What every write does for erasure. It costs two listings of a folder, unless there is work."""

from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress

from upath import UPath

from caseline.core.base.errors import ConflictError, StorageError
from caseline.core.base.failures import storage_errors
from caseline.datasets.context import ProjectContext
from caseline.store import files, journal


@contextmanager
def writing(project: ProjectContext) -> Iterator[None]:
    """Finish any erasure that was interrupted. Afterwards, repeat any that began meanwhile.

    The write may have read a case before that erasure, and stored it after.
    """
    if not project.exists or project.store.is_read_only:
        yield
        return
    before = journal.names(project.store)
    if unfinished(project, before):
        finish(project, before)
    try:
        yield
    except Exception:
        with suppress(StorageError), storage_errors():  # It must not hide the failure that came first.
            _repeat_new(project, before)
        raise
    _repeat_new(project, before)


def _repeat_new(project: ProjectContext, known: set[str]) -> None:
    if begun := journal.names(project.store) - known:
        finish(project, begun, again=True)


def unfinished(project: ProjectContext, names: Collection[str]) -> set[str]:
    """The entries that this checkout has not carried out."""
    return set(names) - finished(project) if names else set()


def finished(project: ProjectContext) -> set[str]:
    return {path.name for path in files.below(_finished(project))}


def mark_unfinished(project: ProjectContext, name: str) -> None:
    (_finished(project) / name).unlink(missing_ok=True)


def mark_finished(project: ProjectContext, name: str) -> None:
    files.write(_finished(project) / name, b"")


def _finished(project: ProjectContext) -> UPath:
    return UPath(project.scratch / "erasures")


def finish(project: ProjectContext, names: Collection[str], *, again: bool = False) -> list[str]:
    """Do what is left of some entries or, with `again`, all of it. Returns a sentence for each file that was left."""
    from caseline.operations.erasure import sweep  # It imports every step, and is rarely needed.

    try:
        with storage_errors():
            return sweep.carry_out(project, names, again=again)
    except (StorageError, ConflictError) as error:
        raise StorageError(f"An erasure is not finished, and the next write will try again. {error}") from None
