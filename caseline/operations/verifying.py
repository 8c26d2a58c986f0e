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
def verify(caller: Caller, key: str | None = None, export: str | None = None, *, accept: bool = False) -> Verification:
    """Check every byte of the store, or of one dataset. Without `accept`, it changes nothing."""
    if accept:
        caller.actor.require("owner", "accept a damaged store")
    place = None if export is None else _place(caller, export)
    result = verification.verify(caller.project, key, place, accept=accept)
    if not accept:
        return result
    if not result.datasets and not result.ok:  # The store cannot be opened.
        return result
    return replace(result, notices=[*result.notices, *restored.repeat_what_was_undone(caller.project.reopened())])


@operation("owner", "back up the store", needs_store=True)
def backup(caller: Caller, destination: str) -> Backup:
    """Copy the store and the settings files, and verify the copy."""
    return back_up(caller.project, _place(caller, destination))


def _place(caller: Caller, location: str) -> UPath:
    if caller.folder is None:
        raise NotAllowedError("This needs the store itself, as a request cannot name a path. Run it on the server.")
    if not location.strip():
        raise SettingsError("Give a folder's path, or an s3:// URL.")
    if "://" in location and not location.startswith(("s3://", "gs://")):
        raise SettingsError("Only a folder, or an s3:// or gs:// URL, can be used here.")
    return files.locate(Path(caller.folder.path), location)
