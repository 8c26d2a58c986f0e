"""Slices wherever cases are listed, exported, run or reviewed."""

import json

import openpyxl
import pytest

import caseline
from caseline.core.base.errors import ConflictError
from tests.datasets.slices.conftest import GERMAN, SLICES


def ids(cli, *options):
    return {case["id"] for case in cli("cases", "d", "--json", *options).lines}


def exported(path):
    return {json.loads(line)["id"] for line in path.read_text().splitlines()}


def import_log(cli, root, case_ids, stamp_file=None):
    samples = [{"id": id_, "metadata": {"case_id": id_}, "scores": {"match": {"value": "C"}}} for id_ in case_ids]
    stamp = json.loads(stamp_file.read_text()) if stamp_file else {}
    about = {"created": "2100-01-01T00:00:00+00:00", "task": "t", **stamp}
    (root / "log.json").write_text(json.dumps({"version": 2, "plan": {}, "eval": about, "samples": samples}))
    return cli("eval", "import", "d", "log.json", "--json").json


def test_cases_pass_all_that_is_given(sliced, cli):
    assert ids(cli, "--slice", "german") == GERMAN
    assert ids(cli, "--slice", "german", "--where", "level>=8", "--where", "label=billing") == {"r32"}
    tests = {id_ for id_, name in sliced.sets().items() if name == "train"}
    assert ids(cli, "--slice", "smoke", "--split", "train") == ids(cli, "--slice", "smoke") & tests
    assert "The nearest is `german`" in cli("cases", "d", "--slice", "germna", status=1).err
    assert "no slice ``" in cli("cases", "d", "--slice", "", status=1).err
    assert "sample of dev" in cli("cases", "d", "--slice", "smoke", "--side", "holdout", status=1).err


def test_a_workbook_has_the_slice(sliced, cli):
    cli("review", "d", "--out", "r.xlsx", "--slice", "german", "--where", "label=login")
    sheet = openpyxl.load_workbook(sliced.root / "r.xlsx").worksheets[0]
    assert {row[0] for row in sheet.iter_rows(min_row=2, values_only=True)} == {"r8", "r16", "r28", "r36"}
    assert "go with --out" in cli("review", "d", "--apply", "r.xlsx", "--slice", "german", status=1).err


def test_an_export_records_its_slice_and_its_results_are_a_run_of_its_cases(sliced, cli):
    cli("export", "d", "--format", "inspect", "--slice", "german", "--where", "label=login", "--out", "g.jsonl")
    scope = {"slice": "german", "slice_settings": {"where": ["language=de"]}, "where": ["label=login"]}
    assert exported(sliced.root / "g.jsonl") == {"r8", "r16", "r28", "r36"}
    assert scope.items() <= json.loads((sliced.root / "g.manifest.json").read_text()).items()
    sliced.configure(slices=None)
    run = import_log(cli, sliced.root, ["r8"], sliced.root / "g.stamp.json")
    assert (run["cases"], run["no_result"]) == (4, 3) and scope.items() <= run.items()
    assert "dev, slice german, where label=login" in cli("eval", "show", run["id"]).out
    assert import_log(cli, sliced.root, ["r8", "r1"], sliced.root / "g.stamp.json")["slice"] is None


def test_results_without_a_stamp_are_of_a_slice_only_if_they_cover_most_of_it(sliced, cli):
    slices = {"german": SLICES["german"] | {"exports": "inspect"}, "wide": {"text": "question", "exports": "inspect"}}
    sliced.configure(exports=["inspect"], slices=slices)
    sliced.build()
    run = import_log(cli, sliced.root, sorted(GERMAN)[1:])
    assert (run["slice"], run["cases"]) == ("german", 8)
    run = import_log(cli, sliced.root, exported(sliced.root / "exports/d/inspect/test.jsonl"))
    assert (run["slice"], run["split"], run["cases"]) == (None, "test", 6)


def test_an_export_of_nothing_is_refused(sliced, cli):
    before = sliced.contents()
    export = ("export", "d", "--format", "inspect", "--out", "x.jsonl", "--where")
    assert "No case of `dev` matches" in cli(*export, "language=xx", status=1).err
    assert "The nearest is `language`" in cli(*export, "lang!=de", status=1).err
    assert sliced.contents() == before


def test_python_exports_a_slice(sliced):
    caseline.open(sliced.root).dataset("d").export(sliced.root / "g.jsonl", "inspect", where={"language": "de"})
    assert exported(sliced.root / "g.jsonl") == GERMAN


def test_a_filter_narrows_the_set_to_report_on_and_a_sample_is_run_whole(sliced, cli):
    def taken(**options):
        with caseline.run("d", project=sliced.root, **options) as run:
            return {case.id for case in run.cases}

    assert taken(slice="smoke") == ids(cli, "--slice", "smoke")
    assert taken(where="label=billing") == ids(cli, "--split", "test") & ids(cli, "--where", "label=billing")
    with pytest.raises(ConflictError, match="No ready case in `test` of `d` matches"):
        taken(where="language=xx")
    runs = [(run["split"], run["slice"], run["where"]) for run in cli("eval", "list", "d", "--json").lines]
    assert runs == [("test", None, ["label=billing"]), ("dev", "smoke", [])]


def test_a_copy_takes_the_failures_of_a_slice(sliced, cli):
    with caseline.run("d", "dev", project=sliced.root) as run:
        for case in run.cases:
            run.record(case, "billing", passed=case.answer == "billing")
    cli("eval", "copy", run.id, "--to", "hard", "--slice", "german", "--where", "level=4")
    assert {case["source"]["case_id"] for case in sliced.cases("hard").values()} == {"r16", "r28"}
