"""Caseline's exports, imported again, are graded as the cases that they came from."""

import shutil

import pytest

from caseline.core.model.graders import graders_of
from caseline.core.settings.grading import Policy

AWKWARD = [
    {"question": "file://etc {{ x }}\n", "answer": "{{ y }} #}", "lang": "de"},
    {"question": "package:z", "answer": "file://a", "lang": "fr"},
]
FORMATS = ["promptfoo", "deepeval", "inspect", "parquet", "csv"]


def graders(case, policy):
    answer = case["expected"] and next(iter(case["expected"].values()))
    return graders_of(answer, case["grading"] or {}, case["input"].get("choices"), policy)


@pytest.mark.integration
@pytest.mark.parametrize(
    ("name", "settings"),
    [
        ("awkward.jsonl", {}),
        ("mmlu.csv", {}),
        ("agent.jsonl", {}),
        ("rag.jsonl", {}),
        ("rubric.jsonl", {}),
        ("promptfoo.csv", {}),
        ("accepted.jsonl", {"answers": "any", "grade": "iequals"}),
    ],
)
def test_an_export_gives_the_same_inputs_and_graders(bench, typed, files, name, settings):
    if name == "awkward.jsonl":
        bench.write(AWKWARD, name)
    else:
        shutil.copy(files / name, bench.root)
    # Tables do not say how their dataset is graded.
    formats = FORMATS[:3] if settings else FORMATS
    columns = {"contexts": "context"} if name == "rag.jsonl" else {}
    bench.configure(sources=[{"upload": name, "columns": columns}], exports=formats, near_duplicates=False, **settings)
    bench.build()
    before, policy = bench.cases(), bench.snapshot().policy
    for form in formats:
        path = next(path for path in (bench.root / "exports" / "d" / form).glob("train.*") if path.suffix != ".yaml")
        is_asked = form == "csv" and name == "rag.jsonl"  # A table does not say whether the passages were shown.
        found = typed(path.read_bytes(), path.name, columns={"context": "context"} if is_asked else {})
        assert found.cases and (form == "csv" or not found.warnings), form
        for case in found.cases:
            original = before[case["id"]]
            # Inspect has no name for a lone input, and a spreadsheet none for the type of a value.
            assert sorted(map(str, case["input"].values())) == sorted(map(str, original["input"].values())), form
            assert graders(
                case, Policy(answers=found.dataset.get("answers", "one"), default=policy.default)
            ) == graders(original, policy), form
            assert (case["grading"] or {}).get("context") == original["grading"].get("context"), form
            assert case["metadata"] == original["metadata"] or form == "csv", form
