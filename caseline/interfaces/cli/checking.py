"""The command that checks a dataset."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from caseline import operations
from caseline.interfaces.cli import app, output, reading

if TYPE_CHECKING:
    from caseline.curation.quality.subject import Finding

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
    reading.mention_if_old(key, version)
    if card:
        checked = operations.checks.check_with_card(app.caller(), key, version, card, every=every or as_json)
    else:
        checked = operations.checks.check(app.caller(), key, version, every=every or as_json)
    found, severities = checked.findings, checked.severities
    for warning in checked.warnings:
        output.warning(warning)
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
        output.as_json({"version": checked.version, "checks": shown})
    else:
        rows = [(name, "pass" if f.passed else severities[name], f.message) for name, f in found.items()]
        output.table(["Check", "Result", "Finding"], rows, keep=2)
        for name, finding in found.items():
            _list_examples(key, name, finding if every else finding.cut(_LISTED))
    if not checked.passed:
        raise typer.Exit(1)


def _list_examples(key: str, name: str, finding: "Finding") -> None:
    if finding.examples or finding.hidden:
        output.result(f"\n{name}")
    if finding.examples:
        columns = [column for column in finding.examples[0] if column not in ("ids", "each_answer")]
        columns.sort(key=lambda column: column not in _SHORT)
        header = [column.replace("_", " ").capitalize() for column in columns]
        rows = ([example[column] for column in columns] for example in finding.examples)
        output.table(header, rows, keep=sum(column in _SHORT for column in columns))
    if note := finding.omissions(key):
        output.result(note)
