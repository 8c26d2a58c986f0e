"""Files that are compressed with gzip."""

import gzip
import io
import zlib

from caseline.ingest.readers.source import Source

_CHUNK = 1 << 24


def unpack(source: Source) -> bytes:
    """The content, which is held to the same limit as a plain file."""
    content = io.BytesIO()
    try:
        with gzip.GzipFile(fileobj=io.BytesIO(source.data)) as file:
            while chunk := file.read(_CHUNK):
                content.write(chunk)
                if content.tell() > source.limits.file_size:
                    raise source.over_limit("file_size", "the unpacked file")
    except (gzip.BadGzipFile, EOFError, zlib.error):
        raise source.refusal(
            "the name ends in .gz, but this is no complete gzip file. "
            "Fetch it again or, if it is unpacked already, take .gz off its name."
        ) from None
    return content.getvalue()
