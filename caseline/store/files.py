"""Whole files on a disk or in a bucket: writing them safely, and noticing when they change."""

import errno
import hashlib
import io
import os
import re
import shutil
import tempfile
import time
import uuid
from collections.abc import Collection, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from importlib.util import find_spec
from itertools import takewhile
from pathlib import Path
from typing import IO, Any, NamedTuple
from urllib.parse import unquote

import msgspec
import polars as pl
from upath import UPath

from caseline.core.base import hashing
from caseline.core.base.errors import SettingsError, StorageError
from caseline.core.base.failures import unless_read_only
from caseline.core.base.words import without_credentials
from caseline.store import buckets
from caseline.store.memory import MEMORY

PIECE = 4_000_000
_WORTH_A_THREAD = 200_000
_UPLOADED_AT_ONCE = 100_000_000
_DRAFT_NAME = 40
"""How much of a file's name its draft has."""
_NO_LINKS = (errno.EPERM, errno.ENOTSUP, errno.ENOSYS, errno.EXDEV, errno.EMLINK, errno.EINVAL)
"""How file systems refuse a hard link that they cannot make."""


class Stamp(msgspec.Struct, frozen=True):
    """What a file was when it was last read or written."""

    sha256: str
    size: int
    token: str | None
    """Cheap to get, and changes whenever the content may have."""


class Probe(NamedTuple):
    """What can be learnt of a file without reading it. `token` is as in `Stamp`."""

    size: int
    token: str | None


def locate(base: Path, location: str) -> UPath:
    """A path relative to `base`, or a URL. A key in an `s3://KEY:SECRET@` URL is used, and is no part of the path."""
    for scheme, library, extra in (("s3://", "s3fs", "s3"), ("gs://", "gcsfs", "gcs")):
        if location.startswith(scheme) and not find_spec(library):
            raise SettingsError(f"{scheme} needs the library {library}. Install Caseline with its `{extra}` extra.")
    if location.startswith("s3://"):
        login = re.match(r"s3://([^/:]*):([^/]*|[^@]*)@", location)
        keys: dict[str, Any] = {"key": unquote(login[1]), "secret": unquote(login[2])} if login else {}
        limits = {"connect_timeout": 10, "read_timeout": 60, "retries": {"max_attempts": 2}}
        path: UPath = UPath(without_credentials(location), use_listings_cache=False, config_kwargs=limits, **keys)
        return path
    if location.startswith("gs://"):
        return UPath(without_credentials(location), use_listings_cache=False, requests_timeout=60)
    return UPath(location) if "://" in location else UPath(base / Path(location).expanduser())


def is_local(path: UPath) -> bool:
    return path.protocol in ("", "file", "local")


def write(path: UPath, data: bytes, sha256: str | None = None, *, durable: bool = False) -> Stamp:
    """Write a file so that readers see the old content or the new, never a part.

    A `durable` file is on the disk when this returns. That is for what cannot be built again.
    """
    if is_local(path):
        with _draft(path, [data], durable) as draft:
            draft.replace(path.path)
    else:
        path.fs.pipe_file(path.path, data)
    return Stamp(sha256 or hashing.of_bytes(data), len(data), probe(path).token)


def write_pieces(path: UPath, pieces: Iterable[bytes]) -> Stamp:
    """Like `write`, but the file is never whole in memory."""
    digest = hashlib.sha256()
    with ThreadPoolExecutor(1) as hasher:

        def hashed() -> Iterator[bytes]:
            for piece in pieces:
                hashing_piece = hasher.submit(digest.update, piece) if len(piece) > _WORTH_A_THREAD else None
                yield piece
                if hashing_piece:
                    hashing_piece.result()
                else:
                    digest.update(piece)

        if is_local(path):
            with _draft(path, hashed(), durable=False) as draft:
                size = draft.stat().st_size
                draft.replace(path.path)
        else:
            with tempfile.TemporaryFile() as whole:  # A bucket must get no file that is cut short.
                whole.writelines(hashed())
                size = whole.tell()
                whole.seek(0)
                _upload(path, whole, size)
    return Stamp(digest.hexdigest(), size, probe(path).token)


