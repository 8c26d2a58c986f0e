"""A command that is refused changes nothing."""

import base64
import json
import shutil
from pathlib import Path

import openpyxl
import pytest

import caseline
from tests.evals.exports.test_formats import PNG
from tests.workbench import WITH_ID, table

SETS = {
    "test": [{"text": f"{word} test", "label": "a"} for word in ("anchor", "buoy", "cable", "dock", "ferry", "gull")],
    "train": [{"text": f"{word} train", "label": "b"} for word in ("harp", "inlet", "jetty", "keel", "lamp", "mast")],
}


def write_sets(bench, name):
    if name.endswith(".json"):
        (bench.root / name).write_text(json.dumps(SETS))
        return
    book = openpyxl.Workbook()
    book.remove(book.active)
    for part, rows in SETS.items():
        sheet = book.create_sheet(part)
        for row in [["text", "label"], *(list(row.values()) for row in rows)]:
            sheet.append(row)
    book.save(bench.root / name)


def inputs_by_set(bench):
    lines = {name: data for name, data in bench.exported().items() if name.startswith("inspect/") and ".jsonl" in name}
    return {Path(name).stem: {json.loads(line)["input"] for line in data.splitlines()} for name, data in lines.items()}


WANTED = {name: {row["text"] for row in rows} for name, rows in SETS.items()}


@pytest.mark.integration
@pytest.mark.parametrize(("name", "option"), [("sets.json", "--records"), ("sets.xlsx", "--sheet")])
def test_another_list_or_sheet_is_another_source(bench, cli, name, option):
    write_sets(bench, name)
    for part in (*SETS, "test"):
        cli("import", name, "--dataset", "d", option, part, "--split", part, "--format", "inspect")
    assert inputs_by_set(bench) == WANTED and bench.version() == 12
    (bench.root / name).rename(bench.root / f"new-{name}")
    cli("import", f"new-{name}", "--dataset", "d", option, "train")
    assert inputs_by_set(bench) == WANTED and bench.version() == 12


@pytest.mark.integration
def test_the_first_sheet_is_one_source_with_or_without_its_name(bench, cli):
    write_sets(bench, "sets.xlsx")
    for options in (["--split", "test"], ["--sheet", "train", "--split", "train"], ["--sheet", "test"]):
        cli("import", "sets.xlsx", "--dataset", "d", "--format", "inspect", *options)
    assert inputs_by_set(bench) == WANTED and len(bench.dataset().settings.tables) == 2


@pytest.mark.parametrize("change", ["another list", "no such list", "source gone", "order"])
def test_rows_keep_their_pin_when_the_settings_change_under_them(bench, change):
    write_sets(bench, "sets.json")
    test, train = ({"upload": "sets.json", "records": name, "split": name} for name in SETS)
    bench.configure(sources=[test, train] if change in ("source gone", "order") else [test], exports=["inspect"])
    bench.build()
    later = {"no such list": [train | {"records": "trian"}], "order": [train, test]}.get(change, [train])
    bench.configure(sources=later)
    assert bool(bench.build().errors) == (change != "order")
    assert inputs_by_set(bench)["test"] == WANTED["test"]


def test_a_single_row_that_is_pinned_to_test_stays_there(bench):
    bench.write(table(3))
    bench.configure(sources=[{"upload": "a.csv", "columns": {"q": "input"}, "split": "test"}], exports=["inspect"])
    bench.build()
    assert inputs_by_set(bench) == {"test": {"question 0"}}


