"""Commands that change single cases."""

import json
from dataclasses import asdict
from typing import Annotated, Any

import typer

from caseline import operations
from caseline.core.base.errors import SettingsError
from caseline.interfaces.cli import app, output, reading

Id = Annotated[str, typer.Argument(metavar="ID", help="The case's id.")]
Ids = Annotated[list[str], typer.Argument(metavar="ID...", help="The cases' ids.")]
Inputs = Annotated[list[str] | None, typer.Option("--input", metavar="COL=TEXT", help="One input. May repeat.")]
Metadata = Annotated[list[str] | None, typer.Option(metavar="KEY=TEXT", help="One item of metadata. May repeat.")]
Grading = Annotated[
    list[str] | None,
    typer.Option(
        metavar="FIELD=TEXT",
        help="A rubric, context, retrieval_context, expected_tools or assertions. A list is JSON. May repeat.",
    ),
]
Expected = Annotated[str | None, typer.Option(metavar="TEXT", help="The expected answer. Empty text makes it pending.")]
FailureClass = Annotated[str | None, typer.Option(metavar="C", help="A failure class of the project, or empty text.")]


def tell(change: "operations.cases.Change", verb: str, *, as_json: bool) -> None:
    if as_json:
        output.as_json({"id": next(iter(change.ids), None), **asdict(change)})
    else:
        output.result(change.describe(verb))


def add(
    key: app.Key,
    inputs: Inputs = None,
    expected: Expected = None,
    failure_class: FailureClass = None,
    metadata: Metadata = None,
    grading: Grading = None,
    case_id: Annotated[
        str | None, typer.Option("--id", metavar="ID", help="The id. Default: one made from the input.")
    ] = None,
    note: app.Note = None,
    author: app.Author = None,
    as_json: app.AsJson = False,
) -> None:
    """Add a case."""
    case = operations.cases.NewCase(_pairs(inputs), expected, _pairs(metadata), failure_class, case_id, _pairs(grading))
    tell(operations.cases.add(app.caller(author), key, case, note), "Added", as_json=as_json)


def edit(
    key: app.Key,
    case_id: Id,
    inputs: Inputs = None,
    expected: Expected = None,
    failure_class: FailureClass = None,
    metadata: Metadata = None,
    grading: Grading = None,
    note: app.Note = None,
    author: app.Author = None,
    as_json: app.AsJson = False,
) -> None:
    """Change fields of a case."""
    fields = {"input": _pairs(inputs) or None, "metadata": _pairs(metadata) or None, "grading": _pairs(grading) or None}
    given: dict[str, Any] = fields | {"expected": expected, "failure_class": failure_class}
    if not (changes := {name: value for name, value in given.items() if value is not None}):
        raise SettingsError("Say what to change, with --input, --expected, --failure-class, --metadata or --grading.")
    wanted = operations.cases.Edit(case_id, **changes)
    tell(operations.cases.edit(app.caller(author), key, [wanted], note), "Edited", as_json=as_json)


def remove(
    key: app.Key, case_ids: Ids, note: app.Note = None, author: app.Author = None, as_json: app.AsJson = False
) -> None:
    """Remove cases. Earlier versions keep them."""
    tell(operations.cases.remove(app.caller(author), key, case_ids, note), "Removed", as_json=as_json)


def show(key: app.Key, case_id: Id, version: app.Version = None, as_json: app.AsJson = False) -> None:
    """Show one case in full."""
    reading.mention_if_old(key, version)
    case = operations.cases.show(app.caller(), key, case_id, version)
    if as_json:
        output.frame(case)
        return
    for name, value in case.row(0, named=True).items():
        if name == "evidence_parts":
            for part, items in json.loads(value).items():
                output.result(_part(f"evidence ({part})", items))
        elif value not in (None, "{}", "[]"):
            output.result(f"{name}: {output.plain(value) if name in ('input', 'expected') else value}")


def clear_evidence(
    key: app.Key, case_ids: Ids, note: app.Note = None, author: app.Author = None, as_json: app.AsJson = False
) -> None:
    """Erase the evidence of cases, from every version."""
    change = operations.cases.clear_evidence(app.caller(author), key, case_ids, note)
    tell(change, "Cleared the evidence of", as_json=as_json)


def use_evidence(
    key: app.Key,
    case_id: Id,
    parts: Annotated[
        list[str] | None,
        typer.Option(
            "--part",
            metavar="PART",
            help="answer (the default), tools, calls, passages, or context for the passages as context. May repeat.",
        ),
    ] = None,
    yes: app.Yes = False,
    note: app.Note = None,
    author: app.Author = None,
    as_json: app.AsJson = False,
) -> None:
    """Confirm that evidence was correct. By default, its answer becomes the expected one."""
    caller = app.caller(author)
    found = operations.cases.evidence(caller, key, case_id, parts or True)
    if list(found) == ["answer"]:
        output.notice(found["answer"])
        output.confirm("Was this answer correct?", given=yes)
    else:
        for name, value in found.items():
            output.notice(_part(name, value))
        output.confirm("Was all of this correct?", given=yes)
    wanted = operations.cases.Edit(case_id, use_evidence=parts or True)
    tell(operations.cases.edit(caller, key, [wanted], note), "Edited", as_json=as_json)


def _part(name: str, value: str | list[Any]) -> str:
    """A part of the evidence, with a line for each of its items."""
    if isinstance(value, str) or not value:
        return f"{name}: {value or 'none'}"
    return "\n  ".join([f"{name}:", *(json.dumps(item, ensure_ascii=False) for item in value)])


def _pairs(given: list[str] | None) -> dict[str, str]:
    if any("=" not in item for item in given or ()):
        raise SettingsError("Write the key before the text, as in --input question='Where is my order?'")
    return dict(item.split("=", 1) for item in given or ())


COMMANDS = app.group(
    "Add, change, show or remove one case.",
    {
        "add": add,
        "edit": edit,
        "remove": remove,
        "show": show,
        "use-evidence": use_evidence,
        "clear-evidence": clear_evidence,
    },
)
