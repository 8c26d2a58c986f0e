"""Damage to the change log, and what is on the disk when a write returns."""

import os
import shutil
from pathlib import Path

import pytest

import caseline
from caseline.store.delta import parts
from caseline.store.delta.engine import Handle
from tests.operations.integrity.sample import flipped, forget_what_was_read, replace
from tests.workbench import WITH_ID, Workbench, table


@pytest.fixture(scope="module")
def edited(tmp_path_factory):
    bench = Workbench(tmp_path_factory.mktemp("edited"))
    bench.upload(table(6), WITH_ID, near_duplicates=False, exports=["inspect"])
    bench.load()
    data = caseline.open(bench.root).dataset("d")
    for number in range(3):
        data.edit(f"r{number}", expected=f"by hand {number}")
    data.tag("newest")
    bench.build()
    return bench.root


@pytest.fixture
def log(edited, bench):
    shutil.copytree(edited, bench.root, dirs_exist_ok=True)
    forget_what_was_read()
    return bench.root / "store/datasets/d/cases"


def entries(log):
    return sorted(log.glob("_delta_log/*.json"))


@pytest.mark.integration
def test_an_emptied_entry_reverts_no_edit_and_upkeep_deletes_nothing(bench, log, cli):
    cases, entry = bench.cases(), entries(log)[-2]
    replace(entry, b"")
    for path in log.rglob("*"):
        os.utime(path, (0, 0))
    files = set(log.rglob("*"))
    for command in (["run"], ["cases", "d"], ["upkeep"], ["case", "edit", "d", "r5", "--expected", "x"]):
        assert f"{entry.name} is empty" in cli(*command, status=1).err
    assert set(log.rglob("*")) == files

    cli("verify", "--accept")
    assert bench.cases() == cases


def test_a_lost_newest_entry_gives_its_version_to_no_other_edit(bench, log, cli):
    entry = entries(log)[-1]
    entry.unlink()
    shutil.rmtree(bench.root / ".caseline")
    for command in (["case", "edit", "d", "r5", "--expected", "x"], ["cases", "d", "--version", "newest"]):
        assert f"{entry.name} is missing" in cli(*command, status=1).err


def test_a_lost_log_is_not_loaded_again_without_its_edits(bench, log, cli):
    exported = bench.exported()
    shutil.rmtree(log / "_delta_log")
    assert "_delta_log is missing" in cli("run", status=1).err
    assert bench.exported() == exported and not entries(log)


@pytest.mark.parametrize("is_lost", [False, True], ids=["flipped", "lost"])
def test_a_harmed_part_changes_no_cell(log, cli, is_lost):
    part = max(log.glob("*.parquet"), key=lambda path: path.stat().st_size)
    replace(part, None if is_lost else flipped(part.read_bytes(), 100))
    for command in ("check", "cases"):
        refusal = cli(command, "d", status=1).err
        assert part.name in refusal and "backup" in refusal and "No version is lost" not in refusal


def test_verify_and_upkeep_find_a_flip_that_left_the_files_times_alone(bench, log, cli, monkeypatch):
    bench.cases()
    probes = parts.listing.probes(bench.dataset().folder.cases)
    listed = parts.listing.probes
    monkeypatch.setattr(parts.listing, "probes", lambda folder: probes if folder.path == str(log) else listed(folder))
    part = min(log.glob("*.parquet"))
    replace(part, flipped(part.read_bytes(), 100))
    files = set(log.rglob("*"))
    assert part.name in cli("upkeep", status=1).err and set(log.rglob("*")) == files
    assert part.name in cli("verify", status=1).out


def test_a_commit_is_on_the_disk_before_it_is_acknowledged(bench, log, monkeypatch):
    """The part is synced before deltalake commits it, and the entry before the witness has it."""
    events, old = [], set(log.rglob("*"))
    sync, rename, write = os.fsync, os.replace, Handle.write

    def naming(give):
        return lambda draft, path: (give(draft, path), events.append(Path(path)))

    monkeypatch.setattr(os, "fsync", lambda file: (sync(file), events.append(os.fstat(file).st_ino)))
    monkeypatch.setattr(os, "replace", naming(rename))
    monkeypatch.setattr(Handle, "write", lambda *a, **options: (events.append("commit"), write(*a, **options)))
    caseline.open(bench.root).dataset("d").edit("r5", expected="durable")

    entry, part = sorted(set(log.rglob("*")) - old)
    [mark] = (bench.root / "store/witnesses/datasets/d/cases").iterdir()
    order = [
        part.stat().st_ino,
        part,
        log.stat().st_ino,
        "commit",
        entry.stat().st_ino,
        entry.parent.stat().st_ino,
        mark,
    ]
    assert [event for event in events if event in order] == order
