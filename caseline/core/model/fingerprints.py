"""The hashes of a case: the stem of its id, its twin key, and the digest of its content."""

import functools
import hashlib
import io
from collections.abc import Mapping

import msgspec
import polars as pl
import polars_hash as plh

from caseline.core.base import cells
from caseline.core.model import readiness
from caseline.core.model.shape import Shape

EMPTY_CELLS = ['""', "null"]
STEM_LENGTH = 17
_HASHED_AT_ONCE = 50_000
_EXACT = msgspec.json.Decoder(float_hook=msgspec.Raw)
_SORTED = msgspec.json.Encoder(order="sorted")


def sha256(text: pl.Expr) -> pl.Expr:
    return plh.CryptographicHashingNameSpace(text).sha2_256()


def stem(input_hash: pl.Expr) -> pl.Expr:
    """A generated id, before repeats get their counter."""
    return "c" + input_hash.str.head(STEM_LENGTH - 1)


def as_text(inputs: Mapping[str, pl.Expr]) -> pl.Expr:
    """An input as a CSV file would have given it, so that ids do not depend on the file's format."""
    return cells.pack({key: cells.as_string(cell.replace("null", '""')) for key, cell in inputs.items()})


def digest(input_hash: pl.Expr | None = None) -> pl.Expr:
    """The digest of the `input`, `expected`, `metadata` and `failure_class` columns, and of any `grading`."""
    first = sha256(pl.col("input")) if input_hash is None else input_hash
    rest = pl.col("expected", "metadata", "failure_class").fill_null("")
    return sha256(pl.concat_str(first, rest, "grading", separator="\n", ignore_nulls=True)).str.head(32)


def input_text(cell: pl.Expr) -> pl.Expr:
    """What a cell says, for comparing inputs. Line breaks inside chat messages count as white space."""
    nested = in_key_order(pl.when(~cells.is_string(cell)).then(cell.replace("null", "")))
    return pl.coalesce(
        nested.str.replace_all(r"\\[nrt]", " "), in_key_order(cells.decode(pl.when(cells.is_string(cell)).then(cell)))
    )


def in_key_order(text: pl.Expr) -> pl.Expr:
    """Text that is JSON with objects in it, with their keys sorted. Other text stays as it is."""
    return text.map_batches(_in_key_order, return_dtype=pl.String, is_elementwise=True)


def twin(texts: Mapping[str, pl.Expr]) -> pl.Expr:
    """Equal for inputs that differ only in form, letter case, white space and key order. Null for an empty input."""
    columns = [texts[key] for key in sorted(texts)]
    normal = [fold(text).map_batches(_single_spaced, pl.String, is_elementwise=True) for text in columns]
    joined = pl.concat_str(normal, separator="\n") if len(normal) > 1 else normal[0]
    return pl.when(pl.any_horizontal(text != "" for text in columns)).then(sha256(joined).str.head(32))


def fold(text: pl.Expr) -> pl.Expr:
    """NFKC and case folding."""
    return text.map_batches(_fold, return_dtype=pl.String, is_elementwise=True)


def twin_keys(inputs: pl.Series, shape: Shape) -> pl.Series:
    by_key = cells.unpack(inputs, shape.inputs)
    columns = pl.DataFrame({str(n): column for n, column in enumerate(by_key.values())})
    texts = columns.select(input_text(pl.col(name)).alias(name) for name in columns.columns)  # `twin` reads each twice.
    return texts.select(twin({key: pl.nth(n) for n, key in enumerate(by_key)})).to_series()


def derive(cases: pl.DataFrame, shape: Shape) -> pl.DataFrame:
    """Set the columns that follow from a case's content."""
    twins = twin_keys(cases["input"], shape)
    return readiness.summarized(cases.with_columns(twin=twins, digest=digest()), shape)


def of_rows(rows: pl.DataFrame) -> str:
    """One hash for a frame of short values, in their order."""
    digest = hashlib.sha256()
    for some in rows.iter_slices(_HASHED_AT_ONCE):
        text = io.BytesIO()
        some.write_csv(text, include_header=False)
        digest.update(text.getbuffer())
    return digest.hexdigest()


def _in_key_order(texts: pl.Series) -> pl.Series:
    def ordered(text: str) -> str:
        try:
            return _SORTED.encode(_EXACT.decode(text)).decode()
        except (msgspec.DecodeError, RecursionError):
            return text

    texts = texts.alias("")  # Series methods read a column name like `^…$` as a pattern.
    places = texts.str.contains(r"^\s*(?:\{|\[[^{]*\{)").arg_true()
    if places.is_empty():
        return texts
    return texts.clone().scatter(places, pl.Series([ordered(text) for text in texts[places]]))


def _single_spaced(text: pl.Series) -> pl.Series:
    # Plain searches take a quarter of the time of the pattern, and most texts need no change.
    is_foreign = text.str.len_bytes() != text.str.len_chars()
    uneven = (is_foreign | text.str.contains("  ", literal=True) | text.str.contains(r"[\t-\r]")).arg_true()
    if not uneven.is_empty():
        text = text.clone().scatter(uneven, text[uneven].str.replace_all(r"\s{2,}|[^\S ]", " "))
    return text.str.strip_chars(" ")


def _fold(text: pl.Series) -> pl.Series:
    # Normalizing is twenty times dearer than lowering, and changes no ASCII text.
    lowered = text.str.to_lowercase()
    foreign = (text.str.len_bytes() != text.str.len_chars()).arg_true()
    if foreign.is_empty():
        return lowered
    folded = text[foreign].str.normalize("NFKC").str.to_lowercase().str.replace_many(_foldings())
    return lowered.scatter(foreign, folded)


@functools.cache
def _foldings() -> dict[str, str]:
    """Where case folding goes further than lowering, as from ß to ss."""
    letters = (chr(code) for code in range(0x80, 0x10000))
    return {letter: letter.casefold() for letter in letters if letter.lower() == letter != letter.casefold()}
