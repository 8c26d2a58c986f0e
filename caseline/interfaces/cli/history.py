"""Commands that read and use a dataset's history."""

from collections import Counter
from collections.abc import Sequence
from typing import TYPE_CHECKING, Annotated

import msgspec
import typer

from caseline import operations
from caseline.core.base import words
from caseline.core.base.errors import SettingsError
from caseline.interfaces.cli import app, editing, output, reading

if TYPE_CHECKING:
    from caseline.datasets.tags import Tag

Earlier = Annotated[str | None, typer.Argument(metavar="[A]", help="A version or a tag.")]


def versions(
    key: app.Key,
    case_id: Annotated[str | None, typer.Option("--case", metavar="ID", help="Only this case's versions.")] = None,
    limit: reading.Limit = None,
    as_json: app.AsJson = False,
) -> None:
    """List versions: what changed, who changed it, when and why."""
    found = operations.history.versions(app.caller(), key, case_id)
    if as_json:
        output.frame(found.tail(limit or found.height))
        return
    named = operations.history.list_tags(app.caller(), key)
    rows = found.tail(limit or reading.PAGE).reverse().rows()
    marked = [(*row, _tags(named, version=row[0], change=row[1])) for row in rows]
    output.table(["Version", "Change", "Case", "Author", "Time (UTC)", "Note", "Tags"], marked, keep=3)
    reading.mention_more(len(rows), found.height, "version")


def diff(
    key: app.Key,
    first: Earlier = None,
    second: Annotated[
        str | None, typer.Argument(metavar="[B]", help="A later version or tag. Default: the newest.")
    ] = None,
    since: Annotated[
        str | None,
        typer.Option(metavar="GITREF", help="Compare the version locked at this commit with this checkout's."),
    ] = None,
    markdown: Annotated[
        bool, typer.Option("--markdown", help="Print Markdown for a pull request. It only counts holdout cases.")
    ] = False,
    limit: reading.Limit = None,
    as_json: app.AsJson = False,
) -> None:
    """Compare two versions, field by field."""
    if (first is None) == (since is None) or (markdown and as_json):
        raise SettingsError("Give either a version to compare with or --since, and --markdown or --json, not both.")
    caller = app.caller()
    earlier: int | str = first or 0
    later: int | str | None = second
    if since is not None:
        earlier, later, report = operations.changes.since(caller, key, since)
        output.report(report)
    if markdown:
        output.data(operations.changes.between(caller, key, earlier, later).markdown().encode())
        return
    before, after, found, _ = operations.history.diff(caller, key, earlier, later, dev_only=since is not None)
    if as_json:
        output.lines(map(_json, found[:limit]))
        return
    made = Counter({item.case_id: item.change for item in found}.values())
    counts = f"{made['add']:,} added, {made['edit']:,} edited, {made['remove']:,} removed"
    output.result(f"Version {before} → {after}: {counts}.")
    if since is not None:
        output.result(" ".join(operations.changes.between(caller, key, earlier, later).sentences()))
    rows = [(d.case_id, d.change, d.field, _short(d.before), _short(d.after)) for d in found[: limit or reading.PAGE]]
    if rows:
        output.table(["Case", "Change", "Field", "Before", "After"], rows, keep=3)
    reading.mention_more(len(rows), len(found), "difference")


def tag(
    key: app.Key,
    name: Annotated[
        str | None, typer.Argument(metavar="[NAME]", help="The new tag. Without it, list the tags.")
    ] = None,
    version: app.Version = None,
    author: app.Author = None,
) -> None:
    """Name a version, and pin the split's settings with it."""
    caller = app.caller(author)
    if name is None:
        rows = [
            (t.name, t.version, t.split["seed"], t.author, t.time, t.hash)
            for t in operations.history.list_tags(caller, key)
        ]
        output.table(["Tag", "Version", "Seed", "Author", "Time (UTC)", "Hash"], rows)
        return
    made = operations.history.tag(caller, key, name, version)
    output.result(f"`{made.name}` is version {made.version}, with seed {made.split['seed']}.")


def restore(
    key: app.Key,
    version: Annotated[str, typer.Argument(metavar="N", help="A version or a tag.")],
    note: app.Note = None,
    author: app.Author = None,
    as_json: app.AsJson = False,
) -> None:
    """Bring the cases back to what they were at a version. This makes new versions."""
    editing.tell(operations.cases.restore(app.caller(author), key, version, note), "Restored", as_json=as_json)


def upkeep() -> None:
    """Compact the store, and drop superseded uploads. The daemon does this daily."""
    output.result(str(operations.datasets.upkeep(app.caller())))


def _tags(named: Sequence["Tag"], *, version: int, change: str) -> str:
    return "" if change == "erase" else ", ".join(tag.name for tag in named if tag.version == version)


def _json(value: object) -> str:
    return msgspec.json.encode(value).decode()


def _short(value: object) -> str:
    return "" if value is None else words.shorten(_json(value), 200)
