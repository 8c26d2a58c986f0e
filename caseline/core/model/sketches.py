"""Hashes that know an input again after a small correction, and from which it cannot be read.

Each is of the whole input less one character or one word. Two inputs that differ by one slip or one word share a hash.
"""

import re
from collections.abc import Collection, Iterable, Iterator
from functools import lru_cache
from hashlib import sha256

import polars as pl

from caseline.core.model import fingerprints, gists
from caseline.core.model.gists import GIST

_BY_CHARACTER = range(8, 400)
_LEAST_WORDS = 8
"""In a shorter input, another word makes another question."""
_LONG_GIST = 80
_LEAST_WITHOUT_NUMBERS = 16
_MOST_ADDED_WORDS = 3
_MOST_NEIGHBOURS = 5000
_START_LENGTH = 24
_WORD = re.compile(r"[\u0e00-\u0eff\u3040-\u30ff\u3400-\u9fff]|[^\W\d\u0e00-\u0eff\u3040-\u30ff\u3400-\u9fff]+")
_BARE = GIST.str.replace_all(gists.DIGITS, "")
_ENDS = [
    "<" + fingerprints.sha256(_BARE.str.head(4)).str.head(2),
    ">" + fingerprints.sha256(_BARE.str.tail(4)).str.head(2),
]
"""One byte for each end of an input. A small correction leaves one end alone, so most inputs need no closer look."""
_START = pl.when(GIST.str.len_chars() >= _START_LENGTH).then(
    "^" + fingerprints.sha256(GIST.str.head(_START_LENGTH)).str.head(4)
)
"""Two bytes for how an input begins, which is all that a half-written file has of its last row."""


def of_each(owners: pl.Series, going: pl.DataFrame, staying: pl.DataFrame) -> dict[str, tuple[str, ...]]:
    """The hashes of each owner's inputs, less those that an input which stays has too, as two of one template would.

    Both frames are from `gists.of`.
    """
    ends = going.select(end.alias(str(place)) for place, end in enumerate(_ENDS)).rows()
    neighbours = staying.filter(_has_an_end({end for pair in ends for end in pair})).head(_MOST_NEIGHBOURS)
    templates = {_without_digits(gist) for gist in neighbours["gist"]}
    shared: set[str] = set()
    for text, gist, numbers in neighbours.iter_rows():
        variants = list(_variants(text, gist))
        shared.update(_hashed(variants, numbers), _hashed(variants, None))
    sketches: dict[str, set[str]] = {}
    for owner, own_ends, (text, gist, numbers) in zip(owners, ends, going.iter_rows(), strict=True):
        bare = _without_digits(gist)
        numbers_matter = bare in templates or len(bare) < _LEAST_WITHOUT_NUMBERS
        if gist and (hashes := set(_hashed(_variants(text, gist), numbers if numbers_matter else None)) - shared):
            sketches.setdefault(owner, set()).update(hashes, own_ends)
    starts = going.select(owner=owners, start=_START).drop_nulls()
    for owner, start in starts.join(staying.select(start=_START), on="start", how="anti").iter_rows():
        sketches.setdefault(owner, set()).add(start)
    return {owner: tuple(sorted(hashes)) for owner, hashes in sketches.items()}


def recognised(inputs: pl.DataFrame, hashes: Collection[str]) -> list[int]:
    """The places of the inputs that are a small correction of a sketched one. The frame is from `gists.of`."""
    places = []
    for place, text, gist, numbers in inputs.with_row_index().filter(_has_an_end(hashes)).iter_rows():
        variants = [*_variants(text, gist), *_shortened(text)]
        if any(hashed in hashes for salt in (numbers, None) for hashed in _hashed(variants, salt)):
            places.append(place)
    return places


def begun(inputs: pl.DataFrame, hashes: Collection[str]) -> list[int]:
    """The places of the inputs that begin as a sketched one did."""
    starts = [hashed for hashed in hashes if hashed[0] == "^"]
    return inputs.select(_START.is_in(starts).arg_true()).to_series().to_list()


def _has_an_end(hashes: Collection[str]) -> pl.Expr:
    ends = [hashed for hashed in hashes if hashed[0] in "<>"]
    return pl.any_horizontal(end.is_in(ends) for end in _ENDS)


def _variants(text: str, gist: str) -> Iterator[str]:
    """An input without its digits: whole, less each character, and less each word."""
    bare, words = _without_digits(gist), _word_hashes(text)
    yield f"gist {bare}"
    if len(bare) in _BY_CHARACTER and (len(bare) <= _LONG_GIST or len(words) < _LEAST_WORDS):
        yield from (f"gist {bare[:place]}{bare[place + 1 :]}" for place in range(len(bare)))
    if len(words) >= _LEAST_WORDS:
        total = sum(words)
        yield from (f"words {total - word}" for word in {0, *words})


def _shortened(text: str) -> Iterator[str]:
    """An input without a few words at its start or its end."""
    words = _word_hashes(text)
    for number in range(2, _MOST_ADDED_WORDS + 1):
        yield from (f"words {sum(kept)}" for kept in (words[number:], words[:-number]) if len(kept) >= _LEAST_WORDS)


def _hashed(variants: Iterable[str], numbers: str | None) -> Iterator[str]:
    """With `numbers`, the hashes fit only an input that has the same ones."""
    return (sha256(f"{numbers!r} {variant}".encode()).hexdigest()[:16] for variant in variants)


def _without_digits(gist: str) -> str:
    return re.sub(gists.DIGITS, "", gist)


def _word_hashes(text: str) -> list[int]:
    return [_word_hash(word) for word in _WORD.findall(text)]


@lru_cache(maxsize=50_000)
def _word_hash(word: str) -> int:
    return int.from_bytes(sha256(word.encode()).digest()[:8])
