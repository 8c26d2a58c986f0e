"""Looks for a text in every file, whatever packs it."""

import base64
import gzip
import io
import zipfile

import duckdb
import pyarrow.parquet as pq


def unpacked(data):
    """The bytes themselves, and all that they decompress to."""
    yield data
    if data.startswith(b"PAR1") and data.endswith(b"PAR1"):
        file = pq.ParquetFile(io.BytesIO(data))
        yield repr((file.read().to_pylist(), file.metadata.metadata)).encode()
    elif data.startswith(b"\x1f\x8b"):
        yield from unpacked(gzip.decompress(data))
    elif data.startswith(b"PK\x03\x04"):
        with zipfile.ZipFile(io.BytesIO(data)) as archive:
            for name in archive.namelist():
                yield from unpacked(archive.read(name))


def spellings(text):
    """In lower case, and in base64 from each of its three alignments."""
    raw = text.encode()
    return [raw.lower(), *(base64.b64encode(raw[start:])[: (len(raw) - start) // 3 * 4].lower() for start in range(3))]


def holds(data, text):
    return any(spelling in content.lower() for content in unpacked(data) for spelling in spellings(text))


def read(path):
    data = path.read_bytes()
    if data[8:12] != b"DUCK":
        return data
    with duckdb.connect(str(path), read_only=True) as database:
        tables = [name for (name,) in database.execute("SHOW TABLES").fetchall()]
        return data + repr([database.execute(f'FROM "{name}"').fetchall() for name in tables]).encode()


def found_in(root, text):
    """The files under a folder whose names or content have the text."""
    files = {path.relative_to(root).as_posix(): path for path in root.rglob("*") if path.is_file()}
    return sorted(name for name, path in files.items() if holds(name.encode(), text) or holds(read(path), text))


def found_in_bucket(bucket, path, text):
    return sorted(name.removeprefix(f"{path}/") for name in bucket.find(path) if holds(bucket.cat_file(name), text))
