"""`project.import_file` and `project.build`."""

import pytest

import caseline
from caseline.core.base.errors import SettingsError

pytestmark = pytest.mark.filterwarnings("ignore::caseline.CaselineWarning")


@pytest.fixture
def project(bench, cli):
    cli("init")
    (bench.root / "t.csv").write_text("left,right\nOne?,1\nTwo?,2\n")
    return caseline.open(bench.root)


def test_a_file_of_the_project_is_referenced_where_it_lies(project, bench):
    dataset = project.import_file(bench.root / "t.csv", "d", input=["left"], output="right")
    assert sorted(case.answer for case in dataset.cases()) == ["1", "2"]
    assert "upload: t.csv" in (bench.root / "datasets/d.yaml").read_text()


def test_a_misspelled_option_is_named(project):
    with pytest.raises(SettingsError, match='no option "inputs"'):
        project.import_file("t.csv", "d", inputs=["left"])


@pytest.mark.integration
def test_a_build_runs_only_after_a_change(project):
    dataset = project.import_file("t.csv", "d", yes=True)
    assert project.build() == []
    dataset.add("Three?", "3")
    assert "d/splits" in project.build("d")
