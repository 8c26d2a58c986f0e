"""The commands that find wrong labels, and rename labels."""

from dataclasses import asdict
from typing import Annotated

import typer

from caseline import operations
from caseline.core.base import words
from caseline.core.base.errors import SettingsError
from caseline.interfaces.cli import app, editing, output, reading


def suspects(
    key: app.Key,
    limit: reading.Limit = None,
    include_holdout: Annotated[bool, typer.Option("--include-holdout", help="Look at holdout cases too.")] = False,
    as_json: app.AsJson = False,
) -> None:
    """Rank the cases whose answer is likeliest to be wrong. It changes nothing."""
    with output.progress():
        found = operations.labels.suspects(
            app.caller(), key, limit or (None if as_json else reading.PAGE), holdout=include_holdout
        )
    for line in found.notices:
        output.notice(line)
    if as_json:
        for suspect in found.suspects:
            output.as_json(asdict(suspect))
    elif not found.suspects:
        output.result("No case is suspect.")
    else:
        rows = (
            (one.id, *(words.shorten(text, 60) for text in (one.input, one.label, one.suggested)), one.reason)
            for one in found.suspects
        )
        output.table(["Case", "Input", "Has", "Fits better", "Why"], rows)
        reading.mention_more(len(found.suspects), found.total, "suspect")


def rename(
    key: app.Key,
    old: Annotated[str, typer.Argument(metavar="OLD", help="The label.")],
    new: Annotated[str, typer.Argument(metavar="NEW", help="Its new name. If that is a label, the two merge.")],
    note: app.Note = None,
    author: app.Author = None,
    as_json: app.AsJson = False,
) -> None:
    """Rename a label, also for later uploads."""
    _tell(operations.labels.rename(app.caller(author), key, [old], new, note), key, as_json=as_json)


def merge(
    key: app.Key,
    old: Annotated[list[str], typer.Argument(metavar="LABEL...", help="The labels that go.")],
    into: Annotated[str, typer.Option(metavar="LABEL", help="The label that they become, old or new.")],
    note: app.Note = None,
    author: app.Author = None,
    as_json: app.AsJson = False,
) -> None:
    """Make one label of several, also for later uploads."""
    going = [name for name in dict.fromkeys(old) if name != into]
    if not going:
        raise SettingsError(f"Name another label than `{into}`, to merge into it.")
    _tell(operations.labels.rename(app.caller(author), key, going, into, note), key, as_json=as_json)


def _tell(change: "operations.cases.Change", key: str, *, as_json: bool) -> None:
    editing.tell(change, "Relabelled", as_json=as_json)
    output.notice(f"The file of `{key}` has the new name under `renamed_labels`. Commit it.")


COMMANDS = app.group("Rename or merge labels.", {"rename": rename, "merge": merge})
