"""The same table gives the same cells from every format."""

import csv
import io
import json

import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from caseline.core.base import cells

NAMES = ["question", "the answer", "é", "label"]
AWKWARD = [*",;|\t\"'\n #\\/é😀\u2028", "007", "N/A", "null", "1e5", "1.50", "true", "word", '{"a": 1}', "_x"]


def tables(pieces):
    text = st.lists(pieces, max_size=4).map("".join)

    def of_width(width):
        row = st.lists(text, min_size=width, max_size=width).filter(any)
        return st.lists(row, min_size=1, max_size=5)

    return st.integers(1, len(NAMES)).flatmap(of_width)


ANY_TABLE = tables(st.sampled_from([*AWKWARD, "\r", "\r\n"]) | st.characters(codec="utf-8", min_codepoint=1))


def assert_same_cells(table, rows):
    names = NAMES[: len(rows[0])]
    assert table.frame.columns == names
    found = table.frame.select(table.cell(name).alias(name) for name in names).rows()
    assert found == [tuple(map(cells.dumps, row)) for row in rows]


@pytest.mark.integration
@settings(max_examples=300)
@given(
    ANY_TABLE,
    st.sampled_from(",;\t|"),
    st.sampled_from(["\n", "\r\n", "\r"]),
    st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
    st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]),
)
def test_csv(read, rows, separator, line_end, quoting, encoding):
    width, lines = len(rows[0]), []
    for row in [NAMES[:width], *rows]:
        line = io.StringIO()
        csv.writer(line, delimiter=separator, quoting=quoting).writerow(row)
        lines.append(line.getvalue().removesuffix("\r\n") + line_end)
    # One unquoted column can be ambiguous, and is then rightly refused.
    options = {"separator": "none"} if width == 1 and quoting == csv.QUOTE_MINIMAL else {}
    data = "".join(lines).encode(encoding)
    table = read(data, **options)
    if any("Quotes were read as text" in warning for warning in table.warnings):
        assert separator == "\t"
        table = read(data, quote="double", **options)
    assert_same_cells(table, rows)


@pytest.mark.integration
@given(ANY_TABLE, st.booleans())
def test_json_and_parquet(read, rows, escaped):
    objects = [dict(zip(NAMES, row, strict=False)) for row in rows]
    lines = "\n".join(json.dumps(row, ensure_ascii=escaped) for row in objects)
    parquet = io.BytesIO()
    pl.DataFrame(objects).write_parquet(parquet)
    assert_same_cells(read(json.dumps(objects, ensure_ascii=escaped, indent=1), "f.json"), rows)
    assert_same_cells(read(lines, "f.jsonl"), rows)
    assert_same_cells(read(parquet.getvalue(), "f.parquet"), rows)


# openpyxl writes neither control characters nor a cell of spaces alone faithfully.
@pytest.mark.integration
@settings(max_examples=50)
@given(tables(st.sampled_from(AWKWARD)).filter(lambda rows: not any(c.isspace() for row in rows for c in row)))
def test_xlsx(read, xlsx, rows):
    assert_same_cells(read(xlsx([NAMES[: len(rows[0])], *rows]), "f.xlsx"), rows)


def test_a_column_name_is_never_a_pattern(read):
    row = {"*": "a", "^x$": "b\n", "": "c"}
    parquet = io.BytesIO()
    pq.write_table(pa.Table.from_pylist([row]), parquet)
    for table in (read(json.dumps(row), "f.json"), read(parquet.getvalue(), "f.parquet")):
        assert {name: table.frame.select(table.text(name)).item() for name in table.frame.columns} == row
