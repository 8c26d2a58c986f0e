"""Reads a request, has its operation carried out, and sends the reply."""

import asyncio
import tempfile
import time
from collections.abc import AsyncIterator, Callable
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import msgspec
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response, StreamingResponse

from caseline.core.base import words
from caseline.core.base.attachment import Attachment
from caseline.core.base.errors import NotAllowedError, SettingsError
from caseline.interfaces.service.route import Route
from caseline.interfaces.service.work import Job, Jobs
from caseline.interfaces.web import transport
from caseline.operations import table
from caseline.operations.caller import Caller
from caseline.operations.remote import serving, wire
from caseline.operations.remote.receiving import Sent

_GLANCE = 0.2
"""The seconds between two looks at a job's progress."""


async def documented(route: Route, request: Request) -> Response:
    """One of the documented routes."""
    request.state.route = route.path
    caller: Caller = request.state.caller
    limits, cleanup = caller.project.settings.limits, ExitStack()
    with cleanup:
        if route.file:
            values = route.parse(request.query_params, b"")
            body = _Body(_limited(request, limits.file_size, "file_size"))
            values[route.file] = await body.file(values[route.file], None, time.time(), cleanup)
        else:
            content = await _limited(request, limits.request_size, "request_size").body()
            values = route.parse(request.query_params, content)
        work = partial(route.answer, caller, values | request.path_params)
        job = _start(request, work, cleanup, is_once=route.method != "GET", size=lambda reply: len(reply.body))
    reply: Response = await asyncio.wrap_future(job.result)
    return reply


async def any_operation(request: Request) -> Response:
    """Any operation of the table, for Caseline's own client."""
    caller: Caller = request.state.caller
    operation = _permitted(request, caller)
    limits, body, cleanup = caller.project.settings.limits, _Body(request), ExitStack()
    with cleanup:
        try:
            line = msgspec.json.decode(await body.line(limits.request_size), type=wire.Line)
            if line.files and not operation.takes_files:
                raise SettingsError("A value is not valid text or JSON.")
            for file in line.files:
                if not 0 <= file.size <= limits.file_size:
                    raise transport.too_large(limits.file_size, "file_size")
            files = [await body.file(file.name, file.size, file.modified, cleanup) for file in line.files]
            given = msgspec.structs.asdict(wire.unpack(line.value, files, operation.arguments))
            sent = wire.unpack(line.checkout, files, Sent) if line.checkout and operation.sends_checkout else None
        except (msgspec.DecodeError, UnicodeError, RecursionError) as error:
            raise SettingsError(f"A value is wrong: {words.shorten(ascii(str(error))[1:-1], 200)}.") from None
        arguments = {name: value for name, value in given.items() if value is not msgspec.UNSET}
        work = partial(serving.carry_out, operation, caller, arguments, sent)
        job = _start(request, work, cleanup, is_once=operation.writes, size=_size_of)
    return StreamingResponse(_reply(request, job), media_type=wire.MEDIA_TYPE, headers={"X-Accel-Buffering": "no"})


def _permitted(request: Request, caller: Caller) -> table.Operation:
    """The operation that a request names. All that can be refused without the body is refused here."""
    theirs = request.headers.get(wire.RELEASE, wire.release())
    if theirs != wire.release():
        raise SettingsError(
            f"The server runs Caseline {wire.release()}, and this is {words.shorten(theirs, 40)}. "
            "Run the same release on both sides."
        )
    operation = table.find(request.path_params["name"])
    if operation is None:
        raise SettingsError("The server does not know this operation. Run the same release on both sides.")
    request.state.route = operation.name
    if operation.needs_store:
        raise NotAllowedError("This needs the store itself. Run it where the server runs.")
    operation.permit(caller.actor)
    author = unquote(request.headers.get(wire.AUTHOR, "")) or caller.actor.name
    if author != caller.actor.name and operation.writes and operation.name.startswith(("queue.", "reviews.")):
        raise NotAllowedError(
            f"On a server, votes are those of the token's holder, `{caller.actor.name}`. Use that person's own token."
        )
    return operation


def _size_of(reply: tuple[wire.Line, list[Attachment]]) -> int:
    line, files = reply
    return len(line.value) + sum(file.size for file in files)


def _start(
    request: Request, work: Callable[[], Any], cleanup: ExitStack, *, is_once: bool, size: Callable[[Any], int]
) -> Job:
    """Start a job, which takes the request's files over, or find the one that this request started before."""
    jobs: Jobs = request.app.state.jobs
    given = request.headers.get(wire.REQUEST_ID)
    name = (request.state.caller.actor.token, request.method, request.url.path, given) if given and is_once else None
    files = cleanup.pop_all()

    def with_files() -> tuple[Any, int]:
        with files:
            result = work()
        return result, size(result)

    is_new = False
    try:
        job, is_new = jobs.start(name, with_files)
    finally:
        if not is_new:
            files.close()
    return job


async def _reply(request: Request, job: Job) -> AsyncIterator[bytes]:
    done, told, spoke = asyncio.wrap_future(job.result), 0, time.monotonic()
    while True:
        finished, _ = await asyncio.wait([done], timeout=_GLANCE)
        news = [wire.Line(progress=text) for text in job.progress[told:]]
        told += len(news)
        if news or time.monotonic() - spoke > wire.HEARTBEAT:
            yield b"".join(line.encoded() for line in news or [wire.Line()])
            spoke = time.monotonic()
        if finished:
            break
    if error := done.exception():
        request.state.error = type(error).__name__
        yield wire.Line(error=wire.Failure("CaselineError", f"Unexpected error, {type(error).__name__}.")).encoded()
        return
    line, files = done.result()
    if line.error:
        request.state.error = line.error.kind
    yield line.encoded()
    for file in files:
        for chunk in file.chunks():
            yield chunk


def _limited(request: Request, most: int, name: str) -> Request:
    return Request(request.scope, transport.limited(request.scope, request.receive, most, name))


class _Body:
    """Reads a line, and then files, from a request. A file goes straight to the disk."""

    def __init__(self, request: Request) -> None:
        self._chunks, self._rest = request.stream(), b""

    async def line(self, most: int) -> bytes:
        content = bytearray()
        while chunk := await self._next():
            start, found, self._rest = chunk.partition(b"\n")
            content += start
            if len(content) > most:
                raise transport.too_large(most, "request_size")
            if found:
                break
        return bytes(content)

    async def file(self, name: str, size: int | None, modified: float, cleanup: ExitStack) -> Attachment:
        """The next so many bytes, or with None all that are left."""
        with tempfile.NamedTemporaryFile(prefix="caseline-", delete=False) as spool:
            cleanup.callback(Path(spool.name).unlink, missing_ok=True)
            while spool.tell() != size and (chunk := await self._next()):
                wanted = len(chunk) if size is None else size - spool.tell()
                spool.write(chunk[:wanted])
                self._rest = chunk[wanted:]
            if size not in (None, spool.tell()):
                raise HTTPException(422, "The request ended in the middle of a file.")
        return Attachment(name, Path(spool.name), modified=modified)

    async def _next(self) -> bytes:
        chunk, self._rest = self._rest or await anext(self._chunks, b""), b""
        return chunk
