"""Erasing cases for good."""

from collections.abc import Sequence
from datetime import UTC, datetime

from caseline.core.base.errors import ConflictError, SettingsError
from caseline.core.settings.conditions import as_texts
from caseline.ingest.sources import staged
from caseline.operations.caller import Caller, operation
from caseline.operations.catalog import library as catalog
from caseline.operations.erasure import destinations, finding, page_uploads, raw_files, report, spelling, watch
from caseline.operations.erasure.report import Erasure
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
    confirmed: Erasure | None = None,
) -> Erasure:
    """Erase the named cases, or those that ever held a text and met conditions, and their copies.

    `confirmed` is a dry run that a person has agreed to. No other case is erased.
    """
    project = caller.project
    if not isinstance(text, str | None) or not isinstance(note, str | None):
        raise SettingsError("`text` and `note` are texts.")
    if text and note and not spelling.is_blank(text) and spelling.holds(note, text):
        raise SettingsError("The note holds the text to erase, and the history would keep it. Word it otherwise.")
    if key not in catalog.keys(project):
        project.dataset(key)  # It names the nearest key.
    library = finding.Library(project)
    chosen = finding.chosen(library.of(key), ids, text, as_texts(where))
    cases = library.with_copies(key, chosen)
    if confirmed and not cases.get(key, set()) <= set(confirmed.ids):
        raise ConflictError("More cases match than when you were asked, so nothing is erased. Run the command again.")
    kept_files = _kept_files(library, key, text) if text and not where else {}
    cases = {concerned: set[str]() for concerned in kept_files} | cases
    beyond_reach = report.beyond_reach(library, key, cases, text) if cases else []
    if not dry_run:
        names = watch.unfinished(project, journal.names(project.store))
        if cases:
            targets = {concerned: library.of(concerned).target(its_ids) for concerned, its_ids in cases.items()}
            entry = journal.Entry(author=caller.actor.name, time=datetime.now(UTC), note=note, targets=targets)
            names.add(journal.add(project.store, entry))
        beyond_reach = [*watch.finish(project, names), *beyond_reach]
        if key in kept_files:
            beyond_reach = [*page_uploads.clear(project, key, text), *beyond_reach]
    for concerned in sorted(other for other, its_ids in cases.items() if its_ids):
        beyond_reach = [*destinations.clear(finding.dataset_of(project, concerned), dry_run=dry_run), *beyond_reach]
    copies = {other: tuple(sorted(its_ids)) for other, its_ids in sorted(cases.items()) if other != key and its_ids}
    return Erasure(
        dataset=key,
        ids=tuple(sorted(cases.get(key, ()))),
        copies=copies,
        beyond_reach=tuple(dict.fromkeys(beyond_reach)),
        dry_run=dry_run,
        files=tuple(place for places in kept_files.values() for place in places),
    )


def _kept_files(library: finding.Library, key: str, text: str) -> dict[str, list[str]]:
    """By dataset, the uploads that hold a text. Another dataset may have its own copy of the same file."""
    places = {}
    for other in dict.fromkeys([key, *library.stored_cases]):
        kept = raw_files.kept_with(library.of(other).dataset, text)
        places[other] = [place for place in kept if other == key or not staged.is_uploaded(other, place)]
    places[key] += raw_files.waiting_with(library.project, text)
    return {other: held for other, held in places.items() if held}
