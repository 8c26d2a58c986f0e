"""The commands that read trace stores."""

from typing import Annotated

import typer

from caseline import operations
from caseline.core.base import words
from caseline.core.settings.options import Pull
from caseline.interfaces.cli import app, editing, output, reading
from pipelines import terminal

Source = Annotated[str | None, typer.Option(metavar="NAME", help="One trace source. Default: all of the dataset's.")]


def add(
    key: app.Key,
    trace_id: Annotated[str, typer.Argument(metavar="TRACE_ID", help="The trace's id in its store.")],
    span: Annotated[str | None, typer.Option(metavar="ID", help="Take only this span and those below it.")] = None,
    failure_class: editing.FailureClass = None,
    source: Source = None,
    note: app.Note = None,
    author: app.Author = None,
) -> None:
    """Add one trace or span as a pending case."""
    choices = {"span_id": span, "failure_class": failure_class, "source": source}
    added = operations.cases.add_trace(app.caller(author), key, trace_id, note, **choices)
    output.result(str(added))
    output.notice(f"Its id is {added.ids[0]}." + (" It is in the holdout." if added.holdout else ""))


def pull(
    key: app.Key,
    source: Source = None,
    since: Annotated[str | None, typer.Option(metavar="TIME", help="Backfill from this date or time, in UTC.")] = None,
    until: Annotated[
        str | None, typer.Option(metavar="TIME", help="The backfill's end, not included. Default: now.")
    ] = None,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Show what the rule would add, and store nothing.")
    ] = False,
    dagster: terminal.ThroughDagster = False,
) -> None:
    """Read new traces now, or those of a range of dates."""
    wanted = Pull.of(source, since, until)
    if not dry_run:
        terminal.build(
            app.caller(), lambda who, replies: operations.builds.pull_traces(who, key, wanted, replies), dagster=dagster
        )
        return
    for found in operations.builds.preview_traces(app.caller(), key, wanted, reading.PAGE):
        if found.rows:
            rows = ([words.shorten(text or "", 70) for text in row] for row in found.rows)
            output.table(["Trace", "Input", "Evidence"], rows)
        output.result(f"{found.source}: {found.counts}.")
        output.report(found.report)


COMMANDS = app.group("Make cases of production traces.", {"add": add, "pull": pull})
