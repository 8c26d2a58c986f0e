"""The command that checks a dataset."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from caseline.cli import app, reading

if TYPE_CHECKING:
    from caseline.quality.subject import Finding

_LISTED = 5
_SHORT = ("case", "set", "match", "match_set", "similarity", "test_set")
"""The columns that come first and are never wrapped."""


def check(
    key: app.Key,
    version: app.Version = None,
    card: Annotated[Path | None, typer.Option(metavar="FILE", help="Also write the HTML card to this file.")] = None,
    every: Annotated[bool, typer.Option("--all", help="List every finding, as --json always does.")] = False,
    as_json: app.AsJson = False,
) -> None:
    """Check for leaks, conflicts and skew. Fails if a blocking check does."""
    from upath import UPath

    from caseline.base.errors import NotAllowedError
    from caseline.cli import output
    from caseline.operations import checks as on_request
    from caseline.quality import checks
    from caseline.quality.card import EXAMPLES, is_card, render

    if card and card.is_file() and card.stat().st_size and not is_card(UPath(card)):
        raise NotAllowedError(f"{card} exists and is no card. Choose another name, or delete it first.")
    snapshot = reading.snapshot(key, version)
    subject, split = on_request.subject_of(snapshot, None if every or as_json else EXAMPLES)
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
                "hidden": f.hidden,
            }
            for name, f in found.items()
        }
        output.as_json({"version": snapshot.version, "checks": shown})
    else:
        rows = [(name, "pass" if f.passed else severities[name], f.message) for name, f in found.items()]
        output.table(["Check", "Result", "Finding"], rows, keep=2)
        for name, finding in found.items():
            _list_examples(key, name, finding if every else finding.cut(_LISTED))
    if any(not finding.passed and severities[name] == "block" for name, finding in found.items()):
        raise typer.Exit(1)


def _list_examples(key: str, name: str, finding: "Finding") -> None:
    from caseline.cli import output

    if finding.examples or finding.hidden:
        output.result(f"\n{name}")
    if finding.examples:
        columns = [column for column in finding.examples[0] if column != "ids"]
        columns.sort(key=lambda column: column not in _SHORT)
        header = [column.replace("_", " ").capitalize() for column in columns]
        rows = ([example[column] for column in columns] for example in finding.examples)
        output.table(header, rows, keep=sum(column in _SHORT for column in columns))
    if note := finding.omissions(key):
        output.result(note)
