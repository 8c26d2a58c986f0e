"""Failures of the storage's clients, in plain words."""

import errno
import re
from collections.abc import Iterator
from contextlib import contextmanager

from caseline.core.base.errors import StorageError
from caseline.core.base.words import without_credentials

_STORAGE_LIBRARIES = ("botocore", "deltalake", "_internal", "aiohttp", "gcsfs", "google", "sqlite3", "fsspec")
_POLARS_FAILURES = re.compile(r"object.store|parquet|os error|No space left", re.IGNORECASE)
"""Polars raises the same ComputeError for a failed read as for a wrong query, so only its text tells them apart."""


@contextmanager
def storage_errors() -> Iterator[None]:
    """Turn a failure of any of the storage's clients into one plain error."""
    try:
        yield
    except BrokenPipeError:
        raise
    except Exception as error:
        if not _is_from_storage(error):
            raise
        if _is_vanished_part(error):
            raise StorageError("A table of the store changed while it was read. Try again.") from error
        if _is_full_disk(error):
            remedy = "No version is lost. Free some space, then run again."
        else:
            remedy = "Check that the storage is there and may be written, then run again."
        raise StorageError(f"The storage failed: {cause(error)}. {remedy}") from error


@contextmanager
def unless_read_only() -> Iterator[None]:
    """For a write that a read can do without: pass over it where nothing may be written."""
    try:
        yield
    except OSError as error:
        if not isinstance(error, PermissionError) and error.errno != errno.EROFS:
            raise


def _is_vanished_part(error: Exception) -> bool:
    """Each part was there when its table was opened, so an erasure or upkeep has taken it since."""
    is_absent = isinstance(error, FileNotFoundError) or re.search(r"not found|No such file", str(error), re.IGNORECASE)
    return bool(is_absent and re.search(r"[0-9a-f]{12}[\w.-]*\.parquet", str(error)) and "part-" in str(error))


def _is_from_storage(error: Exception) -> bool:
    library = type(error).__module__
    if library.startswith("polars"):
        return bool(_POLARS_FAILURES.search(str(error)))
    in_sqlite = _sqlite_code(error).startswith(("SQLITE_FULL", "SQLITE_IOERR"))
    return isinstance(error, OSError) or library.startswith(_STORAGE_LIBRARIES) or in_sqlite


def _is_full_disk(error: Exception) -> bool:
    if isinstance(error, OSError) and error.errno:
        return error.errno == errno.ENOSPC
    # Delta and polars pass on the system's message from Rust, without its number.
    return _sqlite_code(error) == "SQLITE_FULL" or "No space left" in str(error)


def _sqlite_code(error: Exception) -> str:
    """SQLAlchemy, which Dagster's instance uses, keeps SQLite's error as `orig`."""
    return getattr(getattr(error, "orig", error), "sqlite_errorname", "")


def remote_cause(error: BaseException) -> str:
    """Why a bucket failed. Its client's messages hold request ids and addresses, which differ at each try."""
    # The clients are optional, so their errors are known by name. For a 403, gcsfs raises a bare OSError.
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
