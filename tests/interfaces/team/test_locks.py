"""`caseline lock`, on one machine and between branches."""

import json
import subprocess

import pytest

import caseline
from tests.interfaces.team.checkouts import answers
from tests.workbench import WITH_ID, table


@pytest.fixture
def locked(bench, cli):
    bench.upload(table(20), WITH_ID)
    cli("lock")
    return bench


@pytest.mark.integration
def test_a_locked_dataset_gives_its_version_and_says_so(locked, cli, capfd):
    cli("case", "add", "d", "--input", "q=later", "--expected", "answer 1")
    locked.configure(grade="icontains", split={"train": 0.5, "val": 0.25, "test": 0.25})
    printed = cli("export", "d", "--format", "inspect", "--split", "test")
    assert len(printed.lines) == 3
    assert "icontains" not in printed.out
    assert "version 20 of `d`, as locked in caseline.lock. The newest is 21" in printed.err
    assert "datasets/d.yaml has changed" in printed.err
    with pytest.warns(caseline.CaselineWarning, match="has changed"), caseline.run("d", "dev") as run:
        assert run.version == 20
    assert "as locked" in capfd.readouterr().err
    for version in ("21", "newest"):
        assert len(cli("export", "d", "--format", "full", "--version", version).lines) == 21


@pytest.mark.integration
def test_locking_again_changes_nothing_until_the_cases_do(locked, cli):
    before = locked.contents()
    cli("lock")
    assert locked.contents() == before
    cli("case", "edit", "d", "r1", "--expected", "answer 2")
    assert cli("lock", "d", "--json").json["version"] == 21
    assert "lock-" not in cli("tag", "d").out + cli("versions", "d").out + cli("show", "d").out


def test_the_check_needs_no_store_and_names_what_differs(locked, cli):
    (locked.root / "store").rename(locked.root / "away")
    source = locked.root / "a.csv"
    source.write_bytes(source.read_bytes().replace(b"\r\n", b"\n"))
    cli("lock", "--check")
    locked.write(table(21))
    assert "a.csv has changed" in cli("lock", "--check", status=1).err
    locked.write(table(20))
    locked.configure(grade="equals")
    assert "datasets/d.yaml has changed" in cli("lock", "--check", status=1).err


def test_the_check_does_not_pass_for_want_of_a_lock(bench, cli):
    bench.upload(table(5), WITH_ID)
    assert "No dataset is locked" in cli("lock", "--check", status=1).err
    assert "not locked" in cli("lock", "d", "--check", status=1).err


@pytest.mark.integration
def test_a_dataset_that_does_not_build_is_not_locked(locked, cli):
    before = (locked.root / "caseline.lock").read_text()
    locked.write(table(2))
    assert "--allow-removal" in cli("lock", status=1).err
    assert (locked.root / "caseline.lock").read_text() == before


@pytest.mark.integration
def test_a_lock_of_another_store_is_refused(locked, cli):
    (locked.root / "store").rename(locked.root / "away")
    cli("run", "--new-store")
    assert "caseline lock d" in cli("export", "d", "--format", "full", status=1).err


def test_two_branches_keep_their_own_cases_and_the_store_has_both(branches, team):
    ada, bo = branches
    hers = [*table(1), {"id": "r1", "q": "question 1", "a": "changed"}, *table(17, 3), *table(40, 100)]
    his = [*table(20), *table(3, 200)]
    ada.write(hers)
    ada("lock")
    bo("run")
    assert bo.exported() == answers(table(20))
    assert bo.exported("--version", "newest") == answers(hers)

    bo.write(his)
    assert "42 cases stay" in bo("run").err
    bo("lock")
    both = answers([*hers, *table(3, 200)])
    assert (ada.exported(), bo.exported(), bo.exported("--version", "newest")) == (answers(hers), answers(his), both)

    version, locks = team.server.version(), (ada.lock(), bo.lock())
    for checkout in (ada, bo, ada):
        checkout("lock")
    assert (team.server.version(), (ada.lock(), bo.lock())) == (version, locks)

    ada.write([*hers, *table(3, 200)])
    ada("lock")
    assert (ada.exported(), team.server.version()) == (both, version)


@pytest.mark.integration
def test_manual_work_and_sets_survive_another_branchs_lock(branches, team):
    ada, bo = branches
    ada.write(table(40))
    ada("lock")
    ada("case", "edit", "d", "r30", "--expected", "by hand")
    ada("case", "edit", "d", "r0", "--expected", "by hand")
    sets = team.server.sets()
    bo("lock")
    assert bo.exported() == answers(table(20)) | {"r0": "by hand"}
    assert team.server.cases()["r30"]["expected"] == {"a": "by hand"}
    assert team.server.sets() == sets


