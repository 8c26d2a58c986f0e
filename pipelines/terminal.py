"""Builds datasets for a person at the command line, and tells them what happened."""

import sys
from collections.abc import Callable
from dataclasses import replace
from typing import TYPE_CHECKING, Annotated

import typer

from caseline.core.base.errors import BadRowsError, OpenQuestionError
from caseline.core.base.questions import Question, Replies
from caseline.interfaces.cli import output

if TYPE_CHECKING:
    from caseline.operations.builds import Built
    from caseline.operations.caller import Caller

Building = Callable[["Caller", Replies], "Built"]
ThroughDagster = Annotated[
    bool, typer.Option("--dagster", help="Build in Dagster runs, which takes seconds longer. DAGSTER_HOME implies it.")
]


def build(
    caller: "Caller",
    operation: Building,
    *,
    yes: bool = False,
    as_json: bool = False,
    dagster: bool = False,
    bad_values: Callable[[], list[str]] = list,
) -> None:
    """Call an operation that builds, and exit with 1 if anything is in error."""
    from pipelines import executor  # It loads the library, which `--help` does without.

    caller = replace(caller, executor=lambda: executor.choose(dagster=dagster))
    try:
        built = _asking(caller, operation, Replies(accept=yes, can_ask=sys.stdin.isatty()))
    except BadRowsError as error:
        output.error("\n".join([str(error), *error.values]))
        raise typer.Exit(1) from None
    if as_json:
        output.as_json({"materialized": built.materialized})
    elif built.steps:
        output.table(["Step", "Status", "Result"], built.steps, keep=2)
    elif not built.report.errors:
        output.notice("There are no datasets yet. Make one with `caseline import FILE --dataset KEY`.")
    output.report(built.report)
    if built.report.errors:
        for line in bad_values():
            output.notice(line)
        raise typer.Exit(1)


def _asking(caller: "Caller", operation: Building, replies: Replies) -> "Built":
    """Call the operation again after each question that the person at the terminal has answered."""
    while True:
        try:
            with output.progress():
                return operation(caller, replies)
        except OpenQuestionError as error:
            if error.question is None or not replies.are_awaited(error.question):
                raise
            replies = replies.including(error.question, _ask(error.question))


def _ask(question: Question) -> str:
    if question.topic == "holdout":
        return "yes" if typer.confirm(question.text, err=True) else "no"
    output.notice(question.text)
    if question.topic == "roles":
        return "yes" if typer.confirm("Is that right?", default=True, err=True) else "no"
    for reply, meaning in question.options.items():
        output.notice(f"  {reply}: {meaning}")
    if question.topic == "retrieves":
        return "yes" if typer.confirm("Does it retrieve?", default=False, err=True) else "no"
    prompt = f"Type {' or '.join(question.options)}"
    while (reply := str(typer.prompt(prompt, err=True)).strip()) not in question.options:
        pass
    return reply
