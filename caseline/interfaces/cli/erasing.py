"""The command that erases cases."""

from dataclasses import asdict
from typing import Annotated

import typer

from caseline import operations
from caseline.core.base import words
from caseline.interfaces.cli import app, output

_MOST_IDS = 200


def erase(
    key: app.Key,
    ids: Annotated[list[str] | None, typer.Argument(metavar="[ID]...", help="The cases' ids.")] = None,
    text: Annotated[
        str | None,
        typer.Option("--text", metavar="TEXT", help="Every case that ever held this text, however spelled."),
    ] = None,
    where: app.Where = None,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Name the cases, and erase nothing.")] = False,
    yes: app.Yes = False,
    note: app.Note = None,
    author: app.Author = None,
    as_json: app.AsJson = False,
) -> None:
    """Erase cases for good. They go from every version, export and copy, and do not come back from a source."""
    caller, asks_first = app.caller(author), not (dry_run or yes)
    found = operations.erasing.erase(
        caller, key, ids or (), text=text, where=where or (), note=note, dry_run=dry_run or asks_first
    )
    has_matches = bool(found.ids or found.files)
    if asks_first and has_matches:
        output.notice(_listed(found))
        output.confirm(f"Erase {found.subject} from every version? This cannot be undone.", given=False)
        found = operations.erasing.erase(
            caller, key, ids or (), text=text, where=where or (), note=note, confirmed=found
        )
    if as_json:
        output.as_json(asdict(found))
    elif has_matches:
        output.result(f"{'Would erase' if found.dry_run else 'Erased'} {found.subject}.\n{_listed(found)}")
    if not has_matches:
        output.warning(f"No case of `{key}` matches in any version, so nothing is erased.")
    for line in found.beyond_reach:
        output.warning(line)


def _listed(found: "operations.erasing.Erasure") -> str:
    by_dataset = {found.dataset: found.ids, **found.copies}
    lines = [f"  {key}: {words.listing(ids, _MOST_IDS)}" for key, ids in by_dataset.items() if ids]
    return "\n".join(lines or [f"  {place}" for place in found.files])
