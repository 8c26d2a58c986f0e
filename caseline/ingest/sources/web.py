"""A file behind an http(s) URL.

The last download is kept in the scratch folder, unless the store has had an erasure: the file may hold what was erased.
fsspec's HTTP file system is not used: it reports a server that is down as a missing file.
"""

import os
import re
from contextlib import suppress
from email.message import Message
from functools import partial

import httpx
import msgspec
from upath import UPath

from caseline.core.base import hashing, rest
from caseline.core.base.errors import UnreadableFileError
from caseline.core.base.words import without_credentials
from caseline.core.settings.reading import Limits
from caseline.datasets.context import Checkout, ProjectContext
from caseline.ingest.readers import FORMATS, check_size
from caseline.ingest.sources.source_file import MissingSourceError, SourceFile, UnsettledError
from caseline.store import files, journal

PORTS = {"http": 80, "https": 443}
_KEEP_REPLACED, _KEEP_UNUSED = 600, 86_400
"""Seconds for which a copy stays after a newer one came, and after its URL was last asked."""
_SUFFIX = re.compile(rf"(?i)({'|'.join(map(re.escape, FORMATS))})(\.gz)?$")
_MEDIA_TYPES = {
    "text/csv": ".csv",
    "application/csv": ".csv",
    "text/tab-separated-values": ".tsv",
    "application/json": ".json",
    "application/jsonl": ".jsonl",
    "application/jsonlines": ".jsonl",
    "application/x-jsonlines": ".jsonl",
    "application/x-ndjson": ".jsonl",
    "application/yaml": ".yaml",
    "application/x-yaml": ".yaml",
    "text/yaml": ".yaml",
    "application/vnd.ms-excel": ".xls",
    "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet": ".xlsx",
    "application/vnd.apache.parquet": ".parquet",
}


class _Download(msgspec.Struct, frozen=True):
    sha256: str = ""
    validator: str | None = None
    """The headers that change when the content does."""
    etag: str | None = None
    suffix: str | None = None
    """What `missing_suffix` gave."""


def fetch(project: ProjectContext, url: str) -> SourceFile:
    """The file at a URL, which is downloaded unless its headers show that the kept copy is still right."""
    name = without_credentials(url)
    # The whole URL is the key, since a query may choose the file.
    folder = downloads(project) / hashing.of_values(url)
    download, data = _ask(project, url, name, _recall(folder))
    if download.suffix:
        name += f"#{download.suffix}"
    if data is None:
        return SourceFile(name, download.sha256, partial(_read, project, url, folder / download.sha256))
    if (project.root / "datasets").is_dir() and not isinstance(project, Checkout):  # A preview may have no store.
        _remember(folder, download, None if journal.has_erased_cases(project.store) else data)
    return SourceFile(name, download.sha256, lambda: data)


def is_allowed(project: ProjectContext, url: httpx.URL) -> bool:
    """Whether `pages.fetch_from` names a URL's host, so that a token may have the server fetch it."""
    port = url.port or PORTS.get(url.scheme)
    names = {f"{url.host}:{port}", *([url.host] if port in PORTS.values() else [])}
    return not names.isdisjoint(host.lower() for host in project.settings.pages.fetch_from)


def downloads(project: ProjectContext) -> UPath:
    return UPath(project.scratch / "downloads")


def _read(project: ProjectContext, url: str, copy: UPath) -> bytes:
    """The kept copy, or else the file from its server. Either is the one that the copy's name is the hash of."""
    with suppress(FileNotFoundError):
        return copy.read_bytes()
    name = without_credentials(url)
    download, data = _ask(project, url, name, _Download())
    if data is None or download.sha256 != copy.name:
        files.remove(copy.parent)
        raise UnsettledError(f"{name} changed while it was being read. Run again.")
    return data