@pytest.mark.integration
def test_a_source_that_only_one_branch_has_stays(branches, team):
    ada, bo = branches
    ada.write(table(5, 100), "b.csv")
    ada("import", "b.csv", "--dataset", "d", "--id", "id", "--input", "q", "--output", "a")
    ada("lock")
    bo.write(table(22))
    bo("lock")
    assert bo.exported() == answers(table(22))
    assert "b.csv" not in (bo.root / "datasets/d.yaml").read_text()
    assert set(team.server.cases()) == set(answers([*table(22), *table(5, 100)]))
    ada("lock")
    assert ada.exported() == answers([*table(20), *table(5, 100)])


@pytest.mark.integration
def test_a_branch_that_was_given_up_is_taken_back_on_request(branches, team):
    ada, bo = branches
    ada.write(table(25))
    ada("lock")
    bo("run", "--allow-revert")
    assert len(team.server.cases()) == 20
    assert len(ada.exported()) == 25


@pytest.mark.integration
def test_on_one_machine_a_row_that_was_never_locked_goes_with_its_file(locked, cli):
    for number in (25, 20):
        locked.write(table(number))
        cli("run")
        assert len(locked.cases()) == number


def git(folder, *arguments, check=True):
    identity = ["-c", "user.name=t", "-c", "user.email=t@example.com"]
    return subprocess.run(["git", *identity, *arguments], cwd=folder, check=check, capture_output=True).returncode


def commit(folder, *branch):
    git(folder, "add", "-A")
    git(folder, "commit", "-m", "change")
    if branch:
        git(folder, "checkout", "-b", *branch)


@pytest.mark.integration
@pytest.mark.parametrize("other", ["d", "e"])
def test_git_merges_locks_of_two_datasets_and_a_new_lock_mends_those_of_one(locked, cli, other):
    locked.upload(table(10), WITH_ID, "e.csv", "e")
    cli("lock")
    git(locked.root, "init", "-b", "main")
    commit(locked.root, "first")
    locked.write([*table(2, 100), *table(20)])
    cli("lock", "d")
    commit(locked.root, "second", "main")
    locked.write(table(23), "a.csv" if other == "d" else "e.csv")
    cli("lock", other)
    commit(locked.root)
    assert git(locked.root, "merge", "first", check=False) == (other == "d")
    if other == "d":
        assert "Merged branches" in cli("export", "d", "--format", "full", status=1).err
        cli("lock", "--check", status=1)
        assert len(cli("lock").out.splitlines()) == 2
        assert len(cli("export", "d", "--format", "full").lines) == 25
    cli("lock", "--check")
    assert json.loads((locked.root / "caseline.lock").read_text())["store"] == locked.project.store.id


@pytest.mark.integration
def test_the_report_for_a_pull_request_counts_the_holdout_and_keeps_text_as_text(bench, cli):
    bench.upload(table(30), WITH_ID, holdout=40)
    git(bench.root, "init", "-b", "main")
    commit(bench.root)
    cli("lock")
    assert "was not locked" in cli("diff", "d", "--since", "main", "--markdown").err
    commit(bench.root)
    rows = [row | {"a": "other"} for row in table(30)[1:]]
    rows += [{"id": f"n{n}", "q": f"<b>@team</b> | `new` {'xyz'[n % 3] * n}", "a": "other"} for n in range(1, 11)]
    bench.write(rows)
    bench.configure(grade="icontains")
    cli("lock")

    report, held = (
        cli("diff", "d", "--since", "main", "--markdown").out,
        [i for i, side in bench.sides().items() if side],
    )
    new, old = (sum(case_id.startswith(letter) for case_id in held) for letter in "nr")
    assert f"Dev cases: {10 - new} added, {29 - old} edited" in report
    assert f"never shown: {new} added, {old} edited" in report
    assert "| `grade` | `answer` | `icontains` |" in report
    assert "| Set | Before | After |" in report
    assert "`` <b>@team</b> \\| `new` x" in report
    shown = report + cli("diff", "d", "--since", "main", "--json").out
    assert not [case_id for case_id in held if f"`{case_id}`" in shown or f'"{case_id}"' in shown]
    assert "no commit" in cli("diff", "d", "--since", "--output=x", status=1).err
