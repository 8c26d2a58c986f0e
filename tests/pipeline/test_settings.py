"""Each setting makes exactly the steps that read it out of date."""

import pytest

from caseline.core.settings.dataset import DatasetSettings
from caseline.core.settings.options import Options
from caseline.core.settings.project import ProjectSettings
from caseline.core.settings.reading import Limits
from caseline.core.settings.slices import SliceSettings
from caseline.core.settings.sources import UploadSource
from caseline.core.settings.split import SplitSettings
from caseline.operations.steps import planner
from tests.workbench import WITH_ID, table

SOURCE = {"upload": "a.csv", "columns": WITH_ID}
SLICE = {"sample": 5, "exports": ["inspect"]}
CHANGES = {
    DatasetSettings: {
        "name": ("Other", "checks"),
        "description": ("Other", "checks"),
        "tags": (["other"], "checks"),
        "purpose": ("test", "typed_cases splits"),
        "labels": (["answer 0", "answer 1", "answer 2"], "typed_cases checks exports/inspect slices/s/inspect"),
        "grade": ("icontains", "typed_cases cases holdout exports/inspect slices/s/inspect"),
        "answers": ("any", "typed_cases holdout exports/inspect slices/s/inspect"),
        "tolerance": (0.5, "typed_cases exports/inspect slices/s/inspect"),
        "decimal_comma": (True, "exports/inspect slices/s/inspect"),
        "ordered_calls": (True, "exports/inspect slices/s/inspect"),
        "extra_calls": (True, "exports/inspect slices/s/inspect"),
        "group_sessions": (False, ""),  # Without a trace source.
        "coverage": ({"least": 0.5}, ""),
        "allow_code": (True, "typed_cases exports/inspect slices/s/inspect"),
        "holdout": (10, "cases"),
        "holdout_by": ("a", "cases checks"),
        "renamed_labels": ({"old": "answer 0"}, "typed_cases checks"),
        "embeddings": ("model", "embeddings checks"),
        "paraphrases": (0.9, ""),  # Without `embeddings`.
        "review": ({"reviewers": 2}, "checks"),
        "looks": (3, ""),
        "ordered": (True, "typed_cases checks exports/inspect slices/s/inspect"),  # It needs `labels`.
        "exports": (["inspect", "promptfoo"], "exports/promptfoo"),
        "slices": ({"s": SLICE, "t": SLICE, "u": {"text": "1"}}, "slices/t slices/t/inspect"),
        "destinations": ([{"store": "phoenix", "dataset": "x"}], "destinations/phoenix_x"),
        "near_duplicates": (0.9, "splits checks"),
        "checks": ({"duplicates": "off"}, "checks"),
        "test_sets": (["other"], "blocking_checks typed_cases checks"),
    },
    SplitSettings: {
        "train": (1, "splits"),
        "val": (1, "splits"),
        "test": (1, "splits"),
        "seed": (5, "splits"),
        "objective": ("Other", "splits"),
        "artifact": ("Other", "splits"),
        "stratify": ("label", "splits"),
        "group_by": ("a", "splits"),
        "stable": (False, "splits checks"),
    },
    SliceSettings: {
        "where": ("label!=other", "slices/s"),
        "text": ("question", "slices/s"),
        "ids": (["r1", "r2"], "slices/s"),
        "sample": (6, "slices/s"),
        "stratify": ("label", "slices/s"),
        "as_of": (10, "slices/s"),
        "seed": (5, "slices/s"),
        "exports": (["inspect", "promptfoo"], "slices/s/promptfoo"),
    },
    UploadSource: {
        "upload": ("b.csv", "raw_upload cases slices/s"),
        "name": ("other", "cases slices/s"),
        "columns": ({"q": "input"}, "typed_cases"),
        "id_prefix": ("x", "typed_cases"),
        "layout": ("qa", "typed_cases"),
        "answer_form": ("letter", "typed_cases"),
        "leave_out": ({"a": "x"}, "typed_cases"),
        "guessed": (True, "typed_cases"),
        "split": ("test", "cases"),
        "split_column": ("a", "typed_cases"),
        "encoding": ("cp1250", "typed_cases"),
        "separator": ("comma", "typed_cases"),
        "quote": ("none", "typed_cases"),
        "sheet": ("Other", "typed_cases cases slices/s"),
        "records": ("other", "typed_cases cases slices/s"),
        "header": (["x"], "typed_cases"),
        "header_row": (2, "typed_cases"),
    },
    ProjectSettings: {
        "exports": ("elsewhere", "exports/inspect slices/s/inspect checks"),
        "failure_classes": (["other"], "checks"),
        "settle": (9, ""),
        "keep_uploads": (9, ""),
        "run_expiry": (9, ""),
        "copy_evidence": (9, ""),
        "pages": ({"url": "https://evals.test"}, ""),
    },
    Limits: {
        "run_cases": (99, "cases splits"),
        "file_size": (9999, "typed_cases"),
        "workbook_size": (9999, "typed_cases"),
        "cell_size": (9999, "typed_cases"),
        "json_depth": (9, "typed_cases"),
        "request_size": (9999, ""),
    },
}


def test_every_setting_is_in_the_table():
    nested = {"sources", "split", "limits", "storage"}  # Another storage is another store, in which nothing is built.
    assert {model: set(model.model_fields) - nested - set(table) for model, table in CHANGES.items()} == {
        model: set() for model in CHANGES
    }


@pytest.mark.parametrize("model", CHANGES, ids=lambda model: model.__name__)
def test_a_change_makes_the_steps_that_read_it_out_of_date(bench, model):
    bench.upload(table(20), WITH_ID, exports=["inspect"], slices={"s": SLICE})
    bench.build()
    needs = {"test_sets": {"purpose": "training"}, "ordered": {"labels": ["answer 0", "answer 1", "answer 2"]}}
    apply = {
        DatasetSettings: lambda change: bench.configure(**change, **needs.get(next(iter(change)), {})),
        SplitSettings: lambda change: bench.configure(split=change),
        SliceSettings: lambda change: bench.configure(slices={"s": SLICE | change}),
        UploadSource: lambda change: bench.configure(sources=[SOURCE | change]),
        ProjectSettings: lambda change: bench.settings(**change),
        Limits: lambda change: bench.settings(limits=change),
    }[model]
    saved = {path: path.read_bytes() for path in bench.root.rglob("*.yaml") if "exports" not in path.parts}
    found = {}
    for name, (value, _) in CHANGES[model].items():
        apply({name: value})
        found[name] = {step.name for step in planner.graph(bench.dataset()).values() if step.reason(Options())}
        for path, content in saved.items():
            path.write_bytes(content)
    assert found == {name: set(steps.split()) for name, (_, steps) in CHANGES[model].items()}


def test_the_card_follows_the_name_description_and_tags(bench):
    bench.upload(table(20), exports=["inspect"])
    bench.build()
    bench.configure(name="New name", description="New words", tags=["newtag"])
    bench.build()
    assert all(text in (bench.root / "exports/d/card.html").read_text() for text in ("New name", "New words", "newtag"))
