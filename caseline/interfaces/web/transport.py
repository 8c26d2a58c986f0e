"""What the pages and the API share: the status of each error, and the limit on a request's body."""

from collections.abc import Iterator
from contextlib import suppress

import anyio.from_thread
import msgspec
from starlette.datastructures import Headers
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response
from starlette.types import Message, Receive, Scope

from caseline.core.base.errors import (
    CaselineError,
    ConflictError,
    NotAllowedError,
    NotFoundError,
    OpenQuestionError,
    SettingsError,
    StorageError,
    TooLargeError,
    UnreadableFileError,
)
from caseline.core.base.questions import Question
from caseline.operations.exports import Exported

_STATUS = {
    TooLargeError: 413,
    NotAllowedError: 403,
    NotFoundError: 404,
    ConflictError: 409,
    SettingsError: 422,
    StorageError: 503,
}


class Problem(msgspec.Struct, omit_defaults=True):
    """Why a request was refused."""

    detail: str
    question: Question | None = None
    """What only a person can settle. Send the request again with the reply."""


def status_of(error: CaselineError) -> int:
    """What is left is the failure of a source, such as a trace store."""
    return next((code for kind, code in _STATUS.items() if isinstance(error, kind)), 502)


def refusal(error: CaselineError) -> Response:
    """An error as the API answers it. A file that cannot be read is the request's fault there."""
    status = 422 if isinstance(error, UnreadableFileError) and status_of(error) == 502 else status_of(error)
    problem = Problem(str(error), error.question if isinstance(error, OpenQuestionError) else None)
    return Response(msgspec.json.encode(problem), status, media_type="application/json")


def download(exported: Exported) -> Response:
    """An export's one file. Its name has only letters, digits, dots, - and _."""
    [file] = exported.files
    summary = " ".join([exported.summary, *exported.warnings]).replace("…", "...")
    headers = {
        "Content-Disposition": f'attachment; filename="{file.name}"',
        "Caseline-Version": str(exported.version),
        "Caseline-Summary": summary.encode("unicode_escape").decode(),  # A warning may name a case.
    }
    return Response(file.data, headers=headers, media_type=exported.media_type)


def too_large(most: int, name: str) -> HTTPException:
    return HTTPException(
        413, f"The request is over the limit of {most:,} bytes. Send less, or raise `limits.{name}` in caseline.yaml."
    )


def chunks(request: Request) -> Iterator[bytes]:
    """A request's body as it arrives, for an operation in a worker thread. It ends early if the client leaves."""
    stream = request.stream()
    with suppress(StopAsyncIteration, ClientDisconnect):
        while True:
            yield anyio.from_thread.run(stream.__anext__)


def limited(scope: Scope, receive: Receive, most: int, name: str) -> Receive:
    """Refuses a body past the limit, by its stated length if it has one. Starlette's own refusal names no limit."""
    refusal = too_large(most, name)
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
