"""A dataset's raw uploads. Each is named by the SHA-256 of its bytes, and a large one is compressed."""

import hashlib
from collections.abc import Iterable, Iterator
from itertools import chain

from upath import UPath

from caseline.core.base import threads
from caseline.store import files, records
from caseline.store.files import Stamp
from caseline.store.inventory import CHANGED, DamagedFileError
from caseline.store.layout import DatasetFolder

PACKED = ".zst"
_LEAST_PACKED = 1_000_000


def paths(folder: DatasetFolder, sha256: str) -> list[UPath]:
    """Where an upload may be."""
    return [folder.uploads / f"{sha256}{PACKED}", folder.uploads / sha256]


def find(folder: DatasetFolder, sha256: str) -> UPath | None:
    return next((path for path in paths(folder, sha256) if path.exists()), None)


def put(folder: DatasetFolder, pieces: Iterable[bytes], sha256: str) -> tuple[UPath, Stamp]:
    """Every piece but the last has some megabytes."""
    packed, plain = paths(folder, sha256)
    pieces = iter(pieces)
    first = next(pieces, b"")
    if len(first) < _LEAST_PACKED:
        return plain, files.write(plain, b"".join([first, *pieces]), sha256)
    import pyarrow  # It is slow to import.

    def frame(piece: bytes) -> bytes:
        return bytes(pyarrow.Codec("zstd", 1).compress(piece, asbytes=True))

    return packed, files.write_pieces(packed, threads.mapped(frame, chain([first], pieces)))


def read(path: UPath) -> bytes:
    return b"".join(in_pieces(path))


def in_pieces(path: UPath) -> Iterator[bytes]:
    """Raises at the end unless the bytes are those that the name says."""
    if path.suffix != PACKED:
        yield records.read_output(path, path.name)
        return
    import pyarrow

    digest = hashlib.sha256()
    with path.open("rb") as file, pyarrow.CompressedInputStream(file, "zstd") as stream:
        try:
            while piece := stream.read(files.PIECE):
                digest.update(piece)
                yield piece
        except OSError as error:
            if "zstd" not in str(error).lower() and "compressed" not in str(error):  # The storage has failed.
                raise
    if digest.hexdigest() != path.stem:
        raise DamagedFileError(path, CHANGED, records.WAY_BACK)
