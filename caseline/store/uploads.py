"""A dataset's raw uploads. Each is named by the SHA-256 of its bytes, and a large one is compressed."""

from upath import UPath

from caseline.core.base import hashing, threads
from caseline.store import files, records
from caseline.store.files import Stamp
from caseline.store.inventory import CHANGED, DamagedFileError
from caseline.store.layout import DatasetFolder

PACKED = ".zst"
_LEAST_PACKED = 1_000_000
_FRAME = 8_000_000


def paths(folder: DatasetFolder, sha256: str) -> list[UPath]:
    """Where an upload may be."""
    return [folder.uploads / f"{sha256}{PACKED}", folder.uploads / sha256]


def find(folder: DatasetFolder, sha256: str) -> UPath | None:
    return next((path for path in paths(folder, sha256) if path.exists()), None)


def put(folder: DatasetFolder, data: bytes, sha256: str) -> tuple[UPath, Stamp]:
    packed, plain = paths(folder, sha256)
    if len(data) < _LEAST_PACKED:
        return plain, files.write(plain, data, sha256)
    import pyarrow  # It is slow to import.

    def frame(start: int) -> bytes:
        return bytes(pyarrow.Codec("zstd", 1).compress(memoryview(data)[start : start + _FRAME], asbytes=True))

    return packed, files.write_pieces(packed, threads.mapped(frame, range(0, len(data), _FRAME)))


def read(path: UPath) -> bytes:
    """Raises unless the bytes are those that the name says."""
    if path.suffix != PACKED:
        return records.read_output(path, path.name)
    import pyarrow

    packed = path.read_bytes()
    try:
        data = bytes(pyarrow.CompressedInputStream(pyarrow.BufferReader(packed), "zstd").read())
    except OSError:
        data = b""
    if hashing.of_bytes(data) != path.stem:
        raise DamagedFileError(path, CHANGED, records.WAY_BACK)
    return data
