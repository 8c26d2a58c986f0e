"""Fetches what a browser asks for, from the hosts that `caseline.yaml` allows and no others."""

from urllib.parse import unquote

import httpx

from caseline.core.base import rest
from caseline.core.base.errors import NotAllowedError, UnreadableFileError
from caseline.core.base.words import without_credentials
from caseline.core.settings.sources import GalileoSource
from caseline.datasets.context import ProjectContext
from caseline.ingest.sources import galileo, web


def from_url(project: ProjectContext, url: str) -> tuple[str, bytes]:
    """The file's name and content. Each redirect is checked before it is followed."""
    name = without_credentials(url)
    hooks = {"request": [lambda request: _require_allowed(project, request.url)]}
    try:
        _require_allowed(project, httpx.URL(url))
        with (
            httpx.Client(
                timeout=rest.TIMEOUT, follow_redirects=True, verify=rest.certificates(), event_hooks=hooks
            ) as client,
            client.stream("GET", url, headers={"Accept-Encoding": "identity"}) as response,
        ):
            data = web.read_body(response.raise_for_status(), name, project.settings.limits)
    except rest.FAILURES as error:
        raise UnreadableFileError(f"{name} cannot be read: {rest.cause(error)}. Check the URL.") from None
    file = unquote(httpx.URL(url).path.rpartition("/")[2]) or "download"
    return file + web.missing_suffix(file, response), data


def from_galileo(project: ProjectContext, dataset: str) -> tuple[str, bytes]:
    """The server's environment says where Galileo is. Its client follows no redirect."""
    source = GalileoSource(galileo=dataset)
    _require_allowed(project, httpx.URL(galileo.api_url(source)))
    return f"{dataset}.jsonl", galileo.list_files(project, source)[0].read()


def require_allowed(project: ProjectContext, url: str) -> None:
    """Refuse a URL whose host `pages.fetch_from` does not name."""
    try:
        _require_allowed(project, httpx.URL(url))
    except httpx.InvalidURL:
        raise NotAllowedError("Give a URL that starts with https:// or http://.") from None


def _require_allowed(project: ProjectContext, url: httpx.URL) -> None:
    if url.scheme not in web.PORTS or not url.host:
        raise NotAllowedError("Give a URL that starts with https:// or http://.")
    if not web.is_allowed(project, url):
        raise NotAllowedError(
            f"The server may not fetch from `{url.netloc.decode()}`. An owner can add it to `pages.fetch_from` in "
            "caseline.yaml."
        )
