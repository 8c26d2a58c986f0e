"""Importing further files into a dataset."""

import pytest

from tests.workbench import table

IMPORT = ("import", "a.csv", "--dataset", "d")


@pytest.mark.integration
def test_a_renamed_file_replaces_its_source(bench, cli):
    bench.write(table(10))
    cli(*IMPORT)
    before = bench.cases()
    (bench.root / "a.csv").rename(bench.root / "b.csv")
    assert "b.csv is taken as the new name of a.csv" in cli("import", "b.csv", "--dataset", "d").err
    assert [source.upload for source in bench.dataset().settings.tables] == ["b.csv"]
    assert (bench.cases(), bench.version()) == (before, 10)


@pytest.mark.integration
@pytest.mark.parametrize("roles", [(), ("--input", "ask", "--output", "truth")])
def test_a_further_file_takes_the_roles_and_skips_the_same_columns(bench, cli, roles):
    rows = [{"truth": "x", "ask": f"q{n}", "email": "PRIVATE"} for n in range(10)]
    bench.upload(rows[:5], {"ask": "input", "truth": "output", "email": "skip"})
    bench.write(rows[5:], "b.csv")
    cli("import", "b.csv", "--dataset", "d", *roles)
    assert [(case["expected"], case["metadata"]) for case in bench.cases().values()] == [({"truth": "x"}, {})] * 10


def test_no_second_project_is_started_by_accident_inside_one(bench, cli, monkeypatch):
    monkeypatch.chdir(bench.write(table(5), "data/a.csv").parent)
    assert "is inside the project" in cli(*IMPORT, status=1).err
    assert [path.name for path in (bench.root / "data").iterdir()] == ["a.csv"]


@pytest.mark.integration
def test_a_lost_header_can_be_given_after_its_warning(bench, cli):
    (bench.root / "a.csv").write_text("Is it red?,yes\nIs it blue?,no\nIs it green?,no\n")
    assert "--header" in cli(*IMPORT, status=1).err
    cli(*IMPORT, "--yes")
    named = (*IMPORT, "--header", "question", "--header", "answer")
    assert "--rekey" in cli(*named, status=1).err
    cli(*named, "--rekey")
    questions = sorted(case["input"]["question"] for case in bench.cases().values())
    assert questions == ["Is it blue?", "Is it green?", "Is it red?"]


@pytest.mark.integration
def test_the_quote_flag_is_saved_with_the_source(bench, cli):
    (bench.root / "a.csv").write_text('question,answer\n"Go,yes\nnow",no\n')
    cli(*IMPORT, "--quote", "none")
    assert bench.dataset().settings.tables[0].quote == "none"
    assert sorted(case["input"]["question"] for case in bench.cases().values()) == ['"Go', 'now"']
