"""The commands that read trace stores."""

import os
from typing import Annotated

import typer

from caseline.cli import app, editing, reading
from caseline.settings.options import Options, Pull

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
    from caseline.cli import output
    from caseline.traces import adding

    editor = editing.editor(key, author, note)
    change = adding.add_trace(editor, trace_id, os.environ, span_id=span, failure_class=failure_class, source=source)
    output.result(adding.announce(change))
    output.notice(f"Its id is {change.ids[0]}." + " It is in the holdout." * change.holdout)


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
) -> None:
    """Read new traces now, or those of a range of dates."""
    from caseline.base import words
    from caseline.cli import output
    from caseline.steps.trace_cases import TraceCases
    from caseline.traces import ingest
    from pipelines import terminal

    dataset, wanted = app.dataset(key), Pull.of(source, since, until)
    ingestions = TraceCases(dataset).ingestions(wanted)
    if not dry_run:
        raise typer.Exit(not terminal.run(dataset.project, [key], Options(pull=wanted), as_json=False))
    for name, ingestion in ingestions.items():
        shown: list[tuple[str, ...]] = []
        for rows, _ in ingestion.batches():
            shown += rows.select("trace_id", "text", "evidence").head(reading.PAGE - len(shown)).rows()
        if shown:
            output.table(
                ["Trace", "Input", "Evidence"], ([words.shorten(text or "", 70) for text in row] for row in shown)
            )
        output.result(f"{name}: {ingest.describe(ingestion.counts).replace(' added', ' would be added')}.")
        output.report(ingestion.report())


COMMANDS = app.group("Make cases of production traces.", {"add": add, "pull": pull})
