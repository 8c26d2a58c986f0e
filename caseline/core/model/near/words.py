"""The set of words of each input, without the templates that many inputs share.

The inputs are worked on in chunks that fit the processor's cache, side by side.
"""

import json
from collections.abc import Iterator
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from caseline.core.base import cells, threads
from caseline.core.model.near.tokens import ODD, Array, Words, hashed_words
from caseline.core.model.shape import Shape

_SHINGLE = 8
_LEAST_TEMPLATE = 16
_CHUNK_BYTES = 1_000_000
_OWNER_BITS = np.uint64(12)
"""A chunk has at most 2 to this power inputs."""


class _Chunk(NamedTuple):
    words: Words
    sample: Array
    """Marks the inputs in which templates are looked for."""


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


def word_sets(inputs: pl.Series, shape: Shape, sample: Array) -> Words:
    """Each input's distinct words. Templates are looked for in the inputs that `sample` marks."""
    hashes, chunks = _read(inputs, shape, sample)
    templates = _templates(chunks, least=max(4, min(20, int(sample.sum()) // 4)))
    sizes, end = [], 0
    # A set is no longer than its input, so it overwrites only words that have been read.
    for sets in threads.mapped(partial(_as_sets, templates), (chunk.words for chunk in chunks)):
        hashes[end : end + len(sets.hashes)] = sets.hashes
        sizes.append(sets.sizes)
        end += len(sets.hashes)
    return Words(hashes[:end], np.concatenate(sizes))


def _read(inputs: pl.Series, shape: Shape, sample: Array) -> tuple[Array, list[_Chunk]]:
    """The hashes of all words in one array, and the chunks, which are views of it."""
    parts, buffer, sizes = list(_parts(inputs)), bytearray(), []
    for hashed in threads.mapped(lambda part: hashed_words(texts(inputs[part], shape).fill_null("")), parts):
        buffer += hashed.hashes.data
        sizes.append(hashed.sizes)
    hashes = np.frombuffer(buffer, np.uint64)
    pieces = np.split(hashes, np.cumsum([own.sum() for own in sizes])[:-1])
    return hashes, [
        _Chunk(Words(piece, own), sample[part]) for piece, own, part in zip(pieces, sizes, parts, strict=True)
    ]


def _parts(inputs: pl.Series) -> Iterator[slice]:
    ends, start = np.cumsum(inputs.str.len_bytes().fill_null(0).to_numpy().astype(np.int64)), 0
    while start < len(ends):
        stop = min(int(np.searchsorted(ends, ends[start] + _CHUNK_BYTES)), start + 2 ** int(_OWNER_BITS))
        yield slice(start, stop)
        start = stop


def _shingles(words: Words) -> tuple[Array, Array]:
    """The hash of the run of 8 words that starts at each word, and whether that lies within one long input."""
    shingles, factor = words.hashes, int(ODD)
    for width in (1, 2, 4):
        shingles = shingles[:-width] * np.uint64(factor) + shingles[width:]
        factor = factor * factor % 2**64
    starting = np.where(words.sizes >= _LEAST_TEMPLATE, words.sizes - _SHINGLE + 1, 0)
    spans = np.stack([starting, words.sizes - starting], axis=1).ravel()
    return shingles, np.repeat(np.tile([True, False], len(starting)), spans)[: len(shingles)]


def _templates(chunks: list[_Chunk], least: int) -> pl.Series:
    """The shingles that at least so many inputs have. Counting them by their first bits rules nearly all out."""
    bits = max(8, (sum(len(chunk.words.hashes) for chunk in chunks) * 8 // least).bit_length())
    shift = np.uint64(64 - bits)

    def counted(chunk: _Chunk) -> tuple[Array, Array]:
        shingles, whole = _shingles(chunk.words)
        return shingles, whole & np.repeat(chunk.sample, chunk.words.sizes)[: len(whole)]

    def buckets(chunk: _Chunk) -> Array:
        shingles, wanted = counted(chunk)
        return np.asarray((shingles[wanted] >> shift).view(np.int64))

    counts = np.zeros(2**bits, np.uint32)
    for bucketed in threads.mapped(buckets, chunks):
        np.add.at(counts, bucketed, np.uint32(1))
    is_full = counts >= least
    if not is_full.any():
        return pl.Series(dtype=pl.UInt64)

    def inputs_of_each(chunk: _Chunk) -> pl.DataFrame:
        """One input may repeat a passage."""
        shingles, wanted = counted(chunk)
        places = np.flatnonzero(wanted & is_full[(shingles >> shift).view(np.int64)])
        seen = pl.DataFrame({"shingle": shingles[places], "owner": chunk.words.owners[places]})
        return seen.unique().group_by("shingle").len()

    totals = pl.concat(threads.mapped(inputs_of_each, chunks)).group_by("shingle").sum()
    return totals.filter(pl.col("len") >= least)["shingle"].sort()


def _as_sets(templates: pl.Series, words: Words) -> Words:
    """With the input's number in the high bits, one sort groups the words and brings repeats together."""
    owners = words.owners
    keys = (owners.astype(np.uint64) << (np.uint64(64) - _OWNER_BITS)) | (words.hashes >> _OWNER_BITS)
    if len(templates):
        keys = keys[~_in_template(words, owners, templates.to_numpy())]
    keys.sort()
    keys = keys[np.append(True, keys[1:] != keys[:-1])[: len(keys)]]
    firsts = np.arange(len(words.sizes), dtype=np.uint64) << (np.uint64(64) - _OWNER_BITS)
    return Words(keys << _OWNER_BITS, np.diff(np.searchsorted(keys, firsts), append=len(keys)))


def _in_template(words: Words, owners: Array, templates: Array) -> Array:
    """Marks the words that lie in long passages which many inputs have, unless they are all that an input has."""
    shingles, whole = _shingles(words)
    nearest = templates[np.searchsorted(templates, shingles).clip(max=len(templates) - 1)]
    places = np.flatnonzero(whole & (nearest == shingles))
    marked = np.zeros(len(owners), dtype=bool)
    for shift in range(_SHINGLE):
        marked[places + shift] = True
    covered = np.bincount(owners[marked], minlength=len(words.sizes))
    return np.asarray(marked & ((covered >= _LEAST_TEMPLATE) & (covered < words.sizes))[owners])


def _message_text(value: Any) -> str:
    if isinstance(value, list):
        return "\n".join(map(_message_text, value))
    if not isinstance(value, dict):
        return "" if value is None else str(value)
    if value.get("role") in ("system", "developer"):
        return ""
    return _message_text([member for key, member in value.items() if key not in ("role", "type")])
