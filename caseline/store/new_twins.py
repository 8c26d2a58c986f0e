"""Today's twin keys for the cases of format 1, whose keys depended on the order of keys in JSON."""

import polars as pl
from upath import UPath

from caseline.core.base import cells
from caseline.core.model import fingerprints
from caseline.core.model.shape import Shape
from caseline.store import files


def write(stored: pl.LazyFrame, path: UPath) -> None:
    """The log stays as it is. The file has the `new` key for each `old` one that differs."""
    may_hold_objects = pl.col("input").str.slice(1).str.contains("{", literal=True)
    rows = stored.filter(may_hold_objects, pl.col("twin").is_not_null())
    cases = rows.sort("seq").select("input", old="twin").unique("old", keep="first", maintain_order=True).collect()
    if cases.is_empty():
        return
    cases = cases.with_columns(keys=pl.Series([list(cells.split(given)) for given in cases["input"]]))
    renewed = [
        group.select("old", new=fingerprints.twin_keys(group["input"], Shape(tuple(group["keys"][0]))))
        for group in cases.partition_by("keys")
    ]
    changed = pl.concat(renewed).filter(pl.col("old") != pl.col("new"))
    if changed.height and not path.exists():
        files.write_frame(path, changed)
