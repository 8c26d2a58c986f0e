"""However a table is saved, its cases and exports are the same."""

import csv
import json

import openpyxl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.ingest.readers.test_round_trip import AWKWARD
from tests.workbench import QA, Workbench

pytestmark = pytest.mark.integration

text = st.lists(st.sampled_from([*AWKWARD, "{{ x }}", "=1+1"]), min_size=1, max_size=4).map("".join).filter(str.strip)
tables = st.lists(st.fixed_dictionaries({"q": text, "note": text | st.just(""), "a": text}), min_size=2, max_size=8)
DIALECTS = {
    "comma.csv": ("utf-8", {}),
    "semicolon.csv": ("utf-8-sig", {"delimiter": ";"}),
    "pipe.csv": ("utf-8", {"delimiter": "|", "quoting": csv.QUOTE_ALL, "lineterminator": "\r"}),
    "tab.tsv": ("utf-16", {"delimiter": "\t", "lineterminator": "\n"}),
}


def save(bench, rows, name):
    path = bench.root / name
    if name in DIALECTS:
        encoding, dialect = DIALECTS[name]
        path.write_bytes(bench.write(rows, name, **dialect).read_bytes().decode().encode(encoding))
    elif name.endswith(".json"):
        path.write_text(json.dumps(rows, indent=1))
    elif name.endswith(".jsonl"):
        bench.write(rows, name)
    else:
        book = openpyxl.Workbook()
        for number, values in enumerate([list(rows[0]), *(map(row.get, rows[0]) for row in rows)], 1):
            for column, value in enumerate(values, 1):
                book.active.cell(number, column, value).data_type = "s"
        book.save(path)


@settings(max_examples=2)
@given(tables)
def test_ids_and_exported_bytes(tmp_path_factory, rows):
    bench, results = Workbench(tmp_path_factory.mktemp("same")), []
    for number, name in enumerate([*DIALECTS, "a.json", "a.jsonl", "a.xlsx"]):
        key = f"d{number}"
        save(bench, rows, name)
        bench.configure(key, sources=[{"upload": name, "columns": QA}])
        assert not bench.build(key).errors
        data = {file: content for file, content in bench.exported(key).items() if file.endswith(".jsonl")}
        results.append((list(bench.cases(key)), data))
    assert len(results[0][0]) == len(rows) and len(results[0][1]) >= 3
    assert all(result == results[0] for result in results)
