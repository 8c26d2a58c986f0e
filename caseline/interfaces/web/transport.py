"""What the pages and the API share: the status of each error, and the limit on a request's body."""

from collections.abc import Iterator
from contextlib import suppress

import anyio.from_thread
from starlette.datastructures import Headers
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request
from starlette.types import Message, Receive, Scope

from caseline.core.base.errors import (
    CaselineError,
    ConflictError,
    NotAllowedError,
    NotFoundError,
    SettingsError,
    StorageError,
    TooLargeError,
)

_STATUS = {
    TooLargeError: 413,
    NotAllowedError: 403,
    NotFoundError: 404,
    ConflictError: 409,
    SettingsError: 422,
    StorageError: 503,
}


def status_of(error: CaselineError) -> int:
    """What is left is the failure of a source, such as a trace store."""
    return next((code for kind, code in _STATUS.items() if isinstance(error, kind)), 502)


def chunks(request: Request) -> Iterator[bytes]:
    """A request's body as it arrives, for an operation in a worker thread. It ends early if the client leaves."""
    stream = request.stream()
    with suppress(StopAsyncIteration, ClientDisconnect):
        while True:
            yield anyio.from_thread.run(stream.__anext__)


def limited(scope: Scope, receive: Receive, most: int, name: str) -> Receive:
    """Refuses a body past the limit, by its stated length if it has one. Starlette's own refusal names no limit."""
    refusal = HTTPException(
        413, f"The request is over the limit of {most:,} bytes. Send less, or raise `limits.{name}` in caseline.yaml."
    )
    stated, received = Headers(scope=scope).get("content-length", ""), 0

    async def receive_within_limit() -> Message:
        nonlocal received
        if stated.isdecimal() and int(stated) > most:
            raise refusal
        message = await receive()
        received += len(message.get("body", b""))
        if received > most:
            raise refusal
        return message

    return receive_within_limit
