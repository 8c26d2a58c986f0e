"""Commands that read and use a dataset's history."""

from typing import Annotated

import typer

from caseline.cli import app, editing, reading

Earlier = Annotated[str, typer.Argument(metavar="A", help="A version or a tag.")]


def versions(
    key: app.Key,
    case_id: Annotated[str | None, typer.Option("--case", metavar="ID", help="Only this case's versions.")] = None,
    limit: reading.Limit = None,
    as_json: app.AsJson = False,
) -> None:
    """List versions: what changed, who changed it, when and why."""
    from caseline.base.access import person
    from caseline.cli import output
    from caseline.curation.versions import history
    from caseline.dataset import listing, tags

    snapshot = reading.snapshot(key, None)
    found = history(snapshot, person(), case_id)
    if as_json:
        output.lines(listing.json_lines(found.tail(limit or found.height)))
        return
    named = tags.every(snapshot.dataset)
    rows = found.tail(limit or reading.PAGE).reverse().rows()
    marked = [(*row, ", ".join(tag.name for tag in named if tag.version == row[0])) for row in rows]
    output.table(["Version", "Change", "Case", "Author", "Time (UTC)", "Note", "Tags"], marked, keep=3)
    reading.mention_more(len(rows), found.height, "version")


def diff(
    key: app.Key,
    first: Earlier,
    second: Annotated[
        str | None, typer.Argument(metavar="[B]", help="A later version or tag. Default: the newest.")
    ] = None,
    limit: reading.Limit = None,
    as_json: app.AsJson = False,
) -> None:
    """Compare two versions, field by field."""
    from collections import Counter

    from caseline.base import cells, words
    from caseline.base.access import person
    from caseline.cli import output
    from caseline.curation.versions import diff as compare
    from caseline.dataset.snapshot import Snapshot

    before = Snapshot(app.dataset(key), first)
    after = Snapshot(before.dataset, second, before.history)
    found = compare(before, after, person())
    if as_json:
        output.lines(map(cells.dumps, found[:limit]))
        return
    made = Counter({item.case_id: item.change for item in found}.values())
    counts = f"{made['add']:,} added, {made['edit']:,} edited, {made['remove']:,} removed"
    output.result(f"Version {before.version} → {after.version}: {counts}.")

    def shown(value: object) -> str:
        return "" if value is None else words.shorten(cells.dumps(value), 200)

    if rows := [
        (d.case_id, d.change, d.field, shown(d.before), shown(d.after)) for d in found[: limit or reading.PAGE]
    ]:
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
    from caseline.base.access import person
    from caseline.cli import output
    from caseline.curation.versions import tag as add_tag
    from caseline.dataset import tags
    from caseline.dataset.snapshot import Snapshot

    dataset = app.dataset(key)
    if name is None:
        rows = [(t.name, t.version, t.split["seed"], t.author, t.time) for t in tags.every(dataset)]
        output.table(["Tag", "Version", "Seed", "Author", "Time (UTC)"], rows)
        return
    made = add_tag(Snapshot(dataset, version), name, person(author))
    output.result(f"`{made.name}` is version {made.version}, with seed {made.split['seed']}.")


def restore(
    key: app.Key,
    version: Annotated[str, typer.Argument(metavar="N", help="A version or a tag.")],
    note: app.Note = None,
    author: app.Author = None,
    as_json: app.AsJson = False,
) -> None:
    """Bring the cases back to what they were at a version. This makes new versions."""
    from caseline.curation.restore import restore as bring_back

    editing.tell(bring_back(editing.editor(key, author, note), version), "Restored", as_json=as_json)


def upkeep() -> None:
    """Compact the store, and drop superseded uploads. The daemon does this daily."""
    from caseline.cli import output
    from caseline.curation.upkeep import tidy

    output.result(str(tidy(app.project())))
