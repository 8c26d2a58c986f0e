"""The set of words of each input, without the templates that many inputs share."""

import json
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from caseline.base import cells
from caseline.model import fingerprints
from caseline.model.shape import Shape

_UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}\p{Tibetan}ー"
_SHINGLE = 8
_LEAST_TEMPLATE = 16
_CHUNK = 20_000
ODD = np.uint64(0x9E3779B97F4A7C15)
Array = NDArray[Any]


def texts(inputs: pl.Series, shape: Shape) -> pl.Series:
    """What each input says. Of a chat, that is its messages without the system prompt. Tools on offer say nothing."""
    parts = []
    for key, column in cells.unpack(inputs, shape.inputs).items():
        if key == shape.tools and len(shape.inputs) > 1:
            continue
        column = column.alias("cell")
        text = column.to_frame().select(cells.decode(pl.first().replace("null", '""'))).to_series()
        nested = column.str.contains(r"^[\[{]").arg_true()
        parts.append(
            text.scatter(nested, pl.Series([_message_text(json.loads(c)) for c in column[nested]], dtype=pl.String))
        )
    return pl.select(pl.concat_str([pl.lit(part) for part in parts], separator="\n")).to_series()


def word_sets(inputs: pl.Series, sample: Array) -> tuple[Array, Array]:
    """Each input's distinct words as hashes: all of them in one array, and how many each input has.

    Templates are looked for in the inputs that `sample` marks.
    """
    chunks = [hashed_words(inputs[start : start + _CHUNK]) for start in range(0, len(inputs), _CHUNK)]
    lists = pl.concat(chunks)
    words, sizes = lists.explode(empty_as_null=False).to_numpy(), lists.list.len().to_numpy().astype(np.int64)
    owner = np.repeat(np.arange(len(sizes), dtype=np.int32), sizes)
    keep = ~_in_template(words, owner, sizes, sample)
    words, owner = words[keep], owner[keep]
    # With the input's number in the high bits, one sort groups the words and brings repeats together.
    bits = np.uint64(max(1, len(sizes)).bit_length())
    keys = (owner.astype(np.uint64) << (np.uint64(64) - bits)) | (words >> bits)
    keys.sort()
    keys = _distinct(keys)
    return keys << bits, np.bincount((keys >> (np.uint64(64) - bits)).astype(np.int64), minlength=len(sizes))


def hashed_words(inputs: pl.Series) -> pl.Series:
    """Each text's words in order. In a script without spaces, each pair of characters is a word."""
    folded = inputs.to_frame("text").select(fingerprints.fold(pl.first())).to_series()
    if not folded.str.contains(f"[{_UNSPACED}]").any():
        return folded.str.extract_all(r"\w+").list.eval(pl.element().hash())
    word = pl.col("word")
    unspaced = word.str.contains(f"^[{_UNSPACED}]")
    starts = pl.int_ranges(pl.when(unspaced).then((word.str.len_chars().cast(pl.Int64) - 1).clip(1)).otherwise(1))
    pairs = (
        folded.str.extract_all(rf"[{_UNSPACED}]+|[\w--{_UNSPACED}]+")
        .to_frame("word")
        .with_row_index()
        .explode("word", empty_as_null=True)
        .with_columns(start=starts, unspaced=unspaced)
        .explode("start")
        .select("index", word=pl.when("unspaced").then(word.str.slice("start", 2)).otherwise(word))
    )
    return pairs.group_by("index", maintain_order=True).agg(word.drop_nulls().hash())["word"]


def _in_template(words: Array, owner: Array, sizes: Array, sample: Array) -> Array:
    """Marks the words that lie in long passages which many inputs have, unless they are all that an input has."""
    marked = np.zeros(len(words), dtype=bool)
    last = len(words) - _SHINGLE + 1
    if last < 1:
        return marked
    shingles = words[:last].copy()
    for shift in range(1, _SHINGLE):
        shingles *= ODD
        shingles += words[shift : shift + last]
    whole = (owner[:last] == owner[_SHINGLE - 1 :]) & (sizes >= _LEAST_TEMPLATE)[owner[:last]]
    least = max(4, min(20, int(sample.sum()) // 4))
    counted = whole & sample[owner[:last]]
    frequent = _frequent(shingles[counted], least)
    if not len(frequent):
        return marked
    found = np.flatnonzero(whole & pl.Series(shingles).is_in(pl.Series(frequent).implode()).to_numpy())
    # Count again by input, since one input may repeat a passage.
    seen = pl.DataFrame({"shingle": shingles[found], "owner": owner[found]})
    inputs = seen.filter(pl.Series(counted[found])).group_by("shingle").agg(pl.col("owner").n_unique())
    found = found[seen["shingle"].is_in(inputs.filter(pl.col("owner") >= least)["shingle"].implode()).to_numpy()]
    for shift in range(_SHINGLE):
        marked[found + shift] = True
    covered = np.bincount(owner[marked], minlength=len(sizes))
    result: Array = marked & ((covered >= _LEAST_TEMPLATE) & (covered < sizes))[owner]
    return result


def _frequent(values: Array, least: int) -> Array:
    values.sort()
    found = values[least - 1 :][values[least - 1 :] == values[: max(0, len(values) - least + 1)]]
    return _distinct(found)


def _distinct(ordered: Array) -> Array:
    return np.delete(ordered, np.flatnonzero(ordered[1:] == ordered[:-1]))


def _message_text(value: Any) -> str:
    if isinstance(value, list):
        return "\n".join(map(_message_text, value))
    if not isinstance(value, dict):
        return "" if value is None else str(value)
    if value.get("role") in ("system", "developer"):
        return ""
    return _message_text([member for key, member in value.items() if key not in ("role", "type")])
