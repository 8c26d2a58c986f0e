import io
from datetime import date, datetime
from decimal import Decimal

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

PNG = b"\x89PNG\r\n\x1a\n"
URI = '"data:image/png;base64,iVBORw0KGgo="'


def parquet(*values, kind=None):
    saved = io.BytesIO()
    pq.write_table(pa.table({"v": pa.array(values, kind)}), saved)
    return saved.getvalue()


@pytest.mark.parametrize(
    ("value", "kind", "cell"),
    [
        ('é "x"\n', None, r'"é \"x\"\n"'),
        ("x", pa.dictionary(pa.int8(), pa.string()), '"x"'),
        (2**64 - 1, pa.uint64(), "18446744073709551615"),
        (0.1, pa.float32(), "0.1"),
        (Decimal("1.50"), None, "1.50"),
        (date(2024, 1, 2), None, '"2024-01-02"'),
        (datetime(2024, 1, 2, 3, 4), None, '"2024-01-02T03:04:00"'),
        ([{"role": "user", "content": "Hi"}], None, '[{"role":"user","content":"Hi"}]'),
        ([1, 2], pa.list_(pa.int8(), 2), "[1,2]"),
        ([("k", 1)], pa.map_(pa.string(), pa.int8()), '{"k":1}'),
        (PNG, None, URI),
        ({"bytes": PNG, "path": "a.png"}, None, URI),
        ([{"bytes": PNG, "path": None}], None, f"[{URI}]"),
    ],
)
def test_values_become_cells(read, value, kind, cell):
    assert read(parquet(value, None, kind=kind), "f.parquet").frame["v"].to_list() == [cell, "null"]


def test_nan_becomes_null_with_a_warning(read):
    table = read(parquet(float("nan")), "f.parquet")
    assert table.frame.item() == "null"
    assert "NaN" in table.warnings[0]


def test_a_schema_alone_gives_no_rows(read):
    assert read(parquet(kind=pa.string()), "f.parquet").frame.shape == (0, 1)


def test_what_is_not_an_image_is_refused(refusal):
    assert 'row 2, column "v": the value is binary' in refusal(parquet(PNG, b"\0"), "f.parquet")
    assert "path without its bytes" in refusal(parquet({"bytes": None, "path": "a.png"}), "f.parquet")


def test_limits_count_what_is_unpacked(refusal):
    assert "`workbook_size`" in refusal(parquet(*["x" * 1000] * 500), "f.parquet", {"workbook_size": "100kB"})
    repeated = parquet(*["x" * 1000] * 500, kind=pa.dictionary(pa.int8(), pa.string()))
    assert "`workbook_size`" in refusal(repeated, "f.parquet", {"workbook_size": "100kB"})
    assert "`cell_size`" in refusal(parquet("x" * 1000), "f.parquet", {"cell_size": 100})
    assert "`json_depth`" in refusal(parquet([[[1]]]), "f.parquet", {"json_depth": 2})
