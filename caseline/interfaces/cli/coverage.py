"""The command that compares a dataset with production's traffic."""

from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

from caseline import operations
from caseline.core.base import words
from caseline.interfaces.cli import app, output


def coverage(
    key: app.Key,
    traces: Annotated[
        Path | None, typer.Option(metavar="FILE", help="A file of OTLP traces. Default: the dataset's trace sources.")
    ] = None,
    since: Annotated[
        str | None, typer.Option(metavar="TIME", help="A date, a time or an age. Default: 7d, or all of a file.")
    ] = None,
    as_json: app.AsJson = False,
) -> None:
    """Show what production asks that the dataset lacks."""
    caller = app.caller()
    measured = operations.coverage.measure(caller, key, caller.attach(traces) if traces else None, since)
    if as_json:
        output.as_json(asdict(measured))
        return
    output.result(
        f"{measured.covered:.1%} of {words.count(measured.traces, 'trace')} have a similar case among "
        f"{words.count(measured.cases, 'dev case')}, by {measured.by}."
    )
    rows = [
        (f"{gap.traces:,}", gap.examples[0].trace_id, ", ".join(gap.words), words.shorten(gap.examples[0].input, 80))
        for gap in measured.gaps[:10]
    ]
    if rows:
        output.table(["Traces", "Example", "Words", "Its input"], rows, keep=2)
    for notice in measured.notices:
        output.notice(notice)
