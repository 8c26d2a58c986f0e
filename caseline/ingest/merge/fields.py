"""The field-by-field merge of one case that both a person and its source have touched."""

from collections.abc import Mapping
from typing import Any

import polars as pl

from caseline.core.base import cells
from caseline.core.model import fingerprints
from caseline.core.model.shape import Shape
from caseline.store.history import CONTENT, SOURCE_DIGEST

Content = dict[str, str | None]
Field = tuple[str, ...]
"""Such as `("expected",)` or `("input", "question")`."""


def content(case: Mapping[str, Any]) -> Content:
    return {field: case[field] for field in CONTENT}


def base(case: Mapping[str, Any]) -> Content:
    """What the source last gave for a stored case."""
    return dict.fromkeys(CONTENT) | (cells.loads(case["base"]) or content(case))


def three_way(original: Content, mine: Content, theirs: Content, shape: Shape) -> tuple[Content, list[str]]:
    """The source's new content with the manual changes on top, and the fields that both changed."""
    old, manual, new = (flat(reshape(version, shape)) for version in (original, mine, theirs))
    edited = [field for field in dict.fromkeys([*old, *manual]) if old.get(field) != manual.get(field)]
    conflicts = [".".join(f) for f in edited if new.get(f) not in (old.get(f), manual.get(f))]
    return nested(new | {field: manual.get(field) for field in edited}), conflicts


def nested(values: Mapping[Field, str | None]) -> Content:
    """The reverse of `flat`."""

    def part(name: str) -> dict[str, str]:
        return {field[1]: cell for field, cell in values.items() if field[0] == name and cell is not None}

    return {
        "input": cells.join(part("input")),
        "expected": values[("expected",)],
        "metadata": cells.join(part("metadata")),
        "failure_class": values[("failure_class",)],
        "grading": cells.join(part("grading")) if part("grading") else None,
    }


def reshape(case: Content, shape: Shape) -> Content:
    """Content under a dataset's present keys. An input that has no place left becomes metadata."""
    inputs, metadata = cells.split(case["input"]), cells.split(case["metadata"])
    gone = [key for key in inputs if key not in shape.inputs]
    added = [key for key in shape.inputs if key not in inputs and key not in metadata]
    if len(gone) == len(added) == 1:
        inputs[added[0]] = inputs.pop(gone[0])
    kept = {key: inputs.pop(key, "") or metadata.pop(key, '""') for key in shape.inputs}
    answer = next(iter(cells.split(case["expected"]).values()), None)
    return case | {
        "input": cells.join(kept),
        "expected": answer and cells.join({shape.output: answer}),
        "metadata": cells.join(metadata | inputs),
    }


def reshaped(cases: pl.DataFrame, shape: Shape) -> pl.DataFrame:
    rows = [reshape(case, shape) for case in cases.select(CONTENT).to_dicts()]
    return cases.with_columns(pl.DataFrame(rows, dict.fromkeys(CONTENT, pl.String)))


def rewritten(old: pl.DataFrame, new: pl.DataFrame, shape: Shape) -> pl.DataFrame:
    """Cases with new content, row by row. What their source last gave is kept for the next merge."""
    source_content = old.select(pl.coalesce("base", pl.struct(CONTENT).struct.json_encode())).to_series()
    differs = pl.col("digest") != pl.col(SOURCE_DIGEST)
    return fingerprints.derive(new, shape).with_columns(base=pl.when(differs).then(source_content))


def flat(case: Content) -> dict[Field, str | None]:
    """Each field that merges by itself."""
    fields: dict[Field, str | None] = {(name,): case[name] for name in ("expected", "failure_class")}
    for name in ("input", "metadata", "grading"):
        fields |= {(name, key): cell for key, cell in cells.split(case[name]).items()}
    return fields
