"""The command that sends a dataset to its destinations."""

from dataclasses import asdict

import typer

from caseline import operations
from caseline.interfaces.cli import app, output


def push(key: app.Key, as_json: app.AsJson = False) -> None:
    """Make each destination equal to its set. It builds the dataset first, and sends only what differs."""
    with output.progress():
        pushes = operations.pushes.push(app.caller(), key)
    for one in pushes.destinations:
        if as_json:
            output.as_json(asdict(one))
        else:
            output.result(
                f"{one.destination} has {one.split} of version {one.version:,}: {one.added:,} added, "
                f"{one.updated:,} updated, {one.removed:,} removed, {one.unchanged:,} unchanged."
            )
    output.report(pushes.report)
    raise typer.Exit(1 if pushes.report.errors else 0)
