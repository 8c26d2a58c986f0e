"""A client for other tools' JSON APIs. It retries, and its errors are plain, stable and free of secrets."""

import json
import logging
import ssl
import time
from collections.abc import Mapping
from contextlib import suppress
from email.utils import parsedate_to_datetime
from functools import cache
from typing import Any, Self

import httpx
import tenacity

from caseline.core.base.errors import CaselineError
from caseline.core.base.words import without_credentials

TIMEOUT = httpx.Timeout(60, connect=10)
WRITE_TIMEOUT = httpx.Timeout(600, connect=10)
"""A server may store thousands of items before it answers."""
ATTEMPTS = 4
RATE_LIMIT_WAITS = (5.0, 10.0, 20.0, 40.0)
"""After a 429 that names no time. Together they outlast a limit that is counted by the minute."""
LONGEST_WAIT = 120.0
FAILURES = (httpx.HTTPError, httpx.InvalidURL, UnicodeError)
"""What a request can raise. The messages may quote a URL or a header, so show `cause` instead."""

sleep = time.sleep


class ServiceError(CaselineError):
    """A service cannot be reached, or refused a request."""

    def __init__(self, message: str, status: int | None = None, body: bytes = b"") -> None:
        super().__init__(message)
        self.status = status
        self._body = body

    def field(self, name: str) -> str | None:
        """A member of the service's JSON answer, to compare and never to show."""
        with suppress(ValueError, KeyError, TypeError):
            return str(json.loads(self._body)[name])
        return None


class Client:
    """Every request may be sent more than once, so use `post` only for queries, and `send` for writes that bear it."""

    def __init__(
        self,
        service: str,
        url: str,
        *,
        credentials: str,
        headers: Mapping[str, str] | None = None,
    ) -> None:
        """`credentials` tells a user where the key comes from, such as the name of its variable."""
        self.headers = dict(headers or {})
        self._url = url.rstrip("/")
        self._who = f"{service} at {without_credentials(self._url)}"
        self._credentials = credentials
        self._http = httpx.Client(timeout=TIMEOUT, follow_redirects=False, verify=certificates())

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._http.close()

    def get(self, path: str, params: Mapping[str, Any] | None = None) -> Any:
        return self._call("GET", path, None, params)

    def post(self, path: str, body: object, params: Mapping[str, Any] | None = None) -> Any:
        return self._call("POST", path, body, params)

    def send(
        self,
        method: str,
        path: str,
        body: object = None,
        params: Mapping[str, Any] | None = None,
        *,
        once: bool = False,
    ) -> Any:
        """A request that changes something. With `once`, it is not tried again. Its answer may be empty."""
        response = self._request(method, path, body, params, WRITE_TIMEOUT, once=once)
        return self._json(response) if response.content else None

    def _call(self, method: str, path: str, body: object, params: Mapping[str, Any] | None) -> Any:
        return self._json(self._request(method, path, body, params, self._http.timeout, once=False))

    def _request(
        self,
        method: str,
        path: str,
        body: object,
        params: Mapping[str, Any] | None,
        timeout: httpx.Timeout,
        *,
        once: bool,
    ) -> httpx.Response:
        url = f"{self._url}/{path.lstrip('/')}"

        def send() -> httpx.Response:
            response = self._http.request(method, url, json=body, params=params, headers=self.headers, timeout=timeout)
            return response.raise_for_status()

        try:
            return send() if once else retrying()(send)
        except FAILURES as error:
            refused = isinstance(error, httpx.HTTPStatusError) and error.response
            status, reply = (refused.status_code, refused.content) if refused else (None, b"")
            message = f"{self._who} failed: {cause(error)}. {remedy(status, self._credentials)}"
            raise ServiceError(message, status, reply) from None

    def _json(self, response: httpx.Response) -> Any:
        try:
            return response.json()
        except (ValueError, RecursionError):
            raise ServiceError(f"{self._who} did not answer with JSON. Check that this is its API's address.") from None


