"""A project in the Python interface."""

import os
import warnings
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from upath import UPath

from caseline import operations
from caseline.core.base.errors import CaselineWarning, SettingsError
from caseline.interfaces.api import importing
from caseline.interfaces.api.datasets import Dataset
from caseline.operations.caller import Caller

if TYPE_CHECKING:  # These import every step, which a program that only reads should not wait for.
    from caseline.operations.verifying import Verification


def open(path: str | Path | None = None, *, author: str | None = None, key: str | None = None) -> "Project":
    """Open a project: by default `CASELINE_PROJECT`, else the current folder. Changes record the `author`.

    With `CASELINE_URL`, or a URL as `path`, everything acts on that server with the token `key`, by default
    `CASELINE_KEY`, whose name is then the author. The folder is the checkout, which need not be a project.
    """
    if not isinstance(path, str | os.PathLike | None):
        raise SettingsError(f"A project is named by its folder. This is of type `{type(path).__name__}`.")
    return Project(Caller.connect(path, author, token=key))


class Project:
    """A folder of dataset files, and its store. Get one from `caseline.open`."""

    def __init__(self, caller: Caller) -> None:
        if not caller.server:
            caller.project.require()
        self._caller = caller

    def datasets(self) -> list[str]:
        """The keys of the datasets."""
        return operations.datasets.keys(self._afresh)

    def dataset(self, key: str) -> Dataset:
        """One dataset, with its settings as they are now."""
        caller = self._afresh
        operations.cases.require_dataset(caller, key)
        return Dataset(caller, key)

    def import_file(self, path: str | Path, key: str, **options: Any) -> Dataset:
        """Add a file, a glob or a URL to a dataset's sources, and build the dataset, as `caseline import` does.

        The options are the command's flags, as in `input=["question"], output="answer", holdout=20, yes=True`.
        """
        importing.import_file(replace(self._afresh, folder=UPath(Path.cwd())), path, key, options)
        return self.dataset(key)

    def build(self, *keys: str, **permissions: bool) -> list[str]:
        """Bring these datasets, or all, up to date, as `caseline run` does. Returns the assets that were built.

        The permissions are the command's flags, as in `allow_removal=True`.
        """
        return importing.build(self._afresh, keys, permissions)

    def delete(self, key: str, *, force: bool = False) -> None:
        """Delete a dataset for good, with its versions, evidence and exports. One that is in use needs `force`."""
        for line in operations.datasets.delete(self._afresh, key, force=force).beyond_reach:
            warnings.warn(line, CaselineWarning, stacklevel=2)

    def verify(self, key: str | None = None, *, export: str | Path | None = None) -> "Verification":
        """Check every byte of the store, or of one dataset, and prove the exports at `export`. It changes nothing."""
        return operations.verifying.verify(self._afresh, key, None if export is None else str(export))

    def backup(self, destination: str | Path) -> dict[str, int]:
        """Copy the store to a new folder or an `s3://` URL. Returns the newest version of each dataset in the copy."""
        return operations.verifying.backup(self._afresh, str(destination)).versions

    @property
    def _afresh(self) -> Caller:
        return self._caller.reopened()