def _upload(path: UPath, content: IO[bytes], size: int) -> None:
    if size <= _UPLOADED_AT_ONCE:
        path.fs.pipe_file(path.path, content.read())
        return
    with path.open("wb") as target:
        shutil.copyfileobj(content, target, PIECE)


def frame_bytes(rows: pl.DataFrame, facts: object = None) -> bytes:
    """A small Parquet file. `facts` go along as JSON, for `facts_of`."""
    buffer = io.BytesIO()
    rows.write_parquet(buffer, statistics=False, metadata={"split": msgspec.json.encode(facts).decode()})
    return buffer.getvalue()


def facts_of(content: bytes) -> Any:
    return msgspec.json.decode(pl.read_parquet_metadata(content)["split"])


def write_frame(path: UPath, rows: pl.DataFrame) -> None:
    write(path, frame_bytes(rows), durable=True)


def pieces(path: UPath) -> Iterator[bytes]:
    """A file's content, a few megabytes at a time."""
    with path.open("rb") as file:
        while piece := file.read(PIECE):
            yield piece


def sha256_of(path: UPath) -> str:
    return hashing.of_pieces(pieces(path))


def read_if_there(path: UPath) -> bytes | None:
    try:
        return path.read_bytes()
    except (FileNotFoundError, NotADirectoryError):
        return None


def copy(source: UPath, target: UPath) -> None:
    """On a disk that has hard links this is one, which takes neither time nor space."""
    if not is_local(source):
        source.fs.cp_file(source.path, target.path)
        return
    target.parent.mkdir(parents=True, exist_ok=True)
    target.unlink(missing_ok=True)
    try:
        os.link(source.path, target.path)
    except OSError as error:
        if error.errno not in _NO_LINKS:
            raise
        write(target, source.read_bytes())


def create_once(path: UPath, data: bytes) -> bytes:
    """Write a durable file unless it exists, and return what it holds. Of two writers, both get the winner's."""
    if is_local(path):
        is_new = _create_on_disk(path, data)
    else:
        require_conditional_writes(path)
        is_new = _create_in_bucket(path, data)
    return data if is_new else path.read_bytes()


def require_hard_links(path: UPath) -> None:
    """Name the cause if a file cannot be created once at this path, as the disk has no hard links."""
    if is_local(path):
        trial = path.with_name(f".probe.{uuid.uuid4().hex}.draft")
        _create_on_disk(trial, b"")
        trial.unlink(missing_ok=True)


def _create_on_disk(path: UPath, data: bytes) -> bool:
    with _draft(path, [data], durable=True) as draft:
        try:
            os.link(draft, path.path)
        except FileExistsError:
            return False
        except OSError as error:
            if error.errno not in _NO_LINKS:
                raise
            raise StorageError(
                f"The file system of {path.parent} has no hard links, which Caseline needs so that writers take turns. "
                "FAT, exFAT and some shared folders lack them. Use a folder on another disk, or a bucket."
            ) from None
    return True


def _create_in_bucket(path: UPath, data: bytes) -> bool:
    try:
        path.fs.pipe_file(path.path, data, mode="create")
    except OSError as error:
        if not isinstance(error, FileExistsError) and s3_code(error) != "PreconditionFailed":
            raise
        return False
    return True


def require_conditional_writes(path: UPath) -> None:
    """Some servers accept `If-None-Match` and overwrite the file anyway. There the loser of a race would win too."""
    bucket = path.path.lstrip("/").partition("/")[0]
    MEMORY.recall(("conditional writes", path.fs, bucket), None, lambda: _try_writing_twice(path, bucket))


def _try_writing_twice(path: UPath, bucket: str) -> None:
    trial = path.with_name(f".probe.{uuid.uuid4().hex}.draft")
    _create_in_bucket(trial, b"first")
    try:
        overwrites = _create_in_bucket(trial, b"second")
    finally:
        trial.fs.rm_file(trial.path)
    if overwrites:
        raise StorageError(
            f"The server of the bucket `{bucket}` ignores `If-None-Match`, so of two writes at once, one would be "
            "lost. Nothing was changed. Use a server that honours conditional writes, or a folder on a disk."
        )


def s3_code(error: OSError) -> str | None:
    """What S3 called an error. s3fs turns most of them into a bare OSError."""
    reply: dict[str, dict[str, str]] = getattr(error.__cause__, "response", None) or {}
    return reply.get("Error", {}).get("Code")


