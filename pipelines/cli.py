"""The `caseline` command."""

import atexit
import gc
import io
import sys
from collections.abc import Sequence
from functools import cache
from typing import Any

import typer

from caseline.core.base import allocator
from caseline.interfaces.cli import (
    app,
    checking,
    coverage,
    editing,
    erasing,
    evals,
    failures,
    files,
    history,
    integrity,
    keys,
    labels,
    library,
    locking,
    pushing,
    queue,
    reading,
    review,
)
from pipelines import commands, import_command, trace_commands

COMMANDS: dict[str, app.Command | typer.Typer] = {
    "demo": commands.demo,
    "init": files.init,
    "preview": files.preview,
    "import": import_command.import_,
    "run": commands.run,
    "ui": commands.ui,
    "worker": commands.worker,
    "list": library.list_,
    "show": library.show,
    "rename": library.rename,
    "delete": library.delete,
    "sql": library.sql,
    "cases": reading.cases,
    "case": editing.COMMANDS,
    "trace": trace_commands.COMMANDS,
    "queue": queue.COMMANDS,
    "review": review.review,
    "suspects": labels.suspects,
    "label": labels.COMMANDS,
    "versions": history.versions,
    "diff": history.diff,
    "tag": history.tag,
    "lock": locking.lock,
    "restore": history.restore,
    "erase": erasing.erase,
    "split": reading.split,
    "check": checking.check,
    "coverage": coverage.coverage,
    "failures": failures.failures,
    "export": reading.export,
    "push": pushing.push,
    "eval": evals.COMMANDS,
    "serve": commands.serve,
    "keys": keys.KEYS,
    "upkeep": history.upkeep,
    "verify": integrity.verify,
    "backup": integrity.backup,
    "schema": files.schema,
}


def main(arguments: Sequence[str] | None = None) -> None:
    # Importing Dagster makes millions of objects that live to the end. Walking them again and again takes seconds.
    gc.set_threshold(200_000)
    atexit.register(gc.freeze)
    allocator.be_frugal()
    _print_any_text()
    app.run(_root(), arguments)


@cache
def _root() -> Any:
    return app.build(COMMANDS)


def _print_any_text() -> None:
    """Windows gives redirected output a code page that lacks most characters, so it is written as UTF-8."""
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding=stream.encoding if stream.isatty() else "utf-8", errors="backslashreplace")