@pytest.fixture
def built(bench):
    bench.upload(table(30), WITH_ID, holdout=30, looks=1, split={"stable": True}, exports=["inspect"])
    bench.build()
    bench.write([{"other": "x", "columns": "y"}] * 3, "other.csv")
    bench.write(table(2), "few.csv")
    bench.write(table(40, start=100), "many.csv")
    bench.write(table(3), "notes.jsonl")
    caseline.open(bench.root).dataset("d").tag("first")
    bench.configure(split={"stable": True, "objective": "another seed"})
    bench.settings(limits={"run_cases": 40})


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("import other.csv --dataset d", "its keys are"),
        ("import few.csv --dataset d --id id --input q --output a", "id_prefix"),
        ("import many.csv --dataset d --split test", "limits.run_cases"),
        ("import a.csv --dataset d --holdout 10 --seed 5", "is final"),
        ("import a.csv --dataset d --labels x,y", "the label must be"),
        ("import a.csv --dataset D", "Dagster group"),
        ("import a.csv --dataset new --input nothing", "no column"),
        ("init --dataset ../x", "cannot be a dataset's key"),
        ("tag d first --version 3", "never moves"),
        ("export d --format inspect --split test --out notes.jsonl", "is no export"),
        ("export d --format inspect --split test --out a.csv/x.jsonl", "cannot be written"),
        ("check d --card notes.jsonl", "is no card"),
    ],
)
def test_a_refused_command_leaves_every_file_as_it_was(bench, built, cli, command, message):
    before = bench.contents()
    assert message in cli(*command.split(), status=1).err
    assert bench.contents() == before


def test_a_refused_import_starts_no_project(cli, tmp_path):
    (folder := tmp_path / "new").mkdir()
    (folder / "a.csv").write_text("q,a\n1,2\n")
    cli("import", folder / "a.csv", "--dataset", "d", "--input", "x", "--project", folder, status=1)
    assert [path.name for path in folder.iterdir()] == ["a.csv"]


@pytest.mark.integration
def test_a_load_past_the_limit_is_not_committed_and_lands_once_the_limit_is_raised(bench):
    bench.settings(limits={"run_cases": 10})
    bench.upload(table(20), WITH_ID, holdout=10)
    assert "limits.run_cases" in bench.load().errors[0]
    assert (bench.version(), bench.snapshot().state.share) == (0, 0)
    bench.settings(limits={"run_cases": 20})
    assert not bench.build().errors and bench.version() == 20


def test_a_look_past_the_budget_stores_nothing(bench, built, cli):
    cli("export", "d", "--format", "deepeval", "--split", "holdout", "--out", "held/h.jsonl")
    held = [id_ for id_, side in bench.sides().items() if side]
    cases = [{"name": id_, "success": True, "metricsData": [{"name": "m", "success": True}]} for id_ in held]
    (bench.root / "results.json").write_text(json.dumps({"testCases": cases, "conversationalTestCases": []}))
    shutil.rmtree(bench.root / "held")
    before = bench.contents()
    assert "has had its 1 look" in cli("eval", "import", "d", "results.json", status=1).err
    cli("export", "d", "--format", "inspect", "--split", "all", "--out", "held/h.jsonl", status=1)
    with pytest.raises(caseline.ConflictError), caseline.run("d", "holdout", project=bench.root):
        pass
    assert bench.contents() == before and not (bench.root / "held").exists()


def test_a_refused_case_leaves_no_image(bench):
    columns = {"photo": {"role": "input", "kind": "image"}, "a": "output"}
    bench.upload([{"photo": "https://example.com/a.png", "a": "dot"}], columns, labels=["dot"])
    bench.load()
    before, dataset = bench.contents(), caseline.open(bench.root).dataset("d")
    image = f"data:image/png;base64,{base64.b64encode(PNG).decode()}"
    with pytest.raises(caseline.CaselineError, match="must be one of"):
        dataset.add(image, "line")
    assert bench.contents() == before
    stored = dataset.case(dataset.add(image, "dot").ids[0]).input["photo"]
    assert (bench.root / "store" / stored).read_bytes() == PNG


@pytest.mark.integration
def test_lists_of_rows_without_names_are_each_pinned_from_the_command_line(bench, cli):
    """The layout of CLINC150: six lists of `[text, intent]`, two for each set."""
    parts = {f"{kind}{name}": name for name in ("val", "train", "test") for kind in ("oos_", "")}
    lists = {part: [[f"{part} {word}", "oos"] for word in ("one", "two")] for part in parts}
    (bench.root / "data.json").write_text(json.dumps(lists))
    for part, name in parts.items():
        options = ("--records", part, "--split", name, "--header", "text", "--header", "intent")
        cli("import", "data.json", "--dataset", "d", "--format", "inspect", *options)
    assert inputs_by_set(bench) == {
        name: {text for part, rows in lists.items() if parts[part] == name for text, _ in rows}
        for name in parts.values()
    }
