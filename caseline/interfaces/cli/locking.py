"""The command that locks datasets to their versions."""

from typing import Annotated

import msgspec
import typer

from caseline import operations
from caseline.interfaces.cli import app, output


def lock(
    key: Annotated[str | None, typer.Argument(metavar="[KEY]", help="One dataset. Default: all.")] = None,
    check: Annotated[
        bool,
        typer.Option("--check", help="Exit with 1 if sources or settings differ from the lock. It needs no store."),
    ] = False,
    as_json: app.AsJson = False,
) -> None:
    """Record in caseline.lock the version that this checkout takes. It loads the checkout's sources first."""
    if check:
        _check(key, as_json=as_json)
        return
    caller = app.caller()
    keys = operations.locks.keys_to_lock(caller, key)
    for name in keys:
        with output.progress():
            locked, report = operations.locks.lock(caller.reopened(), name)
        output.report(report)
        if as_json:
            output.as_json({"dataset": name, **msgspec.to_builtins(locked)})
        else:
            output.result(f"Locked `{name}` at version {locked.version:,}.")
    output.notice("Commit caseline.lock with the sources." if keys else "There are no datasets to lock.")


def _check(key: str | None, *, as_json: bool) -> None:
    differences = operations.locks.check(app.alone().project, key)
    for name, lines in differences.items():
        if as_json:
            output.as_json({"dataset": name, "ok": not lines, "differences": lines})
        elif lines:
            output.error(f"`{name}` differs from its lock. {' '.join(lines)} Run `caseline lock {name}`, and commit.")
        else:
            output.result(f"`{name}` is as it was locked.")
    raise typer.Exit(any(differences.values()))
