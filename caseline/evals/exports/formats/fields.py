"""The parts of a line that several formats share, as columns of cells."""

import itertools
import json
import re
from collections.abc import Callable, Mapping

import polars as pl

from caseline.core.base import cells
from caseline.core.model.shape import Shape

_LINE_BREAKS = {"\u2028": r"\u2028", "\u2029": r"\u2029", "\u0085": r"\u0085"}
_NEEDLESS_ESCAPE = r"\\/|\\u00(?:0[aA]|[2-7][0-9a-fA-F])"
_ANY_ESCAPE = re.compile(rf"({_NEEDLESS_ESCAPE})|\\.")


def finish(cases: pl.DataFrame, members: Mapping[str, pl.Expr]) -> pl.Series:
    """The lines that have these members, in this order."""
    lines = packed(cases, members)
    # JSON allows these raw, but `str.splitlines` and some editors cut at them.
    broken = lines.str.contains(f"[{''.join(_LINE_BREAKS)}]").arg_true()
    return lines if broken.is_empty() else lines.scatter(broken, lines[broken].str.replace_many(_LINE_BREAKS))


def packed(cases: pl.DataFrame, members: Mapping[str, pl.Expr], ending: pl.Expr | None = None) -> pl.Series:
    """Objects as `cells.pack` makes them, in this order, with each text copied once. `ending` stands for the `}`."""
    named = {str(place): member for place, member in enumerate(members.values())}
    columns = cases.lazy().with_columns(**named).select(*named).collect()
    parts, has_earlier = [pl.lit("{")], pl.lit(False)
    for key, column in zip(members, columns, strict=True):
        if column.null_count() == len(column):
            continue
        is_set = pl.col(column.name).is_not_null() if column.has_nulls() else pl.lit(True)
        name = f"{cells.dumps(key)}:"
        parts += [pl.when(is_set & has_earlier).then(pl.lit(f",{name}")).when(is_set).then(pl.lit(name))]
        parts += [pl.col(column.name)]
        has_earlier = has_earlier | is_set if column.has_nulls() else is_set
    whole = pl.concat_str(*parts, pl.lit("}") if ending is None else ending, ignore_nulls=True)
    return columns.with_columns(line=whole)["line"]


def redo(column: pl.Series, rows: pl.Series, rewrite: Callable[[str], str]) -> pl.Series:
    """The column with a few rows rewritten in Python."""
    at = rows.fill_null(False).arg_true()
    if at.is_empty():
        return column
    return column.clone().scatter(at, pl.Series([rewrite(cell) for cell in column[at]], dtype=pl.String))


def each(column: pl.Series, convert: Callable[[str], str | None]) -> pl.Series:
    """The column with every cell that is not null converted in Python. Equal cells are converted once."""
    if column.null_count() == len(column):
        return column
    distinct = column.drop_nulls().unique()
    converted = pl.Series([convert(cell) for cell in distinct.to_list()], dtype=pl.String)
    return column.replace_strict(distinct, converted, default=None, return_dtype=pl.String)


def respell(objects: pl.Series) -> pl.Series:
    """JSON text with ASCII written plainly, so that a search for `file://` also finds `file:\\/\\/`."""

    def plain(escape: re.Match[str]) -> str:
        return cells.dumps(json.loads(f'"{escape[0]}"'))[1:-1] if escape[1] else escape[0]

    return redo(objects, objects.str.contains(_NEEDLESS_ESCAPE), lambda text: _ANY_ESCAPE.sub(plain, text))


def inputs(cases: pl.DataFrame, shape: Shape) -> dict[str, pl.Series]:
    """Each input column's cells."""
    objects = respell(cases["input"])
    # Only a key that starts with a colon can give a separator that overlaps itself.
    if len(shape.inputs) == 1 or any(key.startswith(":") for key in shape.inputs):
        return cells.unpack(objects, shape.inputs)
    columns, unsure = _cut(objects, sorted(shape.inputs))
    if not unsure.is_empty():
        for key, parsed in cells.unpack(objects[unsure], shape.inputs).items():
            columns[key] = columns[key].scatter(unsure, parsed)
    return {key: columns[key] for key in shape.inputs}


