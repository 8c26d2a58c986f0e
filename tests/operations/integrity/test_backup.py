"""Backups, and restoring one."""

import shutil
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import pytest

import caseline
from caseline import ConflictError, DamagedStoreError, operations
from caseline.operations.integrity import backup
from tests.operations.integrity.sample import Sample, forget_what_was_read
from tests.support import eventually
from tests.workbench import WITH_ID, table

slow = pytest.mark.integration


def opened(copy, root):
    """A new checkout that has nothing but the backup."""
    shutil.copytree(copy / "project", root)
    shutil.copytree(copy, root / "store")
    sample = Sample(root)
    sample.settings(storage=None)
    return sample


def restore(bench, copy):
    """The steps in docs/reference/integrity.md, up to `verify --accept`."""
    (bench.root / "store").rename(bench.root / "store.damaged")
    shutil.copytree(copy, bench.root / "store")
    forget_what_was_read()


@pytest.mark.integration
def test_a_backup_gives_every_answer_that_the_store_gave(sample, cli, tmp_path):
    answers, before = sample.answers(), sample.contents()
    assert cli("backup", tmp_path / "copy", "--json").json["versions"] == {"d": 21}
    assert sample.contents() == before
    assert opened(tmp_path / "copy", tmp_path / "new").verify().ok

    assert not [answer for answer in answers.values() if isinstance(answer, Exception)]
    restore(sample, tmp_path / "copy")
    assert sample.answers() == answers


@pytest.mark.integration
def test_an_older_backup_is_refused_until_it_is_accepted(bench, cli, tmp_path):
    bench.upload(table(8), WITH_ID, near_duplicates=False, exports=["inspect"])
    bench.build()
    cases, exported = bench.cases(), bench.exported()
    cli("backup", tmp_path / "copy")
    cli("case", "edit", "d", "r1", "--expected", "after the backup")
    cli("tag", "d", "late")
    cli("run")
    restore(bench, tmp_path / "copy")

    for command in (["cases", "d"], ["run"], ["case", "edit", "d", "r2", "--expected", "x"]):
        assert "put back on purpose, run `caseline verify --accept`" in cli(*command, status=1).err
    assert "Accepted: store/datasets/d/cases/" in cli("verify", "--accept").out
    cli("run")
    assert (bench.cases(), bench.exported()) == (cases, exported)

    cli("case", "edit", "d", "r2", "--expected", "after the restore")
    cli("tag", "d", "late")
    cli("run")
    assert cli("verify", "d", "--export", "exports/d", "--json").json["datasets"]["d"]["version"] == 9


@slow
def test_a_restore_also_undoes_new_datasets_deletions_and_cleared_evidence(sample, cli, tmp_path):
    sample.upload(table(4), WITH_ID, name="old.csv", key="old")
    sample.build("old")
    cli("backup", tmp_path / "copy")
    answers = sample.answers()
    cli("delete", "old", "--yes")
    sample.upload(table(5), WITH_ID, name="new.csv", key="new")
    sample.build("new")
    for case in sample.cases():
        if case.startswith("t"):
            sample.data.clear_evidence(case)
    restore(sample, tmp_path / "copy")
    shutil.rmtree(sample.root / "datasets")
    shutil.copytree(tmp_path / "copy/project", sample.root, dirs_exist_ok=True)

    cli("verify", status=1)
    cli("verify", "--accept")
    assert sample.answers() == answers


@slow
def test_a_store_of_format_1_is_copied_as_it_is(cli, bench, tmp_path):
    shutil.unpack_archive(Path(__file__).parents[2] / "store/released/format-1.tar.gz", bench.root)
    before = bench.contents()
    cli("verify")
    cli("backup", tmp_path / "copy")

    copied = opened(tmp_path / "copy", tmp_path / "new")
    assert bench.contents() == before and copied.project.store.format == 1
    assert copied.cases() == bench.cases() and copied.sets(version="first") == bench.sets(version="first")


@pytest.mark.parametrize(
    ("destination", "message"),
    [("datasets", "is not empty"), ("a.csv", "is not empty"), ("store/copy", "inside the store"), ("", "Give a")],
)
def test_a_destination_with_other_files_is_refused(sample, cli, destination, message):
    before = sample.contents()
    assert message in cli("backup", destination, status=1).err
    assert sample.contents() == before


def test_a_damaged_store_is_not_backed_up(sample, cli, tmp_path):
    sample.one("datasets/d/tags/first.json").write_text("{}")
    assert "first.json is not as it was written" in cli("backup", tmp_path / "copy", status=1).err
    assert not (tmp_path / "copy").exists()


@pytest.fixture
def small(bench):
    bench.upload(table(6), WITH_ID, near_duplicates=False)
    bench.load()
    return caseline.open(bench.root)


def test_files_that_arrive_while_the_store_is_checked_are_kept(small, tmp_path, monkeypatch):
    def arrive(_):
        (tmp_path / "copy").mkdir()
        (tmp_path / "copy/store.json").write_text("theirs")
        return []

    monkeypatch.setattr(backup, "_refuse_damage", arrive)
    with pytest.raises(ConflictError, match="is not empty"):
        small.backup(tmp_path / "copy")
    assert [path.read_text() for path in (tmp_path / "copy").iterdir()] == ["theirs"]


def test_an_interrupted_backup_opens_as_no_store(small, bench, tmp_path, monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    monkeypatch.setattr(backup, "_copy_settings", interrupt)
    with pytest.raises(KeyboardInterrupt):
        small.backup(tmp_path / "copy")
    restore(bench, tmp_path / "copy")
    with pytest.raises(DamagedStoreError, match="this backup was not finished"):
        bench.cases()


@contextmanager
def writers(bench, count):
    """Each adds a case, tags it, runs it, and stores and clears evidence, over and over."""
    command = [sys.executable, "-m", "tests.operations.integrity.writer", str(bench.root)]
    running = [subprocess.Popen([*command, f"w{number}"], cwd=Path(__file__).parents[3]) for number in range(count)]
    try:
        eventually(lambda: len(list(bench.root.glob("*.started"))) == count)
        yield
    finally:
        (bench.root / "stop").touch()
        statuses = [process.wait(120) for process in running]
    assert statuses == [0] * count


def back_up_in_a_race(bench, destinations):
    """Returns the newest version of each copy, which has all that was acknowledged before it began."""
    versions = []
    with writers(bench, 2):
        for destination in destinations:
            eventually(lambda: bench.version() > max(versions, default=0))
            acknowledged = bench.version()
            versions.append(caseline.open(bench.root).backup(destination)["d"])
            assert versions[-1] >= acknowledged
    assert bench.version() > versions[-1]
    return versions


def assert_is_a_moment_of(bench, copied, version):
    found = copied.verify()
    assert found.ok and found.datasets["d"]["hash"] == bench.dataset().log.read().hash_of(version)
    for tag in operations.history.list_tags(copied.caller, "d"):
        assert copied.sets(version=tag.name) == bench.sets(version=tag.name)
    assert len(copied.cases()) == len(bench.cases(version=version))


@slow
def test_backups_among_racing_writers_are_whole(small, bench, tmp_path):
    copies = [tmp_path / f"copy{number}" for number in range(4)]
    for copy, version in zip(copies, back_up_in_a_race(bench, copies), strict=True):
        assert_is_a_moment_of(bench, opened(copy, copy.with_suffix(".new")), version)
