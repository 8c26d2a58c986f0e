"""Repeats the erasures and revocations that a restored backup undid, as far as the checkout knows them."""

import msgspec

from caseline.core.base import words
from caseline.datasets.context import ProjectContext
from caseline.operations.erasure import watch
from caseline.store import journal, keys, remembered
from caseline.store.case_log import CaseLog
from caseline.store.inventory import Inventory

_UNKNOWN = (
    "If this store is a restored backup: this checkout cannot know of later erasures and revocations that were "
    "made elsewhere, or before its .caseline folder was. Run this command in each checkout, and repeat any that "
    "none of them names. Evidence that was cleared and datasets that were deleted after the backup are back."
)


def repeat_what_was_undone(project: ProjectContext) -> list[str]:
    """Returns sentences that say what was repeated, and what cannot be known."""
    store, notices = project.store, []
    if names := keys.restore_remembered(store):
        notices.append(f"Applied again the later revocations and changes of role of {words.listing(names)}.")
    lost = remembered.lost(store, store.erasures)
    entries = {path: msgspec.json.decode(content, type=journal.Entry) for path, content in lost.items()}
    entries = {path: _for_this_store(project, entry) for path, entry in entries.items() if entry.targets}
    for path, entry in entries.items():
        watch.mark_unfinished(project, path.name)
        Inventory(store).put({path: msgspec.json.encode(entry)})
        notices += [
            f"Erased again {words.count(len(target.ids), 'case')} of `{key}`, as on {entry.time:%Y-%m-%d}."
            for key, target in entry.targets.items()
        ]
    present = journal.names(store)
    if watch.unfinished(project, present):
        notices += watch.finish(project, present)
    if forgotten := [name for name in watch.finished(project) - present if journal.is_of_cases(name)]:
        erasures = words.count(len(forgotten), "erasure")
        notices.append(f"The store lacks {erasures} whose cases this checkout has no record of. Erase them again.")
    return [*notices, _UNKNOWN]


def _for_this_store(project: ProjectContext, entry: journal.Entry) -> journal.Entry:
    """A dataset that is newer than the backup will be loaded anew, and must not get the erased cases either."""
    targets = dict(entry.targets)
    for key, target in entry.targets.items():
        if key in project.files() and not CaseLog(project.store.folder(key)).read().seq:
            targets[key] = msgspec.structs.replace(target, log_created_at=None)
    return msgspec.structs.replace(entry, targets=targets)
