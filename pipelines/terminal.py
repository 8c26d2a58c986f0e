"""Builds datasets for a person at the command line, and tells them what happened."""

import sys
from collections.abc import Callable
from typing import TYPE_CHECKING, Annotated

import typer

from caseline import operations
from caseline.core.base import words
from caseline.core.base.errors import BadRowsError
from caseline.interfaces.cli import output

if TYPE_CHECKING:
    from caseline.ingest.rows.layouts.questions import Question
    from caseline.operations.builds import Ask, Built
    from caseline.operations.saved_roles import Person
    from caseline.operations.steps.runner import Executor


ThroughDagster = Annotated[
    bool, typer.Option("--dagster", help="Build in Dagster runs, which takes seconds longer. DAGSTER_HOME implies it.")
]


def build(
    operation: "Callable[[Executor, Ask | None], Built]",
    *,
    as_json: bool = False,
    dagster: bool = False,
    bad_values: Callable[[], list[str]] = list,
) -> None:
    """Call an operation that builds, and exit with 1 if anything is in error."""
    from pipelines import executor  # It loads the library, which `--help` does without.

    try:
        with output.progress():
            built = operation(executor.choose(dagster=dagster), _ask_about_holdout if sys.stdin.isatty() else None)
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


class _Person:
    """Whoever is at the terminal."""

    def replies(self, question: "Question") -> str | None:
        output.notice(question.text)
        if question.topic == "roles":
            return "yes" if typer.confirm("Is that right?", default=True, err=True) else None
        for reply, meaning in question.options.items():
            output.notice(f"  {reply}: {meaning}")
        if question.topic == "retrieves":
            return "yes" if typer.confirm("Does it retrieve?", default=False, err=True) else "no"
        prompt = f"Type {' or '.join(question.options)}"
        while (reply := str(typer.prompt(prompt, err=True)).strip()) not in question.options:
            pass
        return reply


def person(*, yes: bool) -> "Person | None":
    """Someone to ask what a file leaves open, if `--yes` was given or there is a terminal."""
    if yes:
        return operations.builds.Accepting()
    return _Person() if sys.stdin.isatty() else None


def _ask_about_holdout(key: str, share: int, staying: int) -> bool:
    note = f" {words.count(staying, 'case stays', 'cases stay')} in dev." if staying else ""
    return typer.confirm(f"Hold out {share}% of the new cases of `{key}`? This is final.{note}", err=True)
