"""Calls any operation of the table on `caseline serve`."""

import logging
import os
import uuid
from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import TYPE_CHECKING, Any
from urllib.parse import quote

import httpx
import msgspec

from caseline.core.base import rest, words
from caseline.core.base.attachment import Attachment
from caseline.core.base.errors import CaselineError, NotAllowedError, SettingsError
from caseline.operations.remote import wire
from caseline.operations.table import Operation

if TYPE_CHECKING:
    from caseline.operations.caller import Caller

_PATIENCE = 6 * wire.HEARTBEAT
_LARGE = 8_000_000
"""The bytes from which a file's transfer is reported."""
_WITH_IMAGES = ("cases.add", "cases.edit", "reviews.apply")
progress = logging.getLogger("caseline.progress")


class Client:
    """A server and the token for it. Each call has an id, so one that is sent again after a failure counts once."""

    def __init__(self, url: str, token: str, author: str | None = None) -> None:
        if not url.lower().startswith(("http://", "https://")):
            raise SettingsError(f"`{words.without_credentials(url)}` is no URL. Start it with http:// or https://.")
        if not token.strip():
            raise NotAllowedError(
                "A project at a URL needs a key. Set CASELINE_KEY to one from `caseline keys create`."
            )
        self.url = url.rstrip("/")
        self._who = f"Caseline at {words.without_credentials(self.url)}"
        self._headers = {"Authorization": f"Bearer {token.strip()}", "Content-Type": wire.MEDIA_TYPE}
        self._headers |= {wire.AUTHOR: quote(author)} if author else {}

    def call(self, caller: "Caller", operation: Operation, arguments: dict[str, Any]) -> Any:
        if operation.needs_store:
            caller.project.store  # noqa: B018 - a checkout has none, and says so.
        arguments, checkout = {name: value for name, value in arguments.items() if value is not msgspec.UNSET}, None
        builds_all = operation.name == "builds.run" and not arguments["keys"]
        if operation.sends_checkout or operation.name in _WITH_IMAGES:
            from caseline.operations.remote import sending  # It imports every step, which a read should not wait for.

            checkout = sending.complete(caller, operation, arguments)
        try:
            line, files = wire.pack(arguments, checkout)
        except (TypeError, RecursionError, msgspec.EncodeError):
            raise SettingsError("A value is not valid text or JSON.") from None
        headers = self._headers | {wire.RELEASE: wire.release(), wire.REQUEST_ID: uuid.uuid4().hex}
        try:
            reply, received = rest.retrying(timeouts=False)(self._exchange, operation, headers, line, files)
        except rest.FAILURES as error:
            raise self._failure(error, operation) from None
        if reply.edits or checkout:
            from caseline.operations.remote import sending

            sending.take_back(caller.project, reply.edits, reply.store, checkout)
        if reply.error:
            raise wire.error_of(reply.error)
        try:
            result = wire.unpack(reply.value, received, operation.result, keep_spelling=True)
        except msgspec.DecodeError:
            raise CaselineError(f"{self._who} answers in another form. Run the same release on both sides.") from None
        if checkout:
            sending.finish_build(caller, checkout, result.report, of_all=builds_all)
        if operation.name == "erasing.erase":
            from caseline.operations.remote import erased_outputs

            return erased_outputs.clear(caller.project, reply.store, result)
        return result

    def _exchange(
        self, operation: Operation, headers: dict[str, str], line: wire.Line, files: list[Attachment]
    ) -> tuple[wire.Line, list[Attachment]]:
        def body() -> Iterator[bytes]:
            yield start
            for file in files:
                yield from _reported(file.chunks(), f"sending {file.name}", file.size)

        start, address = line.encoded(), f"{self.url}/operations/{operation.name}"
        headers = headers | {"Content-Length": str(len(start) + sum(file.size for file in files))}
        # Without TLS there is nothing to verify, and loading the certificates is slow.
        verify = rest.certificates() if self.url.lower().startswith("https") else False
        with (
            httpx.Client(timeout=httpx.Timeout(_patience(), connect=min(10, _patience())), verify=verify) as http,
            http.stream("POST", address, content=body(), headers=headers) as response,
        ):
            if not response.is_success:
                response.read()
                response.raise_for_status()
            if response.headers.get("Content-Type") != wire.MEDIA_TYPE:
                raise CaselineError(f"{self._who} did not answer as Caseline does. Check the address.")
            stream = _Stream(response.iter_bytes())
            while not ((reply := msgspec.json.decode(stream.line(), type=wire.Line)).value or reply.error):
                if reply.progress:
                    progress.info(reply.progress)
            contents = (_reported(stream.take(one.size), f"receiving {one.name}", one.size) for one in reply.files)
            return reply, [
                Attachment(one.name, b"".join(data)) for one, data in zip(reply.files, contents, strict=True)
            ]

    def _failure(self, error: Exception, operation: Operation) -> CaselineError:
        status, remedy = 0, "Check the address, and that the server runs."
        if isinstance(error, httpx.HTTPStatusError):
            status, remedy = error.response.status_code, rest.remedy(error.response.status_code, "CASELINE_KEY")
            with suppress(ValueError, KeyError, TypeError):
                detail = str(error.response.json()["detail"])
                if wire.RELEASE in error.response.headers:
                    return (NotAllowedError if status in (401, 403) else SettingsError)(detail)
                if status in (401, 404):
                    remedy = f"If it is a server of an earlier release, upgrade it to {wire.release()}."
        elif isinstance(error, httpx.ReadTimeout | httpx.WriteTimeout):
            remedy = f"It was silent for {_patience():g} s. Try again, or raise CASELINE_TIMEOUT."
        was_refused = 0 < status < 500 or isinstance(error, httpx.ConnectError | httpx.ConnectTimeout)
        if operation.writes and not was_refused:
            remedy += " The request may have been carried out."
        return CaselineError(f"{self._who} failed: {rest.cause(error)}. {remedy}")


class _Stream:
    """Reads lines, and runs of bytes, from the chunks of a reply."""

    def __init__(self, chunks: Iterator[bytes]) -> None:
        self._chunks, self._rest = chunks, b""

    def line(self) -> bytes:
        parts = [self._next()]
        while b"\n" not in parts[-1]:
            parts.append(self._next())
        parts[-1], _, self._rest = parts[-1].partition(b"\n")
        return b"".join(parts)

    def take(self, size: int) -> Iterator[bytes]:
        while size:
            chunk = self._next()
            chunk, self._rest = chunk[:size], chunk[size:]
            size -= len(chunk)
            yield chunk

    def _next(self) -> bytes:
        chunk, self._rest = self._rest or next(self._chunks, b""), b""
        if not chunk:
            raise httpx.RemoteProtocolError("The reply ended early.")
        return chunk


def _reported(chunks: Iterable[bytes], what: str, size: int) -> Iterator[bytes]:
    """Pass a large file's chunks on, and report each quarter."""
    done = quarters = 0
    for chunk in chunks:
        if size >= _LARGE and 4 * done >= quarters * size:
            progress.info(f"{what} ({words.size(done)} of {words.size(size)})")
            quarters += 1
        done += len(chunk)
        yield chunk


def _patience() -> float:
    given = os.environ.get("CASELINE_TIMEOUT", "") or str(_PATIENCE)
    with suppress(ValueError):
        if 0 < float(given) < 10**6:
            return float(given)
    raise SettingsError("CASELINE_TIMEOUT is a number of seconds, such as 60.")
