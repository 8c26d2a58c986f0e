"""What a server tells a checkout before that sends its files."""

from collections.abc import Sequence

from caseline.core.base.report import Report
from caseline.core.settings.options import Options
from caseline.operations import builds, source_files
from caseline.operations.caller import Caller, in_checkout, operation
from caseline.operations.remote import mirror, receiving, settings_text


@operation("member", "send a dataset's files")
def differing(caller: Caller, key: str, hashes: dict[str, str]) -> list[str]:
    """The names of those files that the server does not have for this dataset, with these SHA-256."""
    builds.require_person_for_holdout(caller, [key])
    held = receiving.held_files(caller.project, key)
    return [name for name, sha256 in hashes.items() if name not in held or receiving.hash_of(held[name]) != sha256]


@operation("member", "send a dataset's files")
def has_settings(caller: Caller, key: str, text: str) -> bool:
    """Whether the server's file of a dataset says the same as this text."""
    builds.require_person_for_holdout(caller, [key])
    present = settings_text.of_server(caller.project, key)
    return present is not None and settings_text.values(present, key) == settings_text.values(text, key)


@operation()
def built_exports(caller: Caller, key: str, held: dict[str, str]) -> mirror.Exports:
    """The pipeline's exports of a dataset, but for the folders whose manifests have these hashes."""
    return mirror.read(caller.project.exports / caller.project.dataset(key).key, held)


@in_checkout
def plan(caller: Caller, keys: Sequence[str], options: Options) -> tuple[list[builds.DueStep], Report]:
    """The steps that a run would find out of date. On a server, that includes the loads of what it would be sent."""
    if not caller.server:
        return builds.plan(caller, keys, options)
    keys = keys or sorted(caller.project.files())
    unsent = [key for key in keys if key in caller.project.files() and _is_unsent(caller, key)]
    others = [key for key in keys if key not in unsent]
    due, report = builds.plan(caller, others, options) if others or not keys else ([], Report())
    reason = "the server lacks this checkout's files or settings"
    return [*(builds.DueStep(f"{key}/raw_upload", reason, is_asset=True) for key in unsent), *due], report


def _is_unsent(caller: Caller, key: str) -> bool:
    paths = source_files.of_dataset(caller.project.dataset(key))
    if differing(caller, key, {name: receiving.hash_of(path) for name, path in paths.items()}):
        return True
    return not has_settings(caller, key, settings_text.of_checkout(caller.project, key) or "")
