"""The members of a zip file, which may be packed with Zstandard.

Inspect packs a large member as several frames. The `zipfile` of `backports.zstd` stops after the first, so such a
member is taken as stored and unpacked by pyarrow.
"""

import copy
import io
import zipfile
import zlib
from typing import IO

import pyarrow as pa

from caseline.evals.results.file import ResultsFile

SIGNATURE = b"PK\x03\x04"
_ZSTANDARD = 93
_DAMAGE = (zipfile.BadZipFile, zlib.error, EOFError, OSError, OverflowError, RuntimeError, ValueError)


class Archive:
    """A results file that is a zip archive. No member is unpacked past its listed size."""

    def __init__(self, file: ResultsFile) -> None:
        self._file = file
        try:
            self._zip = zipfile.ZipFile(io.BytesIO(file.data))
        except _DAMAGE:
            raise file.damaged() from None
        # A member that is written again replaces the earlier one.
        self.members = {member.filename: member for member in self._zip.infolist()}

    def check_size(self, names: list[str]) -> None:
        self._file.check_unpacked(sum(self.members[name].file_size for name in names))

    def read(self, name: str) -> bytes:
        member = self.members[name]
        if member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED, _ZSTANDARD):
            raise self._file.refusal("the archive uses an unknown compression. Give the file as the tool wrote it.")
        try:
            with self._open(member) as stream:
                data = stream.read(member.file_size + 1)
        except _DAMAGE:
            raise self._file.damaged() from None
        if len(data) != member.file_size or zlib.crc32(data) != member.CRC:
            raise self._file.damaged()
        return data

    def _open(self, member: zipfile.ZipInfo) -> IO[bytes]:
        if member.compress_type != _ZSTANDARD:
            return self._zip.open(member)
        packed = copy.copy(member)
        packed.compress_type, packed.file_size = zipfile.ZIP_STORED, member.compress_size
        del packed.CRC  # It is that of the unpacked bytes.
        stream: IO[bytes] = pa.CompressedInputStream(pa.BufferReader(self._zip.read(packed)), "zstd")
        return stream
