"""A dataset in Galileo, over the REST calls that its Python SDK makes."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any
from urllib.parse import quote, urlsplit

import msgspec

from caseline.core.base import hashing, rest
from caseline.core.base.errors import UnreadableFileError
from caseline.core.settings.reading import Limits
from caseline.core.settings.sources import GalileoSource
from caseline.datasets.context import ProjectContext
from caseline.ingest.readers import check_size
from caseline.ingest.sources.source_file import MissingSourceError, SourceFile, UnsettledError

CLOUD = "https://api.galileo.ai"
PAGE = 500
_KEY = "GALILEO_API_KEY"


class _Login(msgspec.Struct):
    access_token: str


class _Dataset(msgspec.Struct):
    id: str
    current_version_index: int
    updated_at: str


class _Found(msgspec.Struct):
    datasets: list[_Dataset]


class _Row(msgspec.Struct):
    values_dict: dict[str, Any]


class _Page(msgspec.Struct):
    rows: list[_Row] = []
    column_names: list[str] = []
    next_starting_token: int | None = None


def list_files(project: ProjectContext, source: GalileoSource) -> list[SourceFile]:
    """The dataset's current version, as one JSONL file."""
    with _session(source) as client:
        dataset = _find(client, source)
    read = partial(_read, source, dataset, project.settings.limits)
    return [SourceFile(f"{source.location}.jsonl", hashing.of_values(api_url(source), dataset), read)]


def api_url(source: GalileoSource) -> str:
    """Where the key is sent. It is Galileo's cloud only if nothing names another server."""
    given = source.url or os.environ.get("GALILEO_API_URL", "").strip()
    console = os.environ.get("GALILEO_CONSOLE_URL", "").strip()
    return given or (_api_of(console) if console else CLOUD)


def _api_of(console: str) -> str:
    """The API that belongs to a console, by the rules of Galileo's SDK."""
    if "://" not in console:
        console = f"https://{console}"
    try:
        host = urlsplit(console).hostname
    except ValueError:
        raise UnreadableFileError("GALILEO_CONSOLE_URL is not a valid URL. Correct it, or set `url`.") from None
    if host in ("localhost", "127.0.0.1"):
        return "http://localhost:8088"
    if host == "app.galileo.ai":
        return CLOUD
    return console.replace("console", "api").rstrip("/")


@contextmanager
def _session(source: GalileoSource) -> Iterator[rest.Client]:
    key = os.environ.get(_KEY, "").strip()
    if not key:
        raise UnreadableFileError(f"{source.location} cannot be read without a key. Set {_KEY}.")
    try:
        with rest.Client("Galileo", api_url(source), credentials=_KEY) as client:
            login = msgspec.convert(client.post("login/api_key", {"api_key": key}), _Login)
            client.headers["Authorization"] = f"Bearer {login.access_token}"
            yield client
    except rest.ServiceError as error:  # Even a 404 is no proof that the dataset is gone: the address may be wrong.
        raise UnreadableFileError(f"{source.location} cannot be read. {error}") from None
    except msgspec.ValidationError as error:
        problem = f"the answer is not Galileo's ({error}). Check `url`."
        raise UnreadableFileError(f"{source.location} cannot be read: {problem}") from None


def _find(client: rest.Client, source: GalileoSource) -> _Dataset:
    query = {
        "filters": [{"name": "name", "operator": "eq", "value": source.galileo, "case_sensitive": True}],
        "sort": {"name": "updated_at", "ascending": False, "sort_type": "column"},
    }
    matches = msgspec.convert(client.post("datasets/query", query, {"limit": 1}), _Found).datasets
    if not matches:
        raise MissingSourceError(f"{source.location}: Galileo has no such dataset for this key. Check the name.")
    return matches[0]


def _read(source: GalileoSource, dataset: _Dataset, limits: Limits) -> bytes:
    lines = bytearray()
    with _session(source) as client:
        for page in _pages(client, dataset):
            for row in page.rows:
                lines += msgspec.json.encode(dict.fromkeys(page.column_names) | row.values_dict) + b"\n"
            check_size(len(lines), source.location, limits)
        if _find(client, source) != dataset:
            raise UnsettledError(f"{source.location} changed while it was being read. Run again.")
    return bytes(lines)


def _pages(client: rest.Client, dataset: _Dataset) -> Iterator[_Page]:
    path = f"datasets/{quote(dataset.id, safe='')}/content"
    start = 0
    while True:
        page = msgspec.convert(client.get(path, {"starting_token": start, "limit": PAGE}), _Page)
        yield page
        if page.next_starting_token is None:
            return
        if page.next_starting_token <= start or not page.rows:
            raise rest.ServiceError("Galileo's pages do not advance. Try again later.")
        start = page.next_starting_token
