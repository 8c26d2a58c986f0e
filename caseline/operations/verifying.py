"""Checking a store, and backing it up."""

from dataclasses import replace
from pathlib import Path

from upath import UPath

from caseline.core.base.errors import NotAllowedError, SettingsError
from caseline.operations.caller import Caller, operation
from caseline.operations.erasure import restored
from caseline.operations.integrity import verification
from caseline.operations.integrity.backup import Backup, back_up
from caseline.operations.integrity.verification import Verification
from caseline.store import files

__all__ = ["Verification"]


@operation("admin", "verify the store")
def verify(
    caller: Caller, key: str | None = None, export: str | Path | None = None, *, accept: bool = False
) -> Verification:
    """Without `accept`, it changes nothing."""
    if accept:
        caller.actor.require("owner", "accept a damaged store")
    place = None if export is None else _place(caller, export)
    result = verification.verify(caller.project, key, place, accept=accept)
    if not accept:
        return result
    if not result.datasets and not result.ok:  # The store cannot be opened.
        return result
    return replace(result, notices=[*result.notices, *restored.repeat_what_was_undone(caller.project.reopened())])


@operation("owner", "back up the store")
def backup(caller: Caller, destination: str | Path) -> Backup:
    return back_up(caller.project, _place(caller, destination))


def _place(caller: Caller, location: str | Path) -> UPath:
    if caller.folder is None:
        raise NotAllowedError("A request cannot name a path of the server.")
    if not isinstance(location, str | Path) or not str(location).strip():
        raise SettingsError("Give a folder's path, or an s3:// URL.")
    if "://" in str(location) and not str(location).startswith(("s3://", "gs://")):
        raise SettingsError("Only a folder, or an s3:// or gs:// URL, can be used here.")
    return files.locate(Path(caller.folder.path), str(location))
