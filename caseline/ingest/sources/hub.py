"""Files of a dataset on the Hugging Face Hub, all of one commit: `hf://datasets/OWNER/NAME@REVISION/PATH`."""

import os
import re
from functools import partial
from urllib.parse import quote, unquote

import httpx
import msgspec
from fsspec.utils import glob_translate

from caseline.core.base import rest
from caseline.core.base.errors import UnreadableFileError
from caseline.datasets.context import ProjectContext
from caseline.ingest.sources import web
from caseline.ingest.sources.source_file import MissingSourceError, SourceFile

_LOCATION = re.compile(
    r"hf://datasets/(?P<repository>\w[\w.-]*/\w[\w.-]*)(?:@(?P<revision>refs/(?:convert|pr)/\w+|[^/]+))?/(?P<path>.+)"
)
_FORM = "hf://datasets/OWNER/NAME@REVISION/PATH"


class _File(msgspec.Struct):
    rfilename: str


class _Commit(msgspec.Struct):
    sha: str
    siblings: list[_File]


def pinned(location: str) -> str:
    """The location with a revision: its own, or else the repository's newest commit."""
    parts = _parsed(location)
    if parts["revision"]:
        return location
    return f"hf://datasets/{parts['repository']}@{_commit(location, parts).sha}/{parts['path']}"


def unpinned(location: str) -> str:
    parts = _LOCATION.fullmatch(location)
    return f"hf://datasets/{parts['repository']}/{parts['path']}" if parts else location


def list_files(project: ProjectContext, location: str) -> list[SourceFile]:
    """The files at a path or glob. Their names have no revision, so that a new one replaces them like any edit."""
    parts = _parsed(location)
    if not parts["revision"]:
        raise UnreadableFileError(f"{location} names no revision. To pin the newest, write {pinned(location)}")
    commit, pattern = _commit(location, parts), re.compile(glob_translate(parts["path"]))
    names = [file.rfilename for file in commit.siblings]
    visible = (name for name in names if not any(part.startswith(".") for part in name.split("/")))
    paths = [parts["path"]] if parts["path"] in names else sorted(filter(pattern.match, visible))
    if not paths:
        raise MissingSourceError(f"{location}: no file matches at this revision. Check the path.")
    files = []
    for path in paths:
        name = f"hf://datasets/{parts['repository']}/{path}"
        url = f"{_endpoint()}/datasets/{parts['repository']}/resolve/{quote(commit.sha, safe='')}/{quote(path)}"
        download = partial(_download, project, url, name)
        files.append(SourceFile(name, commit.sha, partial(project.fetch_once, name, commit.sha, download)))
    return files


def _parsed(location: str) -> re.Match[str]:
    if not (parts := _LOCATION.fullmatch(location)):
        raise UnreadableFileError(f"{location} is no file of a dataset on the Hub. Write it as {_FORM}.")
    return parts


def _endpoint() -> str:
    return (os.environ.get("HF_ENDPOINT", "").strip() or "https://huggingface.co").rstrip("/")


def _headers() -> dict[str, str]:
    token = os.environ.get("HF_TOKEN", "").strip()
    return {"Authorization": f"Bearer {token}"} if token else {}


def _commit(location: str, parts: re.Match[str]) -> _Commit:
    revision = quote(unquote(parts["revision"] or "main"), safe="")
    try:
        with rest.Client("The Hub", _endpoint(), credentials="HF_TOKEN", headers=_headers()) as client:
            return msgspec.convert(client.get(f"api/datasets/{parts['repository']}/revision/{revision}"), _Commit)
    except rest.ServiceError as error:  # A private repository looks like a missing one, so neither counts as gone.
        is_unknown = error.status in (401, 404)
        cause = "The Hub knows no such dataset and revision. A private one needs HF_TOKEN." if is_unknown else error
        raise UnreadableFileError(f"{location} cannot be read. {cause}") from None
    except msgspec.ValidationError:
        raise UnreadableFileError(
            f"{location} cannot be read: the answer is not the Hub's. Check HF_ENDPOINT."
        ) from None


def _download(project: ProjectContext, url: str, name: str) -> bytes:
    """The Hub redirects to another host, to which httpx does not pass the token."""

    def attempt() -> bytes:
        with (
            httpx.Client(timeout=rest.TIMEOUT, follow_redirects=True, verify=rest.certificates()) as client,
            client.stream("GET", url, headers={"Accept-Encoding": "identity", **_headers()}) as response,
        ):
            return web.read_body(response.raise_for_status(), name, project.settings.limits)

    try:
        return rest.retrying()(attempt)
    except rest.FAILURES as error:
        raise UnreadableFileError(
            f"{name} cannot be read: {rest.cause(error)}. Check HF_TOKEN, or try again later."
        ) from None
