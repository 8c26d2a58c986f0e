"""Folders with awkward names, code pages that lack characters, and stopping the UI."""

import os
import signal
import subprocess
import sys
import tempfile
from pathlib import Path
from unittest.mock import Mock

import polars as pl
import pytest

from caseline.core.base.errors import StorageError
from caseline.ingest.sources import uploads
from pipelines import ui
from tests.store.numbers import numbers
from tests.support import CASELINE
from tests.workbench import WITH_ID, Workbench, table

pytestmark = pytest.mark.integration

AWKWARD = "[old] a%20b #1? *日本|é 100%"


@pytest.fixture
def bench(tmp_path):
    (tmp_path / "projects").mkdir()
    return Workbench(tmp_path / "projects" / AWKWARD)


@pytest.mark.parametrize("name", ["[old] x", "a%20b", "a]b", "a|b", "a#b", "a?b", "a*b", "100%", "a\\b", "日本 é"])
def test_a_log_is_written_compacted_and_read_in_its_own_folder(tmp_path, monkeypatch, name):
    (temporary := tmp_path / "temporary").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(temporary))
    log = numbers(tmp_path / name)
    for n in range(3):
        log.append(pl.DataFrame({"n": [n]}))
    log.tidy(retention_hours=0)
    assert log.scan().sort("seq").collect().rows() == [(1, 0, None), (2, 1, None), (3, 2, None)]
    assert len(list(log.path.glob("*.parquet"))) == 1 and log.verify() == []
    assert {path.name for path in tmp_path.iterdir()} == {name, "temporary"} and not list(temporary.iterdir())


def test_a_long_log_gets_checkpoints_through_its_alias(tmp_path):
    log = numbers(tmp_path / "a%20b")
    for n in range(20):
        log.append(pl.DataFrame({"n": [n]}))
    assert log.scan().collect()["n"].sort().to_list() == list(range(20))
    assert list(log.path.glob("_delta_log/*.checkpoint.parquet")) and log.verify() == []


def test_a_system_without_links_is_told_the_cause(tmp_path, monkeypatch):
    monkeypatch.setattr(Path, "symlink_to", Mock(side_effect=OSError))
    with pytest.raises(StorageError, match="Rename the folder"):
        numbers(tmp_path / "[old]").append(pl.DataFrame({"n": [1]}))


def test_the_commands_work_in_a_folder_of_any_name(bench, cli, own_instance):
    bench.write(table(20), "[new]/a.csv")
    cli("import", bench.root / "[new]/*.csv", "--dataset", "d")
    cli("tag", "d", "first")
    cli("upkeep")
    assert len(cli("cases", "d", "--version", "first", "--json").lines) == 20
    assert cli("check", "d", "--json").json["version"] == 20
    assert "20" in cli("sql", "SELECT cases FROM datasets").out
    assert len(bench.exported()["inspect/train.jsonl"].splitlines()) == 14
    assert own_instance.get_runs() and not own_instance.telemetry_enabled
    assert [path.name for path in bench.root.parent.iterdir()] == [AWKWARD]


def test_brackets_are_a_pattern_unless_a_folder_has_that_name(bench):
    for folder in ("a", "b", "[bc]"):
        bench.write(table(1), f"{folder}/x.csv")
    for pattern, folders in {"[ab]/*.csv": ["a", "b"], "[bc]/*.csv": ["[bc]"]}.items():
        for location in (pattern, f"{bench.root}/{pattern}"):
            assert [path.parent.name for path in uploads.matches(bench.root, location)] == folders


def test_redirected_output_is_utf_8_under_any_code_page(bench):
    bench.upload([{"id": "一", "q": "日本語の質問", "a": "はい"}], WITH_ID)
    bench.load()

    def run(*arguments):
        environment = os.environ | {"PYTHONIOENCODING": "cp1252"}
        return subprocess.run([CASELINE, *arguments], cwd=bench.root, env=environment, capture_output=True)

    assert "日本語の質問" in run("cases", "d").stdout.decode()
    assert "`日本` cannot be" in run("cases", "日本").stderr.decode()


def test_the_ui_stops_its_child_however_it_ends():
    command = [sys.executable, "-c", "import time; print(flush=True); time.sleep(60)"]
    with pytest.raises(LookupError), ui._child(command, stdout=subprocess.PIPE, preexec_fn=_hear_interrupts) as process:
        process.stdout.readline()
        raise LookupError
    assert process.returncode == -signal.SIGINT


def _hear_interrupts():
    """A shell starts background jobs, such as these tests, with SIGINT ignored."""
    signal.signal(signal.SIGINT, signal.SIG_DFL)


def test_on_windows_the_child_gets_a_group_and_a_break(monkeypatch):
    fake = Mock(CREATE_NEW_PROCESS_GROUP=512)
    fake.Popen.return_value.poll.return_value = None
    monkeypatch.setattr(ui, "subprocess", fake)
    monkeypatch.setattr(ui, "sys", Mock(platform="win32"))
    monkeypatch.setattr(ui, "signal", Mock(CTRL_BREAK_EVENT=1))
    with ui._child(["dagster"]) as process:
        fake.Popen.assert_called_once_with(["dagster"], creationflags=512)
    process.send_signal.assert_called_once_with(1)
