"""Remembers what people have overruled, so that an edit outlasts a file that agreed with it for a while."""

from dataclasses import dataclass

import polars as pl

from caseline.core.base.access import PIPELINE
from caseline.core.model.shape import Shape
from caseline.datasets.copies import among
from caseline.ingest.merge import fields
from caseline.ingest.merge.fields import Content, Field
from caseline.store.history import CONTENT, History


@dataclass(frozen=True)
class Ruling:
    """A person's value for a field, and the source's values that it has stood against."""

    manual: str | None
    against: frozenset[str | None]


Rulings = dict[Field, Ruling]


def of_cases(history: History, ids: pl.Series, shape: Shape) -> dict[str, Rulings]:
    """The rulings of those cases that have ever differed from their source."""
    edited = history.rows.filter(pl.col("base").is_not_null(), among("id", ids)).select("id").collect()["id"]
    if edited.is_empty():
        return {}
    rows = history.rows.filter(among("id", edited)).select("seq", "id", "author", "base", *CONTENT).collect()
    return {case_id: _replayed(own, shape) for (case_id,), own in rows.sort("seq").group_by("id")}


def upheld(content: Content, rulings: Rulings) -> Content:
    """The content with the person's value wherever the source has gone back to one that was overruled."""
    values = fields.flat(content)
    back = {field: ruling.manual for field, ruling in rulings.items() if values.get(field) in ruling.against}
    return fields.nested(values | back) if back else content


def _replayed(rows: pl.DataFrame, shape: Shape) -> Rulings:
    rulings: Rulings = {}
    before: dict[Field, str | None] = {}
    for row in rows.iter_rows(named=True):
        source, manual = (fields.flat(fields.reshape(one, shape)) for one in (fields.base(row), fields.content(row)))
        for field in {*source, *manual, *rulings}:
            value = manual.get(field)
            if value != source.get(field):
                earlier = rulings[field].against if field in rulings else frozenset()
                rulings[field] = Ruling(value, (earlier | {source.get(field)}) - {value})
            elif value != before.get(field) and row["author"] != PIPELINE.name:  # A person took the source's value.
                rulings.pop(field, None)
        before = manual
    return rulings
