"""What a key such as `label`, `source` or `language` says of each case. Filters, samples and breakdowns ask here."""

import msgspec
import polars as pl

from caseline.core.base import cells, words
from caseline.core.base.errors import SettingsError
from caseline.core.settings.files import nearest
from caseline.datasets import case_records
from caseline.datasets.snapshot import Snapshot
from caseline.datasets.visibility import OPEN

_ALWAYS_THERE = ("label", "failure_class", "source", "id", "state")
_ORIGIN = "case.source"
"""Where a case came from, even if it has a column of its own that is named `source`."""
_ID, _STATE = "case.id", "case.state"
"""The same for a case's id, and for the state of its record."""
_FIRST_KEY = r'^\{"(?:[^"\\]|\\.)*":'


def values(snapshot: Snapshot, index: pl.DataFrame, key: str) -> pl.Series:
    """Each indexed case's cell for a key. It is null if the case has none, or an empty one."""
    return _cells(snapshot, index, key).alias("value").replace(['""', "null", "[]"], None)


def items(cell: str) -> list[str]:
    """The cells of a list, such as a case's tags. Any other value is its own only item."""
    if not cell.startswith("["):
        return [cell]
    return [bytes(item).decode() for item in msgspec.json.decode(cell, type=list[msgspec.Raw])]


def as_text(cell: str) -> str:
    return str(cells.loads(cell)) if cell.startswith('"') else cell


def require(snapshot: Snapshot, known: pl.DataFrame, key: str, blame: str = "") -> None:
    """Refuse a key that none of the `known` cases has. The error tells nothing of any other case."""
    shape = snapshot.shape
    is_built_in = key in (*_ALWAYS_THERE, _ORIGIN, _ID, _STATE, shape.output)
    if known.is_empty() or is_built_in or _cells(snapshot, known, key).count():
        return
    objects = snapshot.fetch(known, ["metadata"])["metadata"].unique()
    keys = [
        *_ALWAYS_THERE,
        shape.output,
        *shape.inputs,
        *sorted({name for text in objects for name in cells.split(text)}),
    ]
    raise SettingsError(
        f"{blame}No case of `{snapshot.dataset.key}` has the key `{words.shorten(key, 60)}`. "
        f"The nearest is `{nearest(key, keys)}`."
    )


def _cells(snapshot: Snapshot, index: pl.DataFrame, key: str) -> pl.Series:
    def field(name: str) -> pl.Series:
        return snapshot.fetch(index, [name])[name]

    shape = snapshot.shape
    if key in ("label", shape.output):
        return field("expected").str.replace(_FIRST_KEY, "").str.strip_suffix("}")
    if key == "failure_class":
        return field(key).to_frame().select(cells.encode(pl.first())).to_series()
    if key == _ORIGIN:
        return _origins(snapshot, index)
    if key in shape.inputs:
        return cells.member(field("input"), key)
    if key in (_ID, _STATE) or (key in ("id", "state") and not _is_in_metadata(snapshot, key)):
        ids = field("id")
        found = ids if key in ("id", _ID) else _states(snapshot, ids)
        return found.to_frame().select(cells.encode(pl.first())).to_series()
    members = cells.member(field("metadata"), key)
    if key == "source":
        return members.fill_null(_origins(snapshot, index))
    part, _, inner = key.partition(".")
    if inner and part in ("input", "metadata"):
        return members.fill_null(cells.member(field(part), inner))
    return members


def _is_in_metadata(snapshot: Snapshot, key: str) -> bool:
    """Whether the dataset has a column of its own with this name. Only dev cases decide, as everyone sees those."""
    metadata = snapshot.fetch(snapshot.index.filter(OPEN).select("seq"), ["metadata"])["metadata"]
    return cells.member(metadata, key).count() > 0


def _states(snapshot: Snapshot, ids: pl.Series) -> pl.Series:
    return ids.to_frame().join(case_records.of(snapshot), on="id", how="left", maintain_order="left")["state"]


def _origins(snapshot: Snapshot, index: pl.DataFrame) -> pl.Series:
    """The `name:` of each case's source, or else its dataset, file or trace store, or else `manual`."""
    cases = snapshot.fetch(index, ["owner", "source"])
    names = {owner: cells.dumps(source.label) for owner, source in snapshot.state.sources.items() if source.label}
    named = pl.col("owner").replace_strict(names, default=None, return_dtype=pl.String)
    recorded = [pl.lit(cells.member(cases["source"], key)) for key in ("dataset", "file", "store")]
    manual = pl.when(pl.col("owner").is_null()).then(pl.lit('"manual"'))
    return cases.select(pl.coalesce(named, *recorded, manual)).to_series()
