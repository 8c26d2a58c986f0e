"""Storage on which writers cannot take turns is refused, with the cause."""

import errno
import os

import pytest
from upath import UPath

from caseline.core.base.errors import StorageError
from caseline.store import files
from tests.workbench import WITH_ID, table


@pytest.fixture
def no_hard_links(bench, monkeypatch):
    def refuse(*_):
        raise PermissionError(errno.EPERM, "Operation not permitted")

    monkeypatch.setattr(os, "link", refuse)


def test_a_store_on_a_disk_without_hard_links_says_so(bench, cli, no_hard_links):
    bench.upload(table(4), WITH_ID)
    assert "has no hard links" in cli("run", status=1).err


def test_a_copy_needs_no_hard_links(tmp_path, no_hard_links):
    (tmp_path / "a").write_text("content")
    files.copy(UPath(tmp_path / "a"), UPath(tmp_path / "b"))
    assert (tmp_path / "b").read_text() == "content"


def test_a_bucket_is_probed_once_and_refused_if_it_overwrites(monkeypatch):
    honest, careless = UPath("memory://honest/store.json"), UPath("memory://careless/store.json")
    write, written = type(honest.fs).pipe_file, []

    def pipe_file(fs, path, data, mode="overwrite"):
        written.append(path)
        write(fs, path, data, mode="overwrite" if "careless" in path else mode)

    monkeypatch.setattr(type(honest.fs), "pipe_file", pipe_file)
    assert [files.create_once(honest, data) for data in (b"first", b"second")] == [b"first", b"first"]
    assert len(written) == 4
    with pytest.raises(StorageError, match="ignores `If-None-Match`"):
        files.create_once(careless, b"first")
    assert files.below(careless.parent) == []
