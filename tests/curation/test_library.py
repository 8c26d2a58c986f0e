import subprocess
import sys

import dagster as dg
import polars as pl
import pytest

import assets.catalog
import resources.defaults
from caseline.interfaces.cli import app
from caseline.interfaces.cli import library as commands
from caseline.operations.catalog import database, library
from caseline.store import evidence
from caseline.store.case_log import CaseLog
from caseline.store.history import Batch, as_changes
from tests.support import Printed
from tests.workbench import WITH_ID, table

HOLD = "import duckdb, sys; held = duckdb.connect(sys.argv[1]); print(flush=True); sys.stdin.read()"


@pytest.fixture
def run(bench, capfd):
    """The library's commands, on a project with one dataset of five cases."""
    bench.upload(table(5), WITH_ID, tags=["qa"])
    bench.load()
    names = ("list_", "show", "rename", "delete", "sql")
    root = app.build({name.rstrip("_"): getattr(commands, name) for name in names})

    def call(*arguments, status=0):
        capfd.readouterr()
        with pytest.raises(SystemExit) as exit_:
            app.run(root, [*arguments, "--project", str(bench.root)])
        printed = Printed(*capfd.readouterr())
        assert exit_.value.code == status, printed
        return printed

    return call


def give_evidence(bench, text):
    refs = evidence.put(bench.project.store, pl.Series([text]))

    def decide(history):
        case = history.latest(ids=["r0"]).with_columns(evidence=refs)
        return Batch(as_changes(case, "edit"), history.state)

    bench.editor().commit(decide)
    return refs


def materialize(bench):
    given = resources.defaults.of(bench.project)
    result = dg.materialize([assets.catalog.define(["d"])], resources=given)
    return {name: value.value for name, value in result.asset_materializations_for_node("catalog")[0].metadata.items()}


def test_list_reads_delta_only_after_a_commit(bench, run, monkeypatch):
    first = run("list", "--json").json
    assert (first["cases"], first["version"], first["tags"]) == (5, 5, ["qa"])
    with monkeypatch.context() as patch:
        patch.setattr(CaseLog, "scan", None)
        assert run("list", "--json").json == first
    bench.editor().remove(["r1"])
    second = run("list", "--json").json
    assert (second["cases"], second["version"]) == (4, 6) and second["updated"] > first["updated"]


def test_list_pages_filters_and_shows_problems(bench, run):
    for n in range(50):
        bench.configure(f"e{n:02}", tags=["qa-2"])
    assert len(run("list", "--json").lines) == 50
    assert run("list", "--page", "2", "--json").json["key"] == "e49"
    assert "2 pages" in run("list", "--page", "3", status=1).err
    assert run("list", "--tag", "qa", "--json").json["key"] == "d"
    bench.configure("a", holdout=99)
    bench.project.file("d").unlink()
    assert "datasets/a.yaml: holdout" in (problems := run("list").err) and "d.yaml was removed" in problems


@pytest.mark.parametrize("harm", [lambda path: path.unlink(), lambda path: path.write_bytes(b"junk" * 9000)])
def test_a_lost_catalog_is_rebuilt(bench, run, harm):
    run("list")
    harm(database.path(bench.project))
    assert run("list", "--json").json["cases"] == 5
    assert database.load(bench.project)["d"].cases == 5


def test_a_locked_catalog_blocks_nothing(bench, run):
    assert materialize(bench)["written"]
    command = [sys.executable, "-c", HOLD, database.path(bench.project)]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as holder:
        holder.stdout.readline()
        bench.editor().remove(["r1"])
        assert run("list", "--json").json["cases"] == 4
        figures = materialize(bench)
        assert (figures["cases"], figures["written"]) == (4, False)
    assert database.load(bench.project)["d"].cases == 5
    library.entries(bench.project)
    assert database.load(bench.project)["d"].cases == 4


def test_the_catalog_holds_no_content(bench, run):
    give_evidence(bench, "a secret")
    assert "secret" not in run("sql", "FROM cases").out
    held = database.path(bench.project).read_bytes()
    assert bench.dataset().log.token().encode() in held
    assert b"secret" not in held and b"question" not in held


def test_show_counts_and_hides_credentials(bench, run):
    bench.configure("e", sources=[{"dataset": "d"}, {"upload": "s3://me:secret@bucket/a.csv"}])
    found = run("show", "d", "--json").json
    assert (found["sides"]["dev"]["ready"], found["keys"]["inputs"], found["used_in"]) == (5, ["q"], ["e (source)"])
    assert "s3://bucket/a.csv" in (text := run("show", "e").out) and "secret" not in text


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("name: Old  # why\nlabels:\n- 007\n", "name: New  # why\nlabels:\n- 007\n"),
        ("# top\r\ntags: [ a ]\r\n", "# top\r\nname: New\r\ntags: [ a ]\r\n"),
        ("name:\ntags: a\n", "name: New\ntags: a\n"),
        ("name: >\n  Old\ntags: a\n", "name: New\ntags: a\n"),
        ("{}", '{"name": "New"}'),
        ("", "name: New\n"),
    ],
)
def test_rename_changes_only_the_name(bench, run, before, after):
    bench.project.file("e").write_bytes(before.encode())
    run("rename", "e", "New")
    assert bench.project.file("e").read_bytes() == after.encode()


def test_rename_refuses_bad_names(bench, run):
    bench.configure("e", name="Taken")
    for name in ("Taken", " ", "x" * 256, "a\nb", "null"):
        run("rename", "d", name, status=1)
    assert bench.dataset().name == "d"


def test_delete_confirms_refuses_and_erases(bench, run):
    refs = give_evidence(bench, "a secret")
    bench.build()
    bench.editor().remove(["r0"])
    assert "--yes" in run("delete", "d", status=1).err
    run("delete", "..", "--yes", status=1)
    bench.configure("e", purpose="training", test_sets=["d"])
    assert "e (test set)" in run("delete", "d", "--yes", status=1).err
    bench.configure("e", holdout=99)
    assert "broken file" in run("delete", "d", "--yes", status=1).err
    assert bench.exported()
    run("delete", "d", "--yes", "--force")
    assert library.keys(bench.project) == ["e"] and not bench.exported()
    assert evidence.get(bench.project.store, refs).rows() == [(None, None)]


def test_delete_works_without_the_file(bench, run):
    bench.project.file("d").unlink()
    assert run("list", "--json").json["cases"] == 5
    run("delete", "d", "--yes")
    assert run("sql", "SELECT count(*) AS n FROM datasets", "--json").json == {"n": 0}


def test_sql_reads_the_three_tables(bench, run):
    bench.editor(note="why").remove(["r0"])
    query = "SELECT input->>'q' AS q, tags, 1.5 AS q FROM cases JOIN datasets ON key = dataset ORDER BY id LIMIT 1"
    assert run("sql", query, "--json").json == {"q": "question 1", "tags": ["qa"], "q_2": 1.5}
    last = run("sql", "FROM versions", "--json").lines[-1]
    assert (last["version"], last["change"], last["case_id"], last["note"]) == (6, "remove", "r0", "why")


def test_sql_only_reads_its_tables(bench, run):
    for query in ("", "SELECT 1; SELECT 2", "DROP VIEW cases", "SET enable_external_access = true"):
        assert "one SELECT" in run("sql", query, status=1).err
    assert "cannot reach files" in run("sql", f"FROM read_csv('{bench.root}/a.csv')", status=1).err
    assert "The query failed" in run("sql", "SELECT evidence FROM cases", status=1).err
