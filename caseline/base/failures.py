"""Failures of the storage's clients, in plain words."""

import re
from collections.abc import Iterator
from contextlib import contextmanager

from caseline.base.errors import StorageError
from caseline.base.words import without_credentials

_STORAGE_LIBRARIES = ("botocore", "deltalake", "_internal", "aiohttp", "gcsfs", "google", "sqlite3", "fsspec")
_ENGINE_FAILURES = re.compile(r"object.store|parquet|os error|No space left|disk is full|disk I/O", re.IGNORECASE)


@contextmanager
def storage_errors() -> Iterator[None]:
    """Turn a failure of any of the storage's clients into one plain error."""
    try:
        yield
    except BrokenPipeError:
        raise
    except Exception as error:
        library = type(error).__module__
        engine = library.startswith(("polars", "sqlalchemy")) and _ENGINE_FAILURES.search(str(error))
        if not (isinstance(error, OSError) or library.startswith(_STORAGE_LIBRARIES) or engine):
            raise
        full = "No space left" in str(error) or "disk is full" in str(error)
        remedy = "Free some space" if full else "Check that the storage is there and may be written"
        raise StorageError(
            f"The storage failed: {cause(error)}. No version is lost. {remedy}, then run again."
        ) from error


def remote_cause(error: BaseException) -> str:
    """Why a bucket failed. Its client's messages hold request ids and addresses, which differ at each try."""
    kind = type(error).__name__
    if isinstance(error, PermissionError) or str(error).startswith("Forbidden") or getattr(error, "code", 0) == 401:
        return "access was refused. Check the credentials"
    if "Credential" in kind or type(error).__module__.startswith("google.auth"):
        return "no usable credentials were found. Set them in the environment"
    if "Connect" in kind or "Timeout" in kind:
        return "the storage cannot be reached. Check the endpoint, or try again later"
    return f"the request failed ({kind}). Check the URL, or try again later"


def cause(error: BaseException) -> str:
    """A library's message on one line, without the secrets that its URLs may carry."""
    text = re.sub(r"\w+://\S+", lambda url: without_credentials(url[0]), " ".join(str(error).split()))
    return text[:400].rstrip(".") or type(error).__name__
