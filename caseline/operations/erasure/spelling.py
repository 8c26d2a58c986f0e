"""Finds a text however it is spelled: in any letter case, Unicode form, white space, quoting or escaping."""

import html
import re
from collections.abc import Sequence
from urllib.parse import unquote

import polars as pl

from caseline.core.base import cells
from caseline.core.model import fingerprints

_KEYS = r'([{,])"(?:[^"\\]|\\.)*":'
_ESCAPED = r"\\u[0-9a-fA-F]{4}|%[0-9a-fA-F]{2}|&#?\w+;"
_INVISIBLE = r"[\p{Cf}\u0307]"
"""Soft hyphens, zero-width spaces and direction marks, and the dot that is left when İ is lowered."""


def in_text(columns: Sequence[str], text: str) -> pl.Expr:
    """Whether some columns of plain text hold a text."""
    return _holds(pl.concat_str(pl.col(columns), separator="\0", ignore_nulls=True), text)


def in_json(columns: Sequence[str], text: str) -> pl.Expr:
    """Whether a value in some columns of JSON holds a text. A column's name must not match all of its cases."""
    values = pl.col(columns).str.replace_all(_KEYS, "$1")
    return _holds(pl.concat_str(values, separator="\0", ignore_nulls=True), text)


def holds(content: str, text: str) -> bool:
    return bool(pl.select(_holds(pl.lit(content), text)).item())


def is_blank(text: str) -> bool:
    """Whether a text has nothing to search for, and so would match everything."""
    return not pl.select(_comparable(pl.lit(text))).item().strip()


def _holds(searched: pl.Expr, text: str) -> pl.Expr:
    """A backslash may start an escape or be the text's own, so both readings are tried."""
    wanted = pl.select(_comparable(pl.lit(text))).item()
    with_breaks = pl.select(_comparable(_with_breaks(pl.lit(cells.dumps(text)[1:-1])))).item()
    escaped = pl.when(searched.str.contains("\\", literal=True)).then(searched)
    as_written = _comparable(searched).str.contains(wanted, literal=True)
    unescaped = _comparable(_with_breaks(escaped)).str.contains(with_breaks, literal=True).fill_null(False)
    return as_written | unescaped if with_breaks.strip() else as_written


def _with_breaks(text: pl.Expr) -> pl.Expr:
    return text.str.replace_all(r"\\+[nrt]", " ")


def _comparable(text: pl.Expr) -> pl.Expr:
    folded = fingerprints.fold(text.map_batches(_unescaped, pl.String, is_elementwise=True))
    plain = folded.str.replace_all(rf"{_INVISIBLE}|\\", "").str.replace_all(r"\p{Pd}", "-")
    plain = plain.str.replace_all(r"[\u2018\u2019\u02bc]", "'").str.replace_all(r'[\u201c\u201d\u201e]|""', '"')
    return plain.str.replace_all(r"\s{2,}|[^\S ]", " ")


def _unescaped(texts: pl.Series) -> pl.Series:
    """With the escapes of JSON, URLs and HTML read as their characters."""

    def read(text: str) -> str:
        text = re.sub(r"\\+u([0-9a-fA-F]{4})", lambda escape: chr(int(escape[1], 16)), text)
        whole = text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
        return re.sub(r"&#?\w+;", lambda entity: html.unescape(entity[0]), unquote(whole))

    places = texts.str.contains(_ESCAPED).arg_true()
    if places.is_empty():
        return texts
    return texts.clone().scatter(places, pl.Series([read(text) for text in texts[places]]))
