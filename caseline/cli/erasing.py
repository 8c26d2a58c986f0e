"""The command that erases cases."""

from dataclasses import asdict, replace
from typing import Annotated

import typer

from caseline import operations
from caseline.base import words
from caseline.cli import app, output

_MOST_IDS = 200


def erase(
    key: app.Key,
    ids: Annotated[list[str] | None, typer.Argument(metavar="[ID]...", help="The cases' ids.")] = None,
    text: Annotated[
        str | None,
        typer.Option("--text", metavar="TEXT", help="Every case that ever held this text, in any letter case."),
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
    found = operations.erasure.erase(
        caller, key, ids or (), text=text, where=where or (), note=note, dry_run=dry_run or asks_first
    )
    if asks_first and found.ids:
        output.notice(_listed(found))
        output.confirm(f"Erase {found.subject} from every version? This cannot be undone.", given=False)
        done = operations.erasure.erase(caller, key, found.ids, note=note)
        found = replace(done, beyond_reach=tuple(dict.fromkeys([*found.beyond_reach, *done.beyond_reach])))
    if as_json:
        output.as_json(asdict(found))
    elif found.ids:
        output.result(f"{'Would erase' if found.dry_run else 'Erased'} {found.subject}.\n{_listed(found)}")
    if not found.ids:
        output.warning(f"No case of `{key}` matches in any version, so nothing is erased.")
    for line in found.beyond_reach:
        output.warning(line)


def _listed(found: "operations.erasure.Erasure") -> str:
    by_dataset = {found.dataset: found.ids, **found.copies}
    return "\n".join(f"  {key}: {words.listing(ids, _MOST_IDS)}" for key, ids in by_dataset.items())
