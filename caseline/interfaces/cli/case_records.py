"""The command that shows each case's record."""

from typing import Annotated, Literal

import typer

from caseline import operations
from caseline.core.base import words
from caseline.datasets.query import Query
from caseline.interfaces.cli import app, output, reading

InState = Annotated[
    Literal["always_passes", "always_fails", "flaky", "mixed", "untried"] | None,
    typer.Option(help="Only cases in this state."),
]


def cases(
    key: app.Key,
    state: InState = None,
    failure_class: app.OfClass = None,
    text: app.Containing = None,
    slice_: app.InSlice = None,
    where: app.Where = None,
    version: app.Version = None,
    limit: reading.Limit = None,
    as_json: app.AsJson = False,
) -> None:
    """Show each case's results in the runs since it last changed. Those that fail most come first."""
    caller = app.caller()
    query = Query(version=version, failure_class=failure_class, text=text, slice=slice_, where=tuple(where or ()))
    most = limit or (None if as_json else reading.PAGE)
    records, total, counts = operations.case_records.every(caller, key, query, state, limit=most)
    if as_json:
        output.frame(records)
        return
    by_state = ", ".join(f"{number:,} {name}" for name, number in counts.items())
    output.result(f"{words.count(sum(counts.values()), 'case')}: {by_state}.")
    if records.is_empty():
        return
    inputs = operations.case_records.inputs(caller, key, Query(version=version, ids=tuple(records["id"])))
    rows = (
        (
            *(record["id"], record["state"], f"{record['passed']:,} of {record['runs']:,}"),
            "".join("+" if passed else "-" for passed in record["recent"]),
            output.plain(inputs.get(record["id"]), 80),
        )
        for record in records.to_dicts()
    )
    output.table(["Case", "State", "Runs passed", "Last runs", "Input"], rows, keep=4)
    reading.mention_more(records.height, total, "case")