def _cut(objects: pl.Series, keys: list[str]) -> tuple[dict[str, pl.Series], pl.Series]:
    """Cells found by cutting at each `,"key":`, which is faster than parsing, and the rows in doubt."""
    columns = {}
    rest = objects.str.slice(len(f"{{{cells.dumps(keys[0])}:")).str.head(-1)
    sure = objects.str.starts_with(f"{{{cells.dumps(keys[0])}:")
    for key, following in itertools.pairwise(keys):
        separator = f",{cells.dumps(following)}:"
        sure &= rest.str.count_matches(separator, literal=True) == 1
        columns[key], rest = rest.str.splitn(separator, 2).struct.unnest().get_columns()
    return columns | {keys[-1]: rest}, (~sure).arg_true()


def text(column: pl.Series) -> pl.Series:
    """Cells as string cells: JSON null is empty text, and any other value is its JSON text."""
    if column.alias("").str.starts_with('"').all():
        return column
    cell = pl.first()
    as_text = pl.when(cell == "null").then(pl.lit('""')).otherwise(cells.as_string(cell))
    return column.to_frame().select(as_text).to_series()


def answer(cases: pl.DataFrame, shape: Shape) -> pl.Series:
    """The expected answer as a string cell, since each tool coerces other types in its own way."""
    return text(cells.unpack(respell(cases["expected"]), [shape.output])[shape.output])


def text_keys(shape: Shape) -> list[str]:
    return [key for key in shape.inputs if key not in shape.images]


def label(key: str, shape: Shape) -> str:
    """What precedes a column's text in a prompt. A lone text column needs no name."""
    return f"{key}: " if len(text_keys(shape)) > 1 else ""


def joined(columns: Mapping[str, pl.Series], shape: Shape) -> pl.Series:
    """The text columns as one string cell, a paragraph each."""
    keys = text_keys(shape)
    if len(keys) == 1:
        return text(columns[keys[0]])
    if not keys:
        return pl.repeat('""', len(columns[shape.inputs[0]]), eager=True)
    paragraphs = [
        pl.lit(cells.dumps(label(key, shape))[1:-1]) + pl.lit(text(columns[key])).str.slice(1).str.head(-1)
        for key in keys
    ]
    return pl.select(pl.lit('"') + pl.concat_str(paragraphs, separator=r"\n\n") + pl.lit('"')).to_series()


def optional(column: pl.Expr) -> pl.Expr:
    """Plain text as string cells, where null leaves the key out."""
    return pl.when(column.is_not_null()).then(cells.encode(column))


def metadata(cases: pl.DataFrame, own: Mapping[str, pl.Expr], extra: Mapping[str, pl.Expr]) -> pl.Expr:
    """One object of the export's keys and the case's metadata. A key that clashes gets a prefix.

    The keys in `own` always clash, and those in `extra` only in a case that has a value for them.
    """
    given = _renamed(cases["metadata"].fill_null("{}"), list(own), pl.repeat(True, cases.height, eager=True))
    for is_set in cases.select(value.is_not_null().alias(key) for key, value in extra.items()):
        if is_set.any():
            given = _renamed(given, [is_set.name], is_set)
    rest = pl.lit(given).str.slice(1)
    comma = pl.when(rest != "}").then(pl.lit(","))
    return pl.lit(packed(cases, {**own, **extra}, pl.concat_str(comma, rest, ignore_nulls=True)))


def _renamed(objects: pl.Series, keys: list[str], rows: pl.Series) -> pl.Series:
    def rename(members: str) -> str:
        found = cells.split(members)
        for key in [key for key in keys if key in found]:
            free = key
            while free in found:
                free = f"metadata_{free}"
            found[free] = found.pop(key)
        return cells.join(found)

    return redo(objects, rows & objects.str.contains_any([f'"{key}":' for key in keys]), rename)
