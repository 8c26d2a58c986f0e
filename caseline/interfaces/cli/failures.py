"""The command that shows a system's failure modes."""

from dataclasses import asdict
from typing import Annotated

import typer

from caseline import operations
from caseline.core.base import words
from caseline.core.base.errors import NotFoundError, SettingsError
from caseline.interfaces.cli import app, editing, output

_PERIODS = 6


def failures(
    key: app.Key,
    group: Annotated[str | None, typer.Option(metavar="ID", help="The group whose cases get the class.")] = None,
    assign: Annotated[str | None, typer.Option(metavar="CLASS", help="The failure class, which may be new.")] = None,
    author: app.Author = None,
    as_json: app.AsJson = False,
) -> None:
    """Count failures by class, and group reviewers' comments."""
    if (group is None) != (assign is None):
        raise SettingsError("Give --group and --assign together.")
    caller = app.caller(author)
    summary = operations.failures.summarize(caller, key)
    if assign is not None:
        ids = [each.case_id for own in summary.groups if own.id == group for each in own.comments]
        if not ids:
            raise NotFoundError(f"There is no group `{group}`. New comments change the groups, so list them again.")
        editing.tell(operations.failures.assign(caller, key, assign, ids), "Classed", as_json=as_json)
    elif as_json:
        output.as_json(asdict(summary))
    else:
        _show(summary)


def _show(summary: "operations.failures.Failures") -> None:
    output.result(f"Outputs: {summary.right:,} right, {summary.wrong:,} wrong, {summary.unjudged:,} not judged.")
    if summary.classes:
        rows = ((each.name, each.cases, *each.over_time[-_PERIODS:]) for each in summary.classes)
        output.table([f"Class, by {summary.period}", "Cases", *map(str, summary.periods[-_PERIODS:])], rows)
    for group in summary.groups:
        output.result(f"\nGroup {group.id}, {words.count(len(group.comments), 'comment')}: {', '.join(group.words)}")
        comments = ((each.case_id, each.failure_class or "", each.comment) for each in group.comments)
        output.table(["Case", "Class", "Comment"], comments)
    if not summary.groups:
        output.notice("No reviewer has left a comment yet.")
