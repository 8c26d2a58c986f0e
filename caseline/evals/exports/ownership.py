"""Tells the files that Caseline wrote from those of its users. A manifest is the proof."""

import re
from collections.abc import Collection, Mapping

import msgspec
from upath import UPath

from caseline.core.base import hashing
from caseline.core.base.errors import NotAllowedError
from caseline.core.base.report import Report
from caseline.evals.exports.render import File
from caseline.store import files

Written = dict[str, set[str]]
"""The hashes that Caseline has written under each file name."""
_OWN_STAMP = re.compile(rb"(caseline_export'?: [\"'])v\d+-[0-9a-f]{16}")


class _Listed(msgspec.Struct):
    sha256: str


class _Manifest(msgspec.Struct):
    store: str
    files: dict[str, _Listed]


def listed_in(*manifests: UPath) -> Written:
    """What the manifests list, themselves included. One that is absent, or is not Caseline's, lists nothing."""
    written: Written = {}
    for path in manifests:
        try:
            manifest = msgspec.json.decode(path.read_bytes(), type=_Manifest)
        except (FileNotFoundError, msgspec.DecodeError):
            continue
        written.setdefault(path.name, set())
        for name, listed in manifest.files.items():
            if re.fullmatch(r"(images/)?[^/\\]+", name):
                written.setdefault(name, set()).add(listed.sha256)
    return written


def differs(path: UPath, hashes: Collection[str]) -> bool:
    """Whether there is a file, and it has none of these contents."""
    return path.exists() and hashing.of_bytes(path.read_bytes()) not in hashes


def refuse_foreign(name: str, sha256: str, path: UPath, written: Mapping[str, set[str]]) -> None:
    if name not in written and differs(path, [sha256]):
        raise NotAllowedError(f"{path} is in the export's way, and Caseline did not write it. Move it away.")


def spare_runner(file: File, path: UPath, written: Mapping[str, set[str]], stamp: str, report: Report) -> bool:
    """Whether the file is a runner that a user has edited. It then stays, and the report says so."""
    earlier = written.get(file.name, set())
    if not (file.is_runner and differs(path, {*earlier, file.sha256})):
        return False
    if file.sha256 in earlier:
        report.notices.append(f"{file.name} has your edits, and stays as it is.")
    else:
        report.warnings.append(
            f"{file.name} has your edits, so it stays, but Caseline would now write it otherwise. "
            "Move it away to get the new one."
        )
    # Early runners hold the stamp itself. A stale one would pin results to the wrong version.
    content = path.read_bytes()
    if (restamped := _OWN_STAMP.sub(rb"\g<1>" + stamp.encode(), content)) != content:
        files.write(path, restamped)
    return True
