"""What a client sends of its checkout with an operation that builds, and what it takes back."""

import base64
import mimetypes
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from caseline.core.base.attachment import Attachment
from caseline.core.base.report import Report
from caseline.core.settings import files as settings_files
from caseline.core.settings.sources import UploadSource
from caseline.curation.editor import Edit, NewCase
from caseline.datasets import scaffold
from caseline.datasets.context import ProjectContext
from caseline.datasets.editing import DatasetFile
from caseline.operations import checkouts, details, importing, locks, source_files, staging
from caseline.operations.caller import Caller
from caseline.operations.erasure import deleting
from caseline.operations.remote import mirror, receiving, settings_text, wire
from caseline.operations.remote.receiving import Sent, SentDataset
from caseline.operations.table import Operation
from caseline.store import files, lock_file


def complete(caller: Caller, operation: Operation, arguments: dict[str, Any]) -> Sent | None:
    """Put what a server cannot read for itself into the arguments. Returns what else is to go with them."""
    if operation.sends_checkout:
        return _gather(caller, arguments)
    _with_images(caller, arguments)
    return None


def _gather(caller: Caller, arguments: dict[str, Any]) -> Sent:
    """The datasets that the arguments name, or all, with the files that the server lacks."""
    project, imported = caller.project, {}
    keys = receiving.keys_in(arguments) or sorted(project.datasets)
    if "keys" in arguments:
        arguments["keys"] = keys
    if "request" in arguments and arguments["file"].location:
        importing.refuse_nested_project(project)
        location = staging.location_of(caller, arguments["file"])
        arguments["file"] = staging.FileRef(location=location)
        source = settings_files.validate(
            {**arguments["request"].entry, "upload": location}, UploadSource, "The options"
        )
        imported = {keys[0]: source_files.of_source(project, source, with_images=True)}
    datasets = [_dataset(caller, key, imported.get(key, {})) for key in _with_upstream(project, keys)]
    return Sent(datasets, list(project.settings.failure_classes))


def take_back(project: ProjectContext, edits: Mapping[str, wire.Edit], store: str, sent: Sent | None) -> None:
    """Bring the checkout's files in line with the server's. An import makes a project of a folder that is none."""
    if sent and edits and not (project.root / lock_file.NAME).exists():
        scaffold.lay_out(project)
        with lock_file.changing(project.root) as content:
            content.store = store
    for key, edit in edits.items() if project.exists else ():
        settings_text.apply(project, key, edit)
        if edit.after is None and files.is_local(project.exports):
            deleting.delete_exports(project.exports / key)
    for dataset in sent.datasets if sent else ():  # In the server's own folder, the file must name the originals.
        if (text := settings_text.of_server(project, dataset.key)) != settings_text.of_checkout(project, dataset.key):
            DatasetFile(project.file(dataset.key), text).save(is_edit=False)


def finish_build(caller: Caller, sent: Sent, report: Report, *, of_all: bool) -> None:
    """Fetch the exports that a build has made, and add to its report what only the checkout knows."""
    project = caller.project.reopened()
    if of_all:  # These were not sent, and hold up no other.
        report.include(Report(list(project.broken.values())))
    for key in (dataset.key for dataset in sent.datasets if dataset.key in project.files()):
        if files.is_local(root := project.exports / key):
            report.include(mirror.write(root, checkouts.built_exports(caller, key, mirror.held(root))))


def _with_images(caller: Caller, arguments: dict[str, Any]) -> None:
    """Put the images that new or edited cases name by path into the arguments, as a server reads no path."""

    def inlined(case: Any) -> Any:
        given = case.input if isinstance(case, NewCase | Edit) else None
        values = given.values() if isinstance(given, Mapping) else [given]
        if not any(_image_at(caller, value) for value in values):
            return case
        shape = details.keys_for_new_case(caller, arguments["key"])
        named = given if isinstance(given, Mapping) else dict.fromkeys(shape.inputs[:1], given)
        images = {name: _data_uri(path) for name in shape.images if (path := _image_at(caller, named.get(name)))}
        return replace(case, input={**named, **images}) if images else case

    if "case" in arguments:
        arguments["case"] = inlined(arguments["case"])
    if "edits" in arguments:
        arguments["edits"] = [inlined(edit) for edit in arguments["edits"]]
    if "found" in arguments:
        arguments["found"] = replace(arguments["found"], edits=[inlined(edit) for edit in arguments["found"].edits])


def _with_upstream(project: ProjectContext, keys: list[str]) -> list[str]:
    chosen = list(keys)
    for key in chosen:  # The list grows.
        if key in project.files():
            chosen += [other for other in project.dataset(key).settings.upstream if other not in chosen]
    return chosen


def _dataset(caller: Caller, key: str, imported: dict[str, Path]) -> SentDataset:
    project, text = caller.project, settings_text.of_checkout(caller.project, key)
    paths = (source_files.of_dataset(project.dataset(key)) if text is not None else {}) | imported
    hashes = {name: receiving.hash_of(path) for name, path in paths.items()}
    lacking = checkouts.differing(caller, key, hashes) if hashes else []
    locked = lock_file.read(project.root).newest(key)
    return SentDataset(
        key=key,
        text=text,
        hashes=hashes,
        files=[Attachment(name, paths[name]) for name in lacking if name in paths],
        pin=locked.pin if locked else None,
        is_as_locked=bool(locked) and not imported and not locks.check(project, key)[key],
    )


def _image_at(caller: Caller, value: object) -> Path | None:
    """The image in or below the caller's folder that a value names, if any."""
    if caller.folder is None or not isinstance(value, str) or len(value) > 4096:
        return None
    with suppress(OSError, ValueError):
        folder = Path(caller.folder.path).resolve()
        path = (folder / value.strip().replace("\\", "/")).resolve()
        if (
            (mimetypes.guess_type(path)[0] or "").startswith("image/")
            and path.is_relative_to(folder)
            and path.is_file()
        ):
            return path
    return None


def _data_uri(path: Path) -> str:
    return f"data:{mimetypes.guess_type(path)[0]};base64,{base64.b64encode(path.read_bytes()).decode()}"
