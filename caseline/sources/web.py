"""A file behind an http(s) URL.

The last download is kept in the scratch folder, so an offer's token and bytes always agree. fsspec's HTTP file
system is not used: it reports a server that is down as a missing file.
"""

import os
import time
from contextlib import suppress

import httpx
import msgspec
from upath import UPath

from caseline.base import hashing, rest
from caseline.base.errors import UnreadableFileError
from caseline.base.words import without_credentials
from caseline.dataset.context import ProjectContext
from caseline.readers import check_size
from caseline.settings.reading import Limits
from caseline.sources.source_file import MissingSourceError, SourceFile
from caseline.store import files

PAUSE = 60.0
"""Seconds for which the sensor trusts a look that was costly or failed."""
_DAY = 86_400


class _Look(msgspec.Struct, frozen=True):
    at: float = 0
    costly: bool = True
    """Whether another look would probably be another download."""
    sha256: str = ""
    validator: str | None = None
    etag: str | None = None
    error: str | None = None
    missing: bool = False


def fetch(project: ProjectContext, url: str, *, settled: bool = False) -> SourceFile:
    """The file at a URL. With `settled`, a recent look stands in for one that would be costly."""
    name = without_credentials(url)
    # The whole URL is the key, since a query may choose the file.
    folder = UPath(project.scratch / "downloads" / hashing.of_values(url))
    look, data = _recall(folder), None
    if not (settled and look.costly and 0 <= time.time() - look.at < PAUSE):
        try:
            look, data = _look(url, name, look, project.settings.limits)
        except UnreadableFileError as error:
            missing = isinstance(error, MissingSourceError)
            look = msgspec.structs.replace(look, at=time.time(), costly=True, error=str(error), missing=missing)
        if (project.root / "datasets").is_dir():  # A preview may run outside any project.
            _remember(folder, look, data)
    if look.error:
        raise (MissingSourceError if look.missing else UnreadableFileError)(look.error)
    return SourceFile(name, look.sha256, lambda: (folder / look.sha256).read_bytes() if data is None else data)


def _look(url: str, name: str, last: _Look, limits: Limits) -> tuple[_Look, bytes | None]:
    """Ask with GET, which is all that a signed URL allows, and hang up if the headers show no change."""
    headers = {"Accept-Encoding": "identity"} | ({"If-None-Match": last.etag} if last.etag else {})
    try:
        with (
            httpx.Client(timeout=rest.TIMEOUT, follow_redirects=True, verify=rest.certificates()) as client,
            client.stream("GET", url, headers=headers) as response,
        ):
            if response.status_code == 404:
                raise MissingSourceError(f"{name}: there is no such file (404). Check the URL.")
            validator = last.validator
            if not (last.etag and response.status_code == 304):
                validator = _validator(response.raise_for_status().headers)
            if validator and validator == last.validator:
                return _Look(time.time(), False, last.sha256, validator, last.etag), None
            data = _download(response, name, limits)
    except rest.FAILURES as error:
        raise UnreadableFileError(
            f"{name} cannot be read: {rest.cause(error)}. Check the URL and its credentials, or try again later."
        ) from None
    sha256, etag = hashing.of_bytes(data), response.headers.get("ETag", "")
    # A validator that changes while the content does not is as good as none.
    costly = not validator or sha256 == last.sha256
    return _Look(time.time(), costly, sha256, validator, etag if etag and etag.isascii() else None), data


def _validator(headers: httpx.Headers) -> str | None:
    if "ETag" in headers:
        return headers["ETag"] or None
    modified = headers.get("Last-Modified")
    # A file that was saved in this very second may be saved again under the same date.
    return f"{modified} {headers.get('Content-Length')}" if modified and modified != headers.get("Date") else None


def _download(response: httpx.Response, name: str, limits: Limits) -> bytes:
    if (length := response.headers.get("Content-Length", "")).isdecimal():
        check_size(int(length), name, limits)
    chunks, size = [], 0
    for chunk in response.iter_bytes():
        size += len(chunk)
        if size > limits.file_size:  # The size so far would differ from one try to the next.
            raise UnreadableFileError(
                f"{name}: the file is over the limit of {limits.file_size:,} bytes. "
                "Split it, or raise `limits.file_size` in caseline.yaml."
            )
        chunks.append(chunk)
    return b"".join(chunks)


def _recall(folder: UPath) -> _Look:
    try:
        look = msgspec.json.decode((folder / "look").read_bytes(), type=_Look)
        os.utime((folder / look.sha256).path)  # Fails if the copy is gone, and spares it from sweeps.
    except (OSError, msgspec.DecodeError):
        return _Look()
    return look


def _remember(folder: UPath, look: _Look, data: bytes | None) -> None:
    if data is not None:
        files.write(folder / look.sha256, data, look.sha256)
        with suppress(FileNotFoundError):  # Another process may be sweeping too.
            files.sweep(folder, keep=(), older_than=10 * PAUSE + 60)
            files.sweep(folder.parent, keep=(), older_than=_DAY)
    files.write(folder / "look", msgspec.json.encode(look))
