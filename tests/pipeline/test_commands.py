"""The command line, as a user meets it."""

import subprocess
import sys

import pytest

from tests.workbench import table


@pytest.mark.integration
@pytest.mark.usefixtures("instance")
def test_the_demo_runs_and_says_where_the_exports_are(cli, tmp_path):
    printed = cli("demo", tmp_path / "demo")
    assert str(tmp_path / "demo/exports") in printed.out and "DEBUG" not in printed.err
    assert (tmp_path / "demo/exports/support/inspect/test.jsonl").stat().st_size
    for key, graders in (("help-desk", ["faithfulness", "factuality"]), ("orders-agent", ["tools"])):
        cases = cli("cases", key, "--json", "--project", tmp_path / "demo").lines
        assert {tuple(grader["type"] for grader in case["graders"]) for case in cases} == {tuple(graders)}
    assert "up to date" in cli("--project", tmp_path / "demo", "run").out
    assert "not empty" in cli("demo", tmp_path, status=1).err


def test_init_keeps_what_is_there(cli, tmp_path):
    (tmp_path / ".gitignore").write_text("mine")
    for _ in range(2):
        cli("init", "--project", tmp_path)
    assert (tmp_path / ".gitignore").read_text().split() == ["mine", ".caseline/", "store/", "exports/", "downloads/"]


@pytest.mark.integration
def test_import_saves_its_choice_and_extends_the_file(bench, cli):
    bench.write([{"question": f"q{n}", "answer": "x"} for n in range(10)])
    assert "`question` is input" in cli("import", "a.csv", "--dataset", "d", "--seed", 3, "--format", "inspect").err
    file = bench.root / "datasets/d.yaml"
    file.write_text("# A comment\n" + file.read_text())
    assert cli("import", "a.csv", "--dataset", "d", "--json").json == {"materialized": []}
    bench.write([{"question": "another", "answer": "y"}], "b.csv")
    cli("import", "b.csv", "--dataset", "d")
    assert file.read_text().startswith("# A comment") and file.read_text().count("question: input") == 2
    assert len(cli("cases", "d", "--json").lines) == 11
    split = cli("split", "d", "--json").json
    assert (split["mode"], split["seed"], len(split["train"] + split["val"] + split["test"])) == ("pairs", 3, 11)


@pytest.mark.integration
@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("import nowhere.csv --dataset d", "no such file"),
        ("import a.csv --dataset d --input qq", "no column `qq`. The nearest is `q`"),
        ("import a.csv --dataset d --holdout 70", "less than or equal to 50"),
        ("import a.csv --dataset d --format xml", "promptfoo"),
        ("import a.csv --dataset ../d", "cannot be a dataset's key"),
        ("cases dd", "nearest key is `d`"),
        ("export d --format xml", "no format `xml`"),
        ("export d --format inspect --split tests", "no split `tests`"),
    ],
)
def test_bad_input_gets_one_message_and_loses_nothing(bench, cli, arguments, message):
    bench.upload(table(10))
    bench.build()
    before = (bench.cases(), bench.exported(), (bench.root / "datasets/d.yaml").read_text())
    printed = cli(*arguments.split(), status=1)
    assert message in printed.err and printed.err.count("Error: ") == 1
    assert (bench.cases(), bench.exported(), (bench.root / "datasets/d.yaml").read_text()) == before
    cli("run")


def test_one_row_is_stored_and_not_split(bench, cli):
    bench.write(table(1))
    assert "at least 2 ready cases" in cli("import", "a.csv", "--dataset", "d", status=1).err
    assert bench.version() == 1


def test_a_broken_dataset_fails_the_run_but_not_the_others(bench, cli):
    bench.upload(table(5), exports=["inspect"])
    bench.configure("bad", split={"train": 0.5})
    assert "The split must add up to 1." in cli("run", status=1).err
    assert bench.exported()


@pytest.mark.integration
def test_the_library_and_the_help_load_no_dagster():
    program = (
        "import sys, caseline.operations.steps.planner, pipelines.cli, pipelines.terminal;"
        "sys.exit('dagster' in sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", program], check=False).returncode == 0


def test_an_error_that_the_daemon_met_is_repeated_by_show_and_a_dry_run(bench, cli):
    bench.upload(table(10))
    bench.build()
    assert "up to date" in cli("run", "--dry-run").out
    (bench.root / "a.csv").write_text('id,q,a\nr0,"never closed,x\n')
    (error,) = bench.build().errors
    for printed in (cli("show", "d"), cli("run", "--dry-run", status=1)):
        assert error[:30] in printed.err and "up to date" not in printed.out


@pytest.mark.needs_store("A server keeps its own file of the old name.")
def test_a_renamed_dataset_file_is_pointed_out(bench, cli):
    bench.upload(table(5), exports=["inspect"])
    bench.build()
    (bench.root / "datasets/d.yaml").rename(bench.root / "datasets/e.yaml")
    assert "data without a dataset file: d." in cli("run").err


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"holdout": 0.2}, "such as 20 for 20%"),
        ({"labels": "a, b"}, "a list such as [a, b]"),
        ({"near_duplicates": "often"}, "a similarity from 0.5 to 1"),
        ({"columns": {"q": "input"}}, "belongs to a source"),
    ],
)
def test_a_setting_in_the_wrong_form_is_told_the_right_ones(bench, cli, settings, message):
    bench.configure(**settings)
    assert message in cli("cases", "d", status=1).err


@pytest.mark.needs_store("With a server, the folder need not be a project.")
def test_a_folder_that_is_no_project_is_told_so(cli):
    assert "not a Caseline project" in cli("run", "--project", "/", status=1).err
