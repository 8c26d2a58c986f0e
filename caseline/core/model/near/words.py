"""The set of words of each input, without the templates that many inputs share.

The inputs are worked on in chunks that fit the processor's cache, side by side.
"""

import json
from collections.abc import Iterable, Iterator
from functools import partial
from typing import Any

import numpy as np
import polars as pl

from caseline.core.base import cells, threads
from caseline.core.model.near.templates import Chunk, Templates
from caseline.core.model.near.tokens import Array, Words, hashed_words
from caseline.core.model.shape import Shape

_CHUNK_BYTES = 1_000_000
_OWNER_BITS = np.uint64(12)
"""A chunk has at most 2 to this power inputs."""


def texts(inputs: pl.Series, shape: Shape) -> pl.Series:
    """What each input says. Of a chat, that is its messages without the system prompt. Tools on offer say nothing."""
    parts = []
    for key, column in cells.unpack(inputs, shape.inputs).items():
        if key == shape.tools and len(shape.inputs) > 1:
            continue
        column = column.alias("cell")
        text = column.to_frame().select(cells.decode(pl.first().replace("null", '""'))).to_series()
        nested = (column.str.starts_with("[") | column.str.starts_with("{")).arg_true()
        if len(nested):
            text = text.scatter(nested, pl.Series([_message_text(json.loads(cell)) for cell in column[nested]]))
        parts.append(text)
    if len(parts) == 1:
        return parts[0]
    return pl.select(pl.concat_str([pl.lit(part) for part in parts], separator="\n")).to_series()


def chunks(inputs: Iterable[pl.Series], shape: Shape, sample: Array) -> tuple[Array, list[Chunk]]:
    """The hashes of all words in one array, and the chunks, which are views of it."""
    buffer, sizes = bytearray(), []
    parts = (part for piece in inputs for part in _parts(piece))
    for hashed in threads.mapped(lambda part: hashed_words(texts(part, shape).fill_null("")), parts):
        buffer += hashed.hashes.data
        sizes.append(hashed.sizes)
    hashes = np.frombuffer(buffer, np.uint64)
    pieces = np.split(hashes, np.cumsum([own.sum() for own in sizes], dtype=np.int64))[:-1]
    samples = np.split(sample, np.cumsum([len(own) for own in sizes], dtype=np.int64))[:-1]
    return hashes, [Chunk(Words(*words), marks) for *words, marks in zip(pieces, sizes, samples, strict=True)]


def as_sets(hashes: Array, read: list[Chunk], templates: Templates) -> Words:
    """Each input's distinct words, outside the templates. They take the place of the chunks' words."""
    sizes, end = [], 0
    # A set is no longer than its input, so it overwrites only words that have been read.
    for sets in threads.mapped(partial(_as_sets, templates), (chunk.words for chunk in read)):
        hashes[end : end + len(sets.hashes)] = sets.hashes
        sizes.append(sets.sizes)
        end += len(sets.hashes)
    return Words(hashes[:end], np.concatenate(sizes))


def _parts(inputs: pl.Series) -> Iterator[pl.Series]:
    ends, start = np.cumsum(inputs.str.len_bytes().fill_null(0).to_numpy().astype(np.int64)), 0
    while start < len(ends):
        stop = min(int(np.searchsorted(ends, ends[start] + _CHUNK_BYTES)), start + 2 ** int(_OWNER_BITS))
        yield inputs[start:stop]
        start = stop


def _as_sets(templates: Templates, words: Words) -> Words:
    """With the input's number in the high bits, one sort groups the words and brings repeats together."""
    owners = words.owners
    keys = (owners.astype(np.uint64) << (np.uint64(64) - _OWNER_BITS)) | (words.hashes >> _OWNER_BITS)
    if len(templates.shingles):
        keys = keys[~templates.marks(words, owners)]
    keys.sort()
    keys = keys[np.append(True, keys[1:] != keys[:-1])[: len(keys)]]
    firsts = np.arange(len(words.sizes), dtype=np.uint64) << (np.uint64(64) - _OWNER_BITS)
    return Words(keys << _OWNER_BITS, np.diff(np.searchsorted(keys, firsts), append=len(keys)))


def _message_text(value: Any) -> str:
    if isinstance(value, list):
        return "\n".join(map(_message_text, value))
    if not isinstance(value, dict):
        return "" if value is None else str(value)
    if value.get("role") in ("system", "developer"):
        return ""
    return _message_text([member for key, member in value.items() if key not in ("role", "type")])
