"""The members of a zip file, which may be packed with Zstandard: `zipfile` reads that only from Python 3.14."""

import io
import struct
import zipfile
import zlib

import pyarrow as pa

from caseline.evals.results.file import ResultsFile

SIGNATURE = b"PK\x03\x04"
_ZSTANDARD = 93
_LOCAL_HEADER = struct.Struct("<26xHH")  # It ends with the lengths of the name and of the extra field.


class Archive:
    def __init__(self, file: ResultsFile) -> None:
        self._file = file
        try:
            with zipfile.ZipFile(io.BytesIO(file.data)) as listing:
                # A member that is written again replaces the earlier one.
                self.members = {member.filename: member for member in listing.infolist()}
        except (zipfile.BadZipFile, NotImplementedError, ValueError):
            raise file.damaged() from None

    def check_size(self, names: list[str]) -> None:
        self._file.check_unpacked(sum(self.members[name].file_size for name in names))

    def read(self, name: str) -> bytes:
        member = self.members[name]
        try:
            data = self._unpack(member)
        except (OSError, struct.error, zlib.error, OverflowError):
            raise self._file.damaged() from None
        if len(data) != member.file_size or zlib.crc32(data) != member.CRC:
            raise self._file.damaged()
        return data

    def _unpack(self, member: zipfile.ZipInfo) -> bytes:
        """At most a byte more than the listed size, so that a false listing cannot fill the memory."""
        lengths = _LOCAL_HEADER.unpack_from(self._file.data, member.header_offset)
        start = member.header_offset + _LOCAL_HEADER.size + sum(lengths)
        packed = self._file.data[start : start + member.compress_size]
        if member.compress_type == zipfile.ZIP_STORED:
            return packed
        if member.compress_type == zipfile.ZIP_DEFLATED:
            return zlib.decompressobj(-zlib.MAX_WBITS).decompress(packed, member.file_size + 1)
        if member.compress_type == _ZSTANDARD:
            with pa.CompressedInputStream(pa.BufferReader(packed), "zstd") as stream:
                return bytes(stream.read(member.file_size + 1))
        raise self._file.refusal("the archive uses an unknown compression. Give the file as the tool wrote it.")
