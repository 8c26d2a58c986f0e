"""Takes a checkout's settings and files in on the server, for an operation that builds.

The files go below `uploads/KEY/sent`, and the dataset's file is made to read them there. So whatever path a client
names, the server writes nowhere else, and reads nothing else that it did not read before.
"""

import hashlib
import shutil
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

import msgspec
from filelock import FileLock
from upath import UPath

from caseline.core.base.attachment import Attachment
from caseline.core.base.errors import CaselineError, ConflictError
from caseline.core.settings.sources import as_in_checkout, on_server
from caseline.datasets import origins, tags
from caseline.datasets.context import ProjectContext, check_key
from caseline.datasets.editing import DatasetFile, add_failure_classes
from caseline.datasets.erased_elsewhere import may_hold_erased
from caseline.ingest.sources import staged
from caseline.ingest.sources.uploads import local_matches
from caseline.operations import builds, source_files
from caseline.operations.caller import Caller
from caseline.operations.remote import sent_settings, settings_text
from caseline.store import files
from caseline.store.case_log import CaseLog


class SentDataset(msgspec.Struct):
    """One dataset as a checkout has it."""

    key: str
    text: str | None
    """Its file. None if the checkout has none."""
    hashes: dict[str, str]
    """The SHA-256 of each file that it reads."""
    files: list[Attachment]
    """Those of them that the server lacked."""
    pin: str | None
    is_as_locked: bool


class Sent(msgspec.Struct):
    """What a checkout sends with a request."""

    datasets: list[SentDataset]
    failure_classes: list[str]


def keys_in(arguments: Mapping[str, Any]) -> list[str]:
    """The datasets that an operation's arguments name."""
    named = [arguments.get("key"), arguments.get("to"), getattr(arguments.get("request"), "key", None)]
    return [key for key in (*named, *arguments.get("keys", ())) if key]


def hash_of(path: Path) -> str:
    with path.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()


def held_files(project: ProjectContext, key: str) -> dict[str, Path]:
    """The files that the server's dataset reads, by the names that a checkout has for them."""
    check_key(key)
    if key not in project.datasets:
        return {}
    return {as_in_checkout(name): path for name, path in source_files.of_dataset(project.dataset(key)).items()}


@contextmanager
def received(
    caller: Caller, sent: Sent, arguments: Mapping[str, Any], told: list[str], *, always: bool
) -> Iterator[list[SentDataset]]:
    """Put the datasets in place for a block, during which no other checkout's can take their place. Gives those taken.

    A dataset that is as it was locked, while another branch has been locked since, is passed over unless `always`.
    """
    project, keys = caller.project, sorted({dataset.key for dataset in sent.datasets})
    options = arguments.get("options") or arguments.get("request")
    overrule = bool(getattr(options, "allow_revert", False))
    with ExitStack() as stack:
        for key in keys:
            check_key(key)
            stack.enter_context(FileLock(project.scratch / "locks" / f"{key}.sent"))
            stack.callback(_tidy, project, key)
        caller = caller.reopened()
        builds.require_person_for_holdout(caller, keys)
        taken = [one for one in sent.datasets if always or overrule or not _is_behind(caller.project, one)]
        checked = [(one, sent_settings.checked(caller, one.key, one.text, one.hashes, overrule, told)) for one in taken]
        add_failure_classes(project, sent.failure_classes)
        for dataset, file in checked:
            if "request" in arguments:
                stack.enter_context(_undone_if_refused(caller.project, dataset.key))
            _put(caller.project, dataset, file, imported=getattr(arguments.get("file"), "location", None))
        try:
            yield taken
        except CaselineError as error:
            error.args = (as_in_checkout(str(error)),)
            raise


@contextmanager
def _undone_if_refused(project: ProjectContext, key: str) -> Iterator[None]:
    """An import that is refused changes nothing, so the server gets back the settings and files that it had."""
    path, folder = UPath(project.file(key)), (project.root / on_server(key, "any")).parent
    settings, origin = files.read_if_there(path), origins.read(project.root, key)
    seq = CaseLog(project.store.folder(key)).read().seq
    with tempfile.TemporaryDirectory(dir=project.scratch) as kept:
        if folder.exists():
            shutil.copytree(folder, kept, dirs_exist_ok=True)
        try:
            yield
        except CaselineError:
            if CaseLog(project.store.folder(key)).read().seq == seq:
                shutil.copytree(kept, folder, dirs_exist_ok=True)
                path.unlink(missing_ok=True) if settings is None else files.write(path, settings)
                origins.write(project.root, key, origin)
            raise


def _is_behind(project: ProjectContext, sent: SentDataset) -> bool:
    if not (sent.is_as_locked and sent.key in project.datasets):
        return False
    pins = [tag.name for tag in tags.every(project.dataset(sent.key)) if tags.is_pin(tag.name)]
    return sent.pin in pins[:-1]


def _put(project: ProjectContext, sent: SentDataset, file: DatasetFile, imported: str | None) -> None:
    """Store the files, and make the settings read them. A source whose files are the server's own stays as it is."""
    key, held = sent.key, held_files(project, sent.key)
    arrived = {attached.name: attached for attached in sent.files}
    for name, sha256 in sent.hashes.items():
        if name not in arrived and not (name in held and hash_of(held[name]) == sha256):
            raise ConflictError(f"Someone else has just sent other files of `{key}`. Run the command again.")
    present = {
        as_in_checkout(str(holder[name])): holder[name]
        for holder, name in settings_text.paths_in(DatasetFile(project.file(key)).data)
    }
    for name in held.keys() - sent.hashes.keys():
        if hash_of(held[name]) in sent.hashes.values() and present.pop(name, None):  # The file has a new name.
            (project.root / on_server(key, name)).unlink(missing_ok=True)
    locations = {str(holder[name]) for holder, name in settings_text.paths_in(file.data)}
    is_changed = arrived or imported or held.keys() != sent.hashes.keys() or not locations <= present.keys()
    copies = _copy_in(project, key, sent, held) if is_changed else set()
    for holder, name in settings_text.paths_in(file.data):
        location = str(holder[name])
        if "://" in location or (name == "artifact" and location not in sent.hashes):
            holder[name] = location if "://" in location else present.get(location, holder[name])
            continue
        matches = set(local_matches(project.root, on_server(key, location)))
        if location in present and not matches & copies:
            holder[name] = present[location]
            continue
        holder[name] = on_server(key, location)
        for path in matches - copies:  # The checkout no longer has it.
            files.remove(UPath(path))
    if file.data and file.text() != DatasetFile(file.path).text():
        file.save(is_edit=False)
    origin = origins.read(project.root, key)
    origins.write(project.root, key, msgspec.structs.replace(origin, is_sent=True, pin=sent.pin, unseen=set()))


def _copy_in(project: ProjectContext, key: str, sent: SentDataset, held: Mapping[str, Path]) -> set[Path]:
    arrived, copies = {attached.name: attached for attached in sent.files}, set()
    for name in sent.hashes:
        copies.add(path := project.root / on_server(key, name))
        if name in arrived:
            files.write(UPath(path), arrived[name].data, durable=True)
        elif held[name] != path:
            path.parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(held[name], path)
    return copies


def _tidy(project: ProjectContext, key: str) -> None:
    """Keep only the files that the dataset reads. If it has erased a case they may hold that, so keep none."""
    project = project.reopened()
    if key in project.broken:
        return
    dataset = project.datasets.get(key)
    is_kept = dataset is not None and not may_hold_erased(dataset)
    staged.drop_sent(project, key, keep=source_files.of_dataset(dataset).values() if dataset and is_kept else ())
