"""What one folder holds, learnt with one request to a bucket."""

import os
from contextlib import suppress

from upath import UPath

from caseline.store import files
from caseline.store.files import Probe


def names(folder: UPath) -> list[str]:
    """The names in a folder, which need not exist."""
    if not files.is_local(folder):
        return list(probes(folder))
    try:
        return [file.name for file in os.scandir(folder.path)]
    except (FileNotFoundError, NotADirectoryError):
        return []


def folders(folder: UPath) -> list[str]:
    """The names of the folders in a folder, which need not exist."""
    try:
        if files.is_local(folder):
            return [file.name for file in os.scandir(folder.path) if file.is_dir()]
        listed = folder.fs.ls(folder.path, detail=True)
    except (FileNotFoundError, NotADirectoryError):
        return []
    inner = {info["name"].rstrip("/") for info in listed if info["type"] == "directory"} - {folder.path.rstrip("/")}
    return [name.rsplit("/", 1)[-1] for name in inner]


def probes(folder: UPath) -> dict[str, Probe]:
    """The size and token of each file in a folder, by name."""
    by_name = {}
    with suppress(FileNotFoundError, NotADirectoryError):
        if not files.is_local(folder):
            return {
                info["name"].rsplit("/", 1)[-1]: Probe(info["size"], info.get("ETag") or info.get("etag"))
                for info in folder.fs.ls(folder.path, detail=True)
                if info["type"] == "file"
            }
        for file in os.scandir(folder.path):
            with suppress(FileNotFoundError):  # Another process deleted it just now.
                if file.is_file():
                    status = file.stat()
                    by_name[file.name] = Probe(
                        status.st_size, f"{status.st_size}:{status.st_mtime_ns}:{status.st_ctime_ns}"
                    )
    return by_name


def delete(path: UPath) -> None:
    """Delete a file, unless another process has."""
    with suppress(FileNotFoundError):
        path.fs.rm_file(path.path)
