"""The command that checks a dataset."""

from pathlib import Path
from typing import Annotated

import typer

from caseline.cli import app, reading


def check(
    key: app.Key,
    version: app.Version = None,
    card: Annotated[Path | None, typer.Option(metavar="FILE", help="Also write the HTML card to this file.")] = None,
    as_json: app.AsJson = False,
) -> None:
    """Check for leaks, conflicts and skew. Fails if a blocking check does."""
    from caseline.cli import output
    from caseline.quality import checks, on_request
    from caseline.quality.card import render

    snapshot = reading.snapshot(key, version)
    subject, split = on_request.subject_of(snapshot)
    severities = {str(name): severity for name, severity in snapshot.settings.severities.items()}
    found = checks.run(subject, severities)
    for notice in split.notices:
        output.warning(notice)
    if card:
        card.write_bytes(render(subject, split.describe(), found))
    if as_json:
        shown = {
            name: {
                "passed": f.passed,
                "count": f.count,
                "severity": severities[name],
                "message": f.message,
                **f.facts,
                "examples": f.examples,
            }
            for name, f in found.items()
        }
        output.as_json({"version": snapshot.version, "checks": shown})
    else:
        rows = [(name, "pass" if f.passed else severities[name], f.message) for name, f in found.items()]
        output.table(["Check", "Result", "Finding"], rows, keep=2)
    if any(not finding.passed and severities[name] == "block" for name, finding in found.items()):
        raise typer.Exit(1)