def retrying(*, timeouts: bool = True) -> tenacity.Retrying:
    """Sends a request again while its failure may pass. Without `timeouts`, a silent server is given up at once."""

    def is_worth_it(error: BaseException) -> bool:
        return _may_pass(error) and (timeouts or not isinstance(error, httpx.TimeoutException))

    return tenacity.Retrying(
        retry=tenacity.retry_if_exception(is_worth_it), stop=_is_last_attempt, wait=_wait, sleep=sleep, reraise=True
    )


def remedy(status: int | None, credentials: str) -> str:
    """What to do about a request that failed with this status, or with none."""
    if status in (401, 403):
        return f"Check {credentials}, and what it is allowed to read."
    if status and status < 400:
        return "Redirects are not followed, as they would carry the key. Give the final address."
    return "Try again later." if status and _is_busy(status) else "Check the address."


def cause(error: Exception) -> str:
    """Why a request failed, in words that quote nothing and are the same each time."""
    if isinstance(error, httpx.HTTPStatusError):
        status = error.response.status_code
        return f"the server answered {status} {httpx.codes.get_reason_phrase(status)}".rstrip()
    if "CERTIFICATE_VERIFY_FAILED" in str(error):
        return "the server's certificate is not trusted"
    causes = (
        ((httpx.ConnectError, httpx.ConnectTimeout, httpx.ProxyError), "the server cannot be reached"),
        (httpx.TimeoutException, "the server did not answer in time"),
        (httpx.TooManyRedirects, "the server redirects without end"),
        ((httpx.InvalidURL, httpx.UnsupportedProtocol), "the address is not a valid URL"),
        ((httpx.LocalProtocolError, UnicodeError), "the address or the key has a character that cannot be sent"),
    )
    return next((text for kinds, text in causes if isinstance(error, kinds)), "the answer was cut off or damaged")


@cache
def certificates() -> ssl.SSLContext:
    """Loading them is slow, and the sensor makes a client at each tick."""
    return httpx.create_ssl_context()


def _is_busy(status: int) -> bool:
    return status in (408, 429) or (status >= 500 and status != 501)


def _may_pass(error: BaseException) -> bool:
    if isinstance(error, httpx.HTTPStatusError):
        return _is_busy(error.response.status_code)
    return isinstance(error, httpx.TimeoutException | httpx.NetworkError | httpx.RemoteProtocolError)


def _refusal(state: tenacity.RetryCallState) -> httpx.Response | None:
    error = state.outcome.exception() if state.outcome else None
    return error.response if isinstance(error, httpx.HTTPStatusError) else None


def _is_rate_limited(state: tenacity.RetryCallState) -> bool:
    refusal = _refusal(state)
    return refusal is not None and refusal.status_code == 429


def _is_last_attempt(state: tenacity.RetryCallState) -> bool:
    return state.attempt_number >= (len(RATE_LIMIT_WAITS) + 1 if _is_rate_limited(state) else ATTEMPTS)


def _wait(state: tenacity.RetryCallState) -> float:
    refusal = _refusal(state)
    asked = None if refusal is None else _asked_wait(refusal.headers)
    if asked is not None:
        return min(max(asked, 0), LONGEST_WAIT)
    if _is_rate_limited(state):
        return RATE_LIMIT_WAITS[min(state.attempt_number, len(RATE_LIMIT_WAITS)) - 1]
    return 2.0 ** (state.attempt_number - 2)


def _asked_wait(headers: httpx.Headers) -> float | None:
    milliseconds, after = headers.get("retry-after-ms", ""), headers.get("Retry-After", "")
    with suppress(ValueError):
        if milliseconds[:1].isdigit():
            return float(milliseconds) / 1000
    with suppress(ValueError):
        return float(after) if after[:1].isdigit() else parsedate_to_datetime(after).timestamp() - time.time()
    return None


def _hide_credentials(record: logging.LogRecord) -> bool:
    if isinstance(record.args, tuple):
        record.args = tuple(without_credentials(str(a)) if isinstance(a, httpx.URL) else a for a in record.args)
    return True


# httpx logs the whole URL of each request.
logging.getLogger("httpx").addFilter(_hide_credentials)
