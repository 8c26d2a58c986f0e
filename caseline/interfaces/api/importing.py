"""Importing a file and building datasets from Python."""

import os
import warnings
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from caseline import operations
from caseline.core.base import words
from caseline.core.base.errors import CaselineWarning, ConflictError, SettingsError
from caseline.core.base.report import Report
from caseline.core.settings.options import PERMISSIONS, Options, Pull
from caseline.operations.caller import Caller


def import_file(caller: Caller, path: str | Path, key: str, options: Mapping[str, Any]) -> None:
    """Import with options that are named as the command's flags. It warns and raises where the command does."""
    if not isinstance(path, str | os.PathLike):
        raise SettingsError(f"A file is named by its path or URL. This is of type `{type(path).__name__}`.")
    request = operations.importing.ImportRequest.of(key, options)
    report = operations.importing.import_file(caller, operations.staging.FileRef(location=str(path)), request).report
    if report.errors:
        report.errors.append("The file itself is imported. Once the error is mended, `build` does the rest.")
    _pass_on(report)


def build(caller: Caller, keys: Sequence[str], permissions: Mapping[str, bool]) -> list[str]:
    """Run what is out of date, with permissions that are named as the command's flags. Returns what was built."""
    if unknown := sorted(permissions.keys() - set(PERMISSIONS)):
        raise SettingsError(f"A build has no option {words.quoted(unknown)}.")
    allowed: dict[str, Any] = dict(permissions)
    built = operations.builds.run(caller, keys, Options(pull=Pull(), **allowed))
    _pass_on(built.report)
    return built.materialized


def _pass_on(report: Report) -> None:
    for line in report.warnings:
        warnings.warn(line, CaselineWarning, stacklevel=4)
    if report.errors:
        raise ConflictError("\n".join(report.errors))