def _ask(project: ProjectContext, url: str, name: str, last: _Download) -> tuple[_Download, bytes | None]:
    """Ask with GET, which is all that a signed URL allows, and hang up if the headers show no change."""

    def stay_on_allowed_hosts(request: httpx.Request) -> None:
        """A token may have put a source on an allowed host, which must not lead the server to any other."""
        if is_allowed(project, httpx.URL(url)) and not is_allowed(project, request.url):
            raise UnreadableFileError(f"{name} redirects to `{request.url.host}`. Add that to `pages.fetch_from` too.")

    limits, hooks = project.settings.limits, {"request": [stay_on_allowed_hosts]}
    headers = {"Accept-Encoding": "identity"} | ({"If-None-Match": last.etag} if last.etag else {})
    try:
        with (
            httpx.Client(
                timeout=rest.TIMEOUT, follow_redirects=True, verify=rest.certificates(), event_hooks=hooks
            ) as client,
            client.stream("GET", url, headers=headers) as response,
        ):
            if response.status_code == 404:
                raise MissingSourceError(f"{name}: there is no such file (404). Check the URL.")
            if last.etag and response.status_code == 304:
                return last, None
            validator = _validator(response.raise_for_status().headers)
            if validator and validator == last.validator:
                return last, None
            data = read_body(response, name, limits)
    except rest.FAILURES as error:
        raise UnreadableFileError(
            f"{name} cannot be read: {rest.cause(error)}. Check the URL and its credentials, or try again later."
        ) from None
    etag, suffix = response.headers.get("ETag", ""), missing_suffix(name, response)
    return _Download(hashing.of_bytes(data), validator, etag if etag and etag.isascii() else None, suffix), data


def missing_suffix(name: str, response: httpx.Response) -> str:
    """For a name that does not give the format, the suffix that the reply does. Otherwise, empty text."""
    disposition = Message()
    disposition["Content-Disposition"] = response.headers.get("Content-Disposition", "")
    media_type = response.headers.get("Content-Type", "").partition(";")[0].strip().lower()
    if _SUFFIX.search(name):
        return ""
    named = _SUFFIX.search(disposition.get_filename("")) or _SUFFIX.search(response.url.path)
    return named[0] if named else _MEDIA_TYPES.get(media_type, "")


def _validator(headers: httpx.Headers) -> str | None:
    if "ETag" in headers:
        return headers["ETag"] or None
    modified = headers.get("Last-Modified")
    # A file that was saved in this very second may be saved again under the same date.
    return f"{modified} {headers.get('Content-Length')}" if modified and modified != headers.get("Date") else None


def read_body(response: httpx.Response, name: str, limits: Limits) -> bytes:
    length = response.headers.get("Content-Length", "")
    if length.isdecimal():
        check_size(int(length), name, limits)
    data = bytearray()
    for chunk in response.iter_bytes():
        data += chunk
        if len(data) > limits.file_size:  # The size so far would differ from one try to the next.
            raise UnreadableFileError(
                f"{name}: the file is over the limit of {limits.file_size:,} bytes. "
                "Split it, or raise `limits.file_size` in caseline.yaml."
            )
    return bytes(data)


def _recall(folder: UPath) -> _Download:
    try:
        last = msgspec.json.decode((folder / "last").read_bytes(), type=_Download)
        for path in files.below(folder):
            if path.name in ("last", last.sha256):
                os.utime(path.path)  # It spares them from sweeps.
    except (OSError, msgspec.DecodeError):
        return _Download()
    return _Download() if last.suffix is None else last


def _remember(folder: UPath, download: _Download, data: bytes | None) -> None:
    if data is not None:
        files.write(folder / download.sha256, data, download.sha256)
    files.write(folder / "last", msgspec.json.encode(download))
    with suppress(FileNotFoundError):  # Another process may be sweeping too.
        files.sweep(folder, keep=(), older_than=_KEEP_REPLACED)
        files.sweep(folder.parent, keep=(), older_than=_KEEP_UNUSED)
