"""Public data sets, from upload to exports."""

import csv
import json

import pytest

pytestmark = pytest.mark.integration


def test_banking77_arrives_unchanged_and_leaks_no_holdout_case(bench, cli, shared):
    path = shared / "data/banking77/train.csv"
    cli(
        "import", path, *["--dataset", "d", "--input", "text", "--output", "category", "--holdout", "20", "--seed", "7"]
    )
    cases = bench.cases()
    with path.open(newline="") as file:
        assert [case["input"]["text"] for case in cases.values()] == [row["text"] for row in csv.DictReader(file)]
    assert bench.version() == 10_003
    dev = sorted(case["input"]["text"] for case in cases.values() if not case["holdout"])
    held = {case["input"]["text"] for case in cases.values() if case["holdout"]}
    assert 1800 < len(held) < 2200 and not held & set(dev)
    for form in ("inspect", "deepeval", "promptfoo"):
        files = [
            content for name, content in bench.exported().items() if name.startswith(form) and name.endswith(".jsonl")
        ]
        lines = [json.loads(line) for content in files for line in content.splitlines()]
        ids = [(line.get("metadata") or line["additional_metadata"])["case_id"] for line in lines]
        assert sorted(cases[id_]["input"]["text"] for id_ in ids) == dev
        assert form == "promptfoo" or sorted(line["input"] for line in lines) == dev


@pytest.mark.parametrize(
    ("name", "field", "kind"),
    [("gsm8k/test.jsonl", "question", str), ("openai-evals/finance_calc.jsonl", "input", list)],
)
def test_text_and_chat_inputs_import_and_export(bench, cli, shared, name, field, kind):
    path = shared / "data" / name
    cli("import", path, "--dataset", "d")
    rows = [json.loads(line) for line in path.read_bytes().splitlines()]
    assert [case["input"][field] for case in bench.cases().values()] == [row[field] for row in rows]
    exported = cli("export", "d", "--format", "inspect").lines
    assert len(exported) == len(rows) and all(isinstance(line["input"], kind) for line in exported)
