"""Reads Caseline's own full-record export back into columns and roles."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import msgspec
import polars as pl

from caseline.core.base import cells
from caseline.core.base.errors import UnreadableFileError
from caseline.core.model.shape import Shape
from caseline.core.settings.sources import Column, LibrarySource, Role, TableSource
from caseline.ingest.readers import Table
from caseline.store.images import REFERENCE, URL

_PARTS: dict[str, Role] = {"input": "input", "expected": "output", "metadata": "metadata"}
_KEYS = {
    *_PARTS,
    "id",
    "failure_class",
    "trace_id",
    "source",
    "release",
    "prompt",
    "added",
    "holdout",
    "version",
}


def is_records(table: Table) -> bool:
    return table.typed and set(table.frame.columns) >= _KEYS


def are_wanted(source: TableSource) -> bool:
    """Whether full records are read as such. A file that has roles of its own is read like any other."""
    return isinstance(source, LibrarySource) or source.layout == "caseline" or not (source.columns or source.layout)


def dataset_settings(table: Table) -> dict[str, Any]:
    """How the records' own dataset graded them."""
    return {name: value for name, value in _settings(table).items() if name in ("grade", "answers", "tolerance")}


def shape(table: Table) -> Shape:
    """Which columns of `flatten` hold the choices and the tools."""
    keys = (_settings(table).get(role) for role in ("choices", "tools"))
    choices, tools = ("input.id" if key == "id" else key for key in keys)
    return Shape(choices=choices, tools=tools)


def grading(table: Table) -> pl.Series | None:
    return table.frame["grading"] if "grading" in table.frame.columns else None


def flatten(table: Table, given: Mapping[str, Column]) -> tuple[Table, dict[str, Column]]:
    """One column for each key of the input, the answer and the metadata, in its old role unless given another."""
    flat = {"id": table.frame["id"]}
    columns = {"id": Column(role="id")}
    for part, role in _PARTS.items():
        try:
            members = [cells.split(cell) for cell in table.frame[part].replace("null", None)]
        except msgspec.ValidationError:
            raise UnreadableFileError(f"In a full record, `{part}` must be an object.") from None
        keys = dict.fromkeys(key for row in members for key in row)
        order = _settings(table).get("inputs") if part == "input" else None
        for key in order if isinstance(order, list) and sorted(order, key=str) == sorted(keys) else keys:
            values = pl.Series([row.get(key) for row in members], dtype=pl.String)
            name = f"{part}.{key}" if key in flat else key
            flat[name] = values
            columns[name] = Column(role=role, key=key, kind="image" if role == "input" and _images(values) else "text")
    taken = {column.role for column in given.values()}
    kept = {name: column for name, column in columns.items() if name not in given and column.role not in taken}
    images = {
        n: c.model_copy(update={"kind": columns[n].kind})
        for n, c in given.items()
        if n in columns and c.role == "input" and c.kind == "text"
    }
    return replace(table, frame=pl.DataFrame(flat)), kept | dict(given) | images


def provenance(table: Table) -> pl.DataFrame:
    """The fields that a case keeps from its record, beside its content."""

    def text(name: str) -> pl.Expr:
        return table.text(name).replace("", None)

    evidence = pl.col("from_evidence") == "true" if "from_evidence" in table.frame.columns else pl.lit(False)
    return table.frame.select(
        pl.col("source", "prompt").replace("null", None),
        failure_class=text("failure_class"),
        trace_id=text("trace_id"),
        release=text("release"),
        added=text("added").str.to_datetime("%+", time_unit="us", time_zone="UTC", strict=False),
        holdout=text("holdout").str.to_lowercase() == "true",
        from_evidence=evidence,
    )


def _settings(table: Table) -> dict[str, Any]:
    """What the records say of their dataset. One that uses no choices, tools or graders says nothing."""
    first = table.frame["settings"].drop_nulls().head(1).to_list() if "settings" in table.frame.columns else []
    settings = cells.loads(first[0]) if first else None
    return settings if isinstance(settings, dict) else {}


def _images(values: pl.Series) -> bool:
    text = values.to_frame().select(cells.decode(pl.first())).to_series()
    stored = text.str.contains(REFERENCE)
    return bool(stored.any() and (stored | text.str.contains(URL) | text.is_in(["", "null"])).all())
