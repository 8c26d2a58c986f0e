"""Keeps a checkout's `exports/` as a build without a server would: a copy of the server's, with the user's edits."""

import json
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from upath import UPath

from caseline.core.base import hashing
from caseline.core.base.attachment import Attachment
from caseline.core.base.errors import NotAllowedError
from caseline.core.base.report import Report
from caseline.curation.quality import card
from caseline.evals.exports import ownership, publish
from caseline.evals.exports.formats import FORMATS
from caseline.evals.exports.formats.base import is_runner
from caseline.evals.exports.render import MANIFEST, File
from caseline.store import files


@dataclass(frozen=True)
class Exports:
    """A dataset's pipeline exports, as a server hands them to a checkout."""

    folders: dict[str, list[Attachment] | None]
    """The files of each format's folder, with the manifest last. None if the checkout has them."""
    card: Attachment | None


def held(root: UPath) -> dict[str, str]:
    """For each folder whose export is whole, the hash of its manifest."""
    return {
        name: hashing.of_bytes((folder / MANIFEST).read_bytes())
        for name, folder in _folders(root)
        if all((folder / file).exists() for file in ownership.listed_in(folder / MANIFEST))
    }


def read(root: UPath, known: Mapping[str, str]) -> Exports:
    """What a checkout lacks. A folder that a build is replacing just now is left for the next time."""
    folders: dict[str, list[Attachment] | None] = dict.fromkeys(name for name, _ in _folders(root))
    for name, sha256 in held(root).items():
        if known.get(name) != sha256:
            listed = ownership.listed_in(root / name / MANIFEST)
            attached = [
                Attachment(file, (root / name / file).read_bytes()) for file in sorted(listed, key=MANIFEST.__eq__)
            ]
            if all(one.name == MANIFEST or is_runner(one.name) or one.sha256 in listed[one.name] for one in attached):
                folders[name] = attached
    page = root / card.NAME
    return Exports(folders, Attachment(card.NAME, page.read_bytes()) if card.is_card(page) else None)


def write(root: UPath, exports: Exports) -> Report:
    """Returns what there is to say of runners that the user has edited, and that stay."""
    report = Report()
    for name, folder in _folders(root):
        if name not in exports.folders:
            publish.withdraw(folder)
    for name, attached in exports.folders.items():
        if attached:
            _replace(
                root, name, [File(one.name, one.data, one.sha256, is_runner(one.name)) for one in attached], report
            )
    page = root / card.NAME
    if exports.card and card.may_replace(page) and files.read_if_there(page) != exports.card.data:
        files.write(page, exports.card.data)
    return report


def _replace(root: UPath, name: str, contents: list[File], report: Report) -> None:
    is_own_place = re.fullmatch(rf"({publish.SLICES}/\w[\w.-]*/)?\w+", name)
    if not is_own_place or not all(re.fullmatch(r"(images/)?\w[^/\\:]*", file.name) for file in contents):
        raise NotAllowedError("The server names an export outside the dataset's folder.")
    folder, stamp = root / name, json.loads(contents[-1].data)["export"]
    written = ownership.listed_in(folder / MANIFEST)
    for file in (file for file in contents if not file.is_runner):
        ownership.refuse_foreign(file.name, file.sha256, folder / file.name, written)
    fresh = [file for file in contents if not ownership.spare_runner(file, folder / file.name, written, stamp, report)]
    kept = {file.name: (folder / file.name).read_bytes() for file in contents if file not in fresh}
    publish.withdraw(folder)
    for file_name, data in (*kept.items(), *((file.name, file.data) for file in fresh)):
        files.write(folder / file_name, data)


def _folders(root: UPath) -> Iterator[tuple[str, UPath]]:
    slices = sorted((root / publish.SLICES).iterdir()) if (root / publish.SLICES).is_dir() else []
    for start in ("", *(f"{publish.SLICES}/{one.name}/" for one in slices)):
        yield from (
            (start + form, root / (start + form)) for form in FORMATS if (root / (start + form) / MANIFEST).exists()
        )
