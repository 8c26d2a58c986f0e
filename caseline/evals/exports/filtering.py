"""Takes cases out of an export's data file, and leaves the bytes of the others as they are."""

import io
import re
from collections.abc import Callable, Collection
from typing import NamedTuple

import msgspec
import polars as pl

from caseline.core.base import cells
from caseline.evals.exports.formats import csv, support

SUPPORT_FILES = ("_support.py", "_support.cjs")
_SCRIPT = re.compile(rb'"disableVarExpansion":true,"transformVars":("(?:[^"\\]|\\.)*+")')


class Filtered(NamedTuple):
    """What is left of a data file."""

    data: bytes
    cases: int
    removed: list[str | None]
    """The id of each case that was taken out, where the format has ids."""


class _Marks(msgspec.Struct):
    case_id: str | None = None
    case_id_json: str | None = None


class _Marked(msgspec.Struct):
    metadata: _Marks


class _Named(msgspec.Struct):
    name: str


class _Record(msgspec.Struct):
    id: str


def _in_metadata(line: bytes) -> str | None:
    marks = msgspec.json.decode(line, type=_Marked).metadata
    return marks.case_id or cells.loads(marks.case_id_json)


def _in_name(line: bytes) -> str:
    return msgspec.json.decode(line, type=_Named).name


def _in_id(line: bytes) -> str:
    return msgspec.json.decode(line, type=_Record).id


_ID_OF_LINE: dict[str, Callable[[bytes], str | None]] = {
    "promptfoo": _in_metadata,
    "inspect": _in_metadata,
    "deepeval": _in_name,
    "full": _in_id,
    "risicare": _in_id,
}
WITH_IDS = (*_ID_OF_LINE, "csv", "parquet")
"""The formats whose files say which case each row is."""


def without_ids(form: str, data: bytes, ids: Collection[str]) -> Filtered:
    if form == "parquet":
        return _parquet_without(data, ids)
    if form == "csv":
        return _csv_without(data, ids)
    identified = [(_ID_OF_LINE[form](line), line) for line in io.BytesIO(data)]
    kept = [line for case_id, line in identified if case_id not in ids]
    return Filtered(b"".join(kept), len(kept), [case_id for case_id, _ in identified if case_id in ids])


def only_lines(data: bytes, allowed: Collection[bytes]) -> Filtered:
    """For a format without ids."""
    lines = list(io.BytesIO(data))
    kept = [line for line in lines if line in allowed]
    return Filtered(b"".join(kept), len(kept), [None] * (len(lines) - len(kept)))


def only_labels(name: str, data: bytes, stays: Callable[[str], bool]) -> bytes:
    """Support files list a classification set's labels, and so does the script in the first line for Promptfoo."""
    if name.endswith(SUPPORT_FILES):
        return support.only_labels(data.decode(), stays).encode()
    first, newline, rest = data.partition(b"\n")
    if not (script := _SCRIPT.search(first)):
        return data
    code = msgspec.json.decode(script[1], type=str)
    if (kept := support.only_labels(code, stays)) == code:
        return data
    return first[: script.start(1)] + cells.dumps(kept).encode() + first[script.end(1) :] + newline + rest


def _parquet_without(data: bytes, ids: Collection[str]) -> Filtered:
    rows = pl.read_parquet(data)
    is_erased = rows["id"].is_in(list(ids))
    if not is_erased.any():
        return Filtered(data, rows.height, [])
    buffer = io.BytesIO()
    rows.filter(~is_erased).write_parquet(buffer)
    return Filtered(buffer.getvalue(), int((~is_erased).sum()), rows["id"].filter(is_erased).to_list())


def _csv_without(data: bytes, ids: Collection[str]) -> Filtered:
    rows = pl.read_csv(data, has_header=False, infer_schema=False).fill_null("")
    plain = pl.DataFrame({"id": list(ids)}, {"id": pl.String})
    as_written = dict(plain.select(csv.as_text(pl.col("id")).alias("cell"), "id").rows())
    first = rows.to_series()
    is_erased = first.is_in(list(as_written)).scatter(0, False)  # The header is no case.
    if not is_erased.any():
        return Filtered(data, rows.height - 1, [])
    kept = rows.filter(~is_erased)
    return Filtered(csv.written(kept), kept.height - 1, [as_written[cell] for cell in first.filter(is_erased)])
