"""Builds datasets for a person at the command line, and tells them what happened."""

import sys
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Annotated

import typer

from caseline.base import words
from caseline.cli import output

if TYPE_CHECKING:
    from caseline.operations.builds import Ask, Built
    from caseline.steps.runner import Executor


ThroughDagster = Annotated[
    bool, typer.Option("--dagster", help="Build in Dagster runs, which takes seconds longer. DAGSTER_HOME implies it.")
]


def build(
    operation: "Callable[[Executor, Ask | None], Built]", *, as_json: bool = False, dagster: bool = False
) -> None:
    """Call an operation that builds, and exit with 1 if anything is in error."""
    from pipelines import executor  # It loads the library, which `--help` does without.

    with output.progress():
        built = operation(executor.choose(dagster=dagster), _ask_about_holdout if sys.stdin.isatty() else None)
    if as_json:
        output.as_json({"materialized": built.materialized})
    elif built.steps:
        output.table(["Step", "Status", "Result"], built.steps, keep=2)
    elif not built.report.errors:
        output.notice("There are no datasets yet. Make one with `caseline import FILE --dataset KEY`.")
    output.report(built.report)
    if built.report.errors:
        raise typer.Exit(1)


class _Person:
    """Whoever is at the terminal."""

    def agrees(self, question: str) -> bool:
        output.notice(question)
        return typer.confirm("Is that right?", default=True, err=True)

    def picks(self, question: str, options: Sequence[str]) -> str:
        output.notice(question)
        while (answer := str(typer.prompt(f"Type {' or '.join(options)}", err=True)).strip()) not in options:
            pass
        return answer


def person() -> _Person | None:
    """Someone to ask about a file's roles, if there is a terminal."""
    return _Person() if sys.stdin.isatty() else None


def _ask_about_holdout(key: str, share: int, staying: int) -> bool:
    note = f" {words.count(staying, 'case stays', 'cases stay')} in dev." if staying else ""
    return typer.confirm(f"Hold out {share}% of the new cases of `{key}`? This is final.{note}", err=True)
