"""The formats that are for no eval tool: Parquet, CSV, and lines for fine-tuning."""

import base64
import csv
import importlib.util
import io
import json
import re

import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import caseline
from caseline.core.model.shape import Shape
from caseline.core.settings.grading import Policy
from caseline.evals.exports.formats import FORMATS
from tests.evals.exports.test_formats import PNG
from tests.support import unavailable
from tests.workbench import WITH_ID, table

CHAT = [{"role": "system", "content": "Be brief"}, {"role": "user", "content": "Where is 7?"}]


def test_parquet_has_nested_columns_and_one_schema_for_all_sets(bench):
    rows = [{"id": f"r{n}", "q": [CHAT[0], {"role": "user", "content": f"{n}"}], "a": "007", "n": n} for n in range(20)]
    rows[3] |= {"tags": ["x"], "mixed": 1, "big": 2**70}
    rows[4] |= {"mixed": "1"}
    bench.upload(rows, WITH_ID, "a.jsonl", exports=["parquet"])
    bench.load()
    grading = {"context": ["One"], "expected_tools": [{"name": "find", "arguments": {"id": 7}}]}
    caseline.open(bench.root).dataset("d").edit("r3", grading=grading)
    assert "No one Parquet type holds all values of `metadata.big`, `metadata.mixed`" in " ".join(
        bench.build().warnings
    )
    frames = [pl.read_parquet(data) for name, data in bench.exported().items() if name.endswith(".parquet")]
    assert len(frames) == 3 and frames[0].schema == frames[1].schema == frames[2].schema
    found = {row["id"]: row for row in pl.concat(frames).to_dicts()}
    assert found["r3"] == {
        "id": "r3",
        "input": {"q": rows[3]["q"]},
        "expected": {"a": "007"},
        "grading": {"context": ["One"], "expected_tools": [{"name": "find", "arguments": '{"id":7}'}]},
        "metadata": {"n": 3, "tags": ["x"], "mixed": "1", "big": str(2**70)},
        "failure_class": None,
    }
    assert (found["r4"]["metadata"]["mixed"], found["r4"]["grading"]) == ('"1"', None)


def read_csv(content):
    return list(csv.reader(io.StringIO(content.decode("utf-8-sig"), newline="")))


def test_csv_is_flat_and_runs_no_formula(bench, cli):
    rows = [
        {"id": "a", "q": "=1+1", "a": "007", "@note": "-5"},
        {"id": "b", "q": 'Zoë, "x"\n', "a": "+49 30", "@note": ""},
    ]
    bench.upload(rows, WITH_ID)
    bench.load()
    assert "2 cells start like a formula" in cli("export", "d", "--format", "csv", "--out", "out.csv").err
    content = (bench.root / "out.csv").read_bytes()
    assert content.startswith(b'\xef\xbb\xbf"id"')
    assert read_csv(content) == [
        ["id", "q", "a", "'@note"],
        ["a", "'=1+1", "007", "-5"],
        ["b", 'Zoë, "x"\n', "'+49 30", ""],
    ]
    cli("export", "d", "--format", "csv", "--version", 1, "--out", "out.csv")
    (bench.root / "out.csv").write_bytes(content + b"a row that someone typed")
    assert "is no export" in cli("export", "d", "--format", "csv", "--out", "out.csv", status=1).err


@settings(max_examples=60)
@given(st.lists(st.text("=+-@' \t\r\n1a\",", min_size=1, max_size=5), min_size=1, max_size=8))
def test_every_csv_cell_is_text_and_can_be_had_back(texts):
    nothing = dict.fromkeys(["expected", "grading", "metadata", "failure_class"], pl.lit(None, pl.String))
    cases = pl.DataFrame({"id": "c", "input": [json.dumps({"input": text}) for text in texts]}).with_columns(**nothing)
    form = FORMATS["csv"]
    for text, (_, cell, _) in zip(
        texts, read_csv(form.content(form.prepare(cases, Shape(), Policy())))[1:], strict=True
    ):
        assert not re.match(r"\s*[=+@]|\s*-(?!1+\Z)|[\t\r]", cell)
        assert (cell[1:] if re.match(r"'([\s']*[=+@-]|'*[\t\r])", cell) else cell) == text


def test_fine_tuning_lines_end_with_the_reply_and_warn_of_any_split_but_train(bench, cli):
    bench.upload([{"id": f"r{n}", "q": CHAT, "a": "It shipped"} for n in range(3)], WITH_ID, "a.jsonl")
    bench.load()
    dataset = caseline.open(bench.root).dataset("d")
    dataset.edit("r1", expected=None, grading={"expected_tools": [{"name": "find", "arguments": {"id": 7}}]})
    dataset.edit("r2", expected=None, grading={"rubric": "Is polite"})
    bench.configure(split={"train": 1})
    assert "Export the split `train`" in cli("export", "d", "--format", "openai", status=1).err
    printed = cli("export", "d", "--format", "openai", "--split", "train")
    call = {"id": "call_1", "type": "function", "function": {"name": "find", "arguments": '{"id":7}'}}
    assert sorted(printed.lines, key=str) == [
        {"messages": [*CHAT, {"role": "assistant", "content": "It shipped"}]},
        {"messages": [*CHAT, {"role": "assistant", "tool_calls": [call]}]},
    ]
    assert "1 case is left out" in printed.err
    assert "fine-tuning" not in printed.err


def test_a_fine_tuning_line_holds_its_image(bench, cli):
    (bench.root / "dot.png").write_bytes(PNG)
    bench.upload([{"p": "dot.png", "a": "a dot"}] * 2, {"p": {"role": "input", "kind": "image"}, "a": "output"})
    bench.configure(split={"train": 1})
    bench.load()
    [part] = cli("export", "d", "--format", "openai", "--split", "train").lines[0]["messages"][0]["content"]
    assert part == {
        "type": "image_url",
        "image_url": {"url": f"data:image/png;base64,{base64.b64encode(PNG).decode()}"},
    }


def test_full_is_the_plain_name_of_risicare(bench, cli):
    bench.upload(table(5), WITH_ID)
    bench.load()
    printed = cli("export", "d", "--format", "full")
    assert printed == cli("export", "d", "--format", "risicare") and len(printed.lines) == 5


@pytest.mark.integration
def test_hugging_face_datasets_loads_the_parquet_export(bench, monkeypatch):
    for name in ("HF_HUB_OFFLINE", "HF_DATASETS_OFFLINE", "HF_HUB_DISABLE_TELEMETRY"):
        monkeypatch.setenv(name, "1")
    datasets = installed("datasets")
    rows = [{"id": f"r{n}", "q": [CHAT[0], {"role": "user", "content": f"{n}"}], "a": ["x", "y"]} for n in range(20)]
    bench.upload([rows[0] | {"rare": 0.5}, *rows[1:]], WITH_ID, "a.jsonl", exports=["parquet"])
    bench.build()
    loaded = datasets.load_dataset(str(bench.root / "exports/d/parquet"), cache_dir=bench.root / "cache")
    assert {name: len(part) for name, part in loaded.items()} == {"train": 14, "validation": 3, "test": 3}
    found = {row["id"]: (row["input"]["q"], row["expected"]["a"]) for part in loaded.values() for row in part}
    assert found == {row["id"]: (row["q"], row["a"]) for row in rows}


def installed(name):
    if not importlib.util.find_spec(name):
        unavailable(f"{name} is not installed: install the integration extra")
    return importlib.import_module(name)
