"""Carries out on a server the operation that a client has sent."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

from caseline.core.base.attachment import Attachment
from caseline.core.base.errors import CaselineError, SettingsError
from caseline.core.base.failures import storage_errors
from caseline.operations.caller import Caller
from caseline.operations.remote import receiving, settings_text, wire
from caseline.operations.remote.receiving import Sent
from caseline.operations.table import Operation


def carry_out(
    operation: Operation, caller: Caller, arguments: dict[str, Any], sent: Sent | None
) -> tuple[wire.Line, list[Attachment]]:
    """The reply, which has the result or the error, and what was done to the datasets' files either way."""
    edits: dict[str, wire.Edit] = {}
    told: list[str] = []
    try:
        with (
            storage_errors(),
            _prepared(operation, caller, arguments, sent, told) as texts,
            _noting(caller, texts, edits),
        ):
            result = operation.function(caller.reopened(), **arguments)
        if told:  # Each operation that takes a checkout has a report.
            result.report.warnings += told
        line, files = wire.pack(result)
    except CaselineError as error:
        line, files = wire.Line(error=wire.failure_of(error)), []
    line.edits = edits
    with suppress(CaselineError):
        line.store = caller.reopened().project.store.id if edits or operation.name == "erasing.erase" else ""
    return line, files


@contextmanager
def _prepared(
    operation: Operation, caller: Caller, arguments: dict[str, Any], sent: Sent | None, told: list[str]
) -> Iterator[dict[str, str | None]]:
    """Take a checkout in, if one came. Gives the files that may change, as the client is taken to have them."""
    if sent is None:
        keys = receiving.keys_in(arguments) if operation.edits_settings else []
        yield {key: _text(caller, key) for key in keys}
        return
    is_import = "request" in arguments
    with receiving.received(caller, sent, arguments, told, always=is_import or operation.name == "locks.pin") as taken:
        yield {dataset.key: dataset.text for dataset in taken if dataset.text is not None or is_import}


@contextmanager
def _noting(caller: Caller, texts: dict[str, str | None], edits: dict[str, wire.Edit]) -> Iterator[None]:
    try:
        yield
    finally:
        for key, before in texts.items():
            after = _text(caller, key)
            is_same = before == after or (
                before and after and settings_text.values(before, key) == settings_text.values(after, key)
            )
            if not is_same and (after is not None or not caller.project.file(key).exists()):
                edits[key] = wire.Edit(before, after)


def _text(caller: Caller, key: str) -> str | None:
    """None also for a file that is broken, which the operation reports or deletes."""
    with suppress(SettingsError):
        return settings_text.of_server(caller.project, key)
    return None
