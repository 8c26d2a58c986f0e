"""Erasing cases for good."""

from collections.abc import Sequence
from datetime import UTC, datetime

from caseline.base.errors import SettingsError
from caseline.catalog import library as catalog
from caseline.erasure import finding, report, watch
from caseline.erasure.report import Erasure
from caseline.operations.caller import Caller, operation
from caseline.settings.conditions import as_texts
from caseline.store import journal

__all__ = ["Erasure"]


@operation("admin", "erase cases")
def erase(
    caller: Caller,
    key: str,
    ids: Sequence[str] = (),
    *,
    text: str | None = None,
    where: Sequence[str] = (),
    note: str | None = None,
    dry_run: bool = False,
) -> Erasure:
    """Erase the named cases, or those that ever held a text and met conditions, and their copies."""
    project = caller.project
    if not isinstance(text, str | None) or not isinstance(note, str | None):
        raise SettingsError("`text` and `note` are texts.")
    if text and note and text.lower() in note.lower():
        raise SettingsError("The note holds the text to erase, and the history would keep it. Word it otherwise.")
    if key not in catalog.keys(project):
        project.dataset(key)  # It names the nearest key.
    library = finding.Library(project)
    chosen = finding.chosen(library.of(key), ids, text, as_texts(where))
    cases = library.with_copies(key, chosen)
    beyond_reach = report.beyond_reach(library, key, cases, text) if chosen else []
    if not dry_run:
        names = watch.unfinished(project, journal.names(project.store))
        if chosen:
            targets = {concerned: library.of(concerned).target(its_ids) for concerned, its_ids in cases.items()}
            entry = journal.Entry(author=caller.actor.name, time=datetime.now(UTC), note=note, targets=targets)
            names.add(journal.add(project.store, entry))
        beyond_reach = [*watch.finish(project, names), *beyond_reach]
    copies = {other: tuple(sorted(its_ids)) for other, its_ids in sorted(cases.items()) if other != key}
    return Erasure(key, tuple(sorted(cases.get(key, ()))), copies, tuple(dict.fromkeys(beyond_reach)), dry_run)
