"""Cuts texts into words, and hashes those. It works on bytes, as a regular expression would be five times slower."""

import hashlib
import string
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from caseline.core.model import fingerprints

Array = NDArray[Any]
ODD = np.uint64(0x9E3779B97F4A7C15)

UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}\p{Tibetan}ー"
_IN_WORDS = (string.ascii_letters + string.digits + "_").encode()
_FOLDED = bytes(byte if byte in _IN_WORDS or byte > 127 else 0 for byte in range(256)).lower()
"""Lowers ASCII, and makes each ASCII byte that is in no word 0."""
_FIRST_BYTES = np.array([(1 << 8 * number) - 1 for number in range(9)], np.uint64)
_LONG_WORD = 32


class Words(NamedTuple):
    """The hashes of some texts' words, end to end, and how many each text has."""

    hashes: Array
    sizes: Array

    @property
    def owners(self) -> Array:
        """For each word, the place of its text."""
        return np.repeat(np.arange(len(self.sizes), dtype=np.int32), self.sizes)


def hashed_words(texts: pl.Series) -> Words:
    """Words are `\\w+` after NFKC and case folding. In a script without spaces, each pair of characters is one."""
    foreign = (texts.str.len_bytes() != texts.str.len_chars()).arg_true()
    if len(foreign):
        texts = texts.clone().scatter(foreign, _spaced(texts[foreign]))
    joined = texts.str.join(" ").cast(pl.Binary).item()
    data = b"\0" + joined.translate(_FOLDED) + bytes(8)
    in_word = np.frombuffer(data, np.uint8) != 0
    edges = np.flatnonzero(in_word[1:] != in_word[:-1]) + 1
    starts, lengths = edges[::2], edges[1::2] - edges[::2]
    ends = np.cumsum(texts.str.len_bytes().to_numpy().astype(np.int64) + 1)
    return Words(_hashes(data, starts, lengths), np.diff(np.searchsorted(starts, ends), prepend=0))


def _hashes(data: bytes, starts: Array, lengths: Array) -> Array:
    """Eight bytes of every word at a time."""
    from_each_byte: Array = np.ndarray(len(data) - 7, "<u8", data, strides=(1,))
    hashes = _mixed(from_each_byte[starts] & _FIRST_BYTES[np.minimum(lengths, 8)])
    longer = np.flatnonzero(lengths > 8)
    for offset in range(8, _LONG_WORD, 8):
        piece = from_each_byte[starts[longer] + offset] & _FIRST_BYTES[np.minimum(lengths[longer] - offset, 8)]
        hashes[longer] = _mixed(hashes[longer] ^ piece)
        longer = longer[lengths[longer] > offset + 8]
    for place in longer:
        word = data[starts[place] : starts[place] + lengths[place]]
        hashes[place] = int.from_bytes(hashlib.sha256(word).digest()[:8])
    return hashes


def _mixed(values: Array) -> Array:
    """In place. No two values give the same result."""
    for _ in range(2):
        values ^= values >> np.uint64(29)
        values *= ODD
    return values


def _spaced(texts: pl.Series) -> pl.Series:
    """The folded words of texts that are not ASCII, with spaces between them."""
    folded = texts.to_frame("text").select(fingerprints.fold(pl.first())).to_series()
    if not folded.str.contains(f"[{UNSPACED}]").any():
        return folded.str.replace_all(r"[^\w\x00-\x7f]", " ")
    word = pl.col("word")
    unspaced = word.str.contains(f"^[{UNSPACED}]")
    starts = pl.int_ranges(pl.when(unspaced).then((word.str.len_chars().cast(pl.Int64) - 1).clip(1)).otherwise(1))
    pairs = (
        folded.str.extract_all(rf"[{UNSPACED}]+|[\w--{UNSPACED}]+")
        .to_frame("word")
        .with_row_index()
        .explode("word", empty_as_null=True)
        .with_columns(start=starts, unspaced=unspaced)
        .explode("start")
        .select("index", word=pl.when("unspaced").then(word.str.slice("start", 2)).otherwise(word))
    )
    return pairs.group_by("index", maintain_order=True).agg(word.str.join(" "))["word"]