def probe(path: UPath) -> Probe:
    if is_local(path):
        status = Path(path.path).stat()
        return Probe(status.st_size, f"{status.st_size}:{status.st_mtime_ns}:{status.st_ctime_ns}")
    info = path.fs.info(path.path)
    return Probe(info["size"], info.get("ETag") or info.get("etag"))


def modified(path: UPath) -> float:
    return Path(path.path).stat().st_mtime if is_local(path) else path.fs.modified(path.path).timestamp()


def below(folder: UPath) -> list[UPath]:
    """Every file under a folder, which need not exist."""
    start = len(folder.path.rstrip("/")) + 1
    return [folder / name[start:] for name in folder.fs.find(folder.path)]


def inside(folder: UPath) -> list[UPath]:
    """The files directly in a folder, but no hidden ones, such as drafts."""
    return [path for path in below(folder) if path.parent.name == folder.name and not path.name.startswith(".")]


def drafts_of(path: UPath) -> list[UPath]:
    """The unfinished copies of a file, of writers that are at work or were killed."""
    return list(path.parent.glob(f".{path.name[:_DRAFT_NAME]}.*.draft")) if is_local(path) else []


def remove(folder: UPath) -> None:
    if folder.exists():
        folder.fs.rm(folder.path, recursive=True)


def remove_if_empty(folder: UPath) -> None:
    if is_local(folder):
        with suppress(OSError):
            folder.rmdir()


def sweep(folder: UPath, *, keep: Collection[UPath], older_than: float) -> int:
    """Delete a folder's other files, sparing those written in the last seconds, which a run may be reading."""
    stale = [path for path in below(folder) if path not in keep and time.time() - modified(path) > older_than]
    for path in stale:
        path.unlink(missing_ok=True)
    return len(stale)


def engine_options(path: UPath) -> dict[str, str] | None:
    """What Delta and polars need, beyond the environment, to reach a path."""
    if is_local(path):
        return None
    return buckets.engine_options(path.fs) if path.protocol == "s3" else {}


class Fingerprints:
    """Tells whether files are as stamped, and reads one at most once for each token that it has."""

    def __init__(self, folder: Path | None) -> None:
        """Without a folder, nothing is remembered."""
        self._folder = UPath(folder) if folder else None

    def matches(self, path: UPath, stamp: Stamp) -> bool:
        try:
            size, token = probe(path)
        except (FileNotFoundError, NotADirectoryError):
            return False
        if size != stamp.size or (token and token == stamp.token):
            return size == stamp.size
        sha256 = self.recall(str(path), token)
        if not sha256:
            sha256 = sha256_of(path)
            self.remember(str(path), token, sha256)
        return sha256 == stamp.sha256

    def recall(self, name: str, token: str | None) -> str | None:
        if self._folder is None:
            return None
        note = self._folder / hashing.of_values(name)
        noted, _, sha256 = note.read_text().rpartition(" ") if note.exists() else ("", "", "")
        return sha256 if noted == token else None

    def remember(self, name: str, token: str | None, sha256: str) -> None:
        if token and self._folder:
            with unless_read_only():
                write(self._folder / hashing.of_values(name), f"{token} {sha256}".encode())


def sync(path: Path) -> None:
    """Wait until a local file's content, or a folder's list of names, is on the disk."""
    if os.name == "nt" and path.is_dir():  # Windows cannot open a folder.
        return
    descriptor = os.open(path, os.O_RDWR if os.name == "nt" else os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


@contextmanager
def _draft(path: UPath, pieces: Iterable[bytes], durable: bool) -> Iterator[Path]:
    draft = Path(path.path).with_name(f".{path.name[:_DRAFT_NAME]}.{uuid.uuid4().hex}.draft")
    new_folders = list(takewhile(lambda folder: not folder.exists(), draft.parents)) if durable else []
    draft.parent.mkdir(parents=True, exist_ok=True)
    try:
        with draft.open("wb") as file:
            file.writelines(pieces)
        if durable:
            sync(draft)
        yield draft
    finally:
        draft.unlink(missing_ok=True)
    if durable:
        for entry in (draft, *new_folders):
            sync(entry.parent)
