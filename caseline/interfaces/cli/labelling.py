"""Labelling at a terminal, one case after the other."""

from typing import Any

import msgspec
import typer

from caseline import operations
from caseline.core.base import words
from caseline.core.base.errors import ConflictError, NotFoundError, SettingsError
from caseline.interfaces.cli import output

_HELP = (
    "Type the answer, or #N for a label. Or /right or /wrong for the evidence, /skip, /undo or /quit.\n"
    "/class NAME, /comment TEXT, /calls JSON and /passages JSON go with the answer or verdict that follows.\n"
    "Start an answer with // for a / of its own."
)


def work(caller: "operations.caller.Caller", key: str, *, skipped: bool) -> None:
    desk = operations.queue.take_next(caller, key, skipped=skipped)
    show(desk, with_guidelines=True)
    if desk.task:
        output.notice(_HELP)
    extras: dict[str, str] = {}
    while desk.task:
        typed = str(typer.prompt(f"{desk.task.id}", err=True)).strip()
        if typed == "/quit":
            return
        try:
            if not _obey(caller, key, desk.task, typed, extras):
                continue
        except (SettingsError, NotFoundError) as error:
            output.error(str(error))
            continue
        except ConflictError as error:
            output.error(str(error))
        extras.clear()
        desk = operations.queue.take_next(caller, key)
        show(desk)


def _obey(
    caller: "operations.caller.Caller", key: str, task: "operations.queue.Task", typed: str, extras: dict[str, str]
) -> bool:
    """Returns whether the reviewer is done with the case."""
    command, _, rest = typed.partition(" ")
    if command in ("/class", "/comment", "/calls", "/passages"):
        extras["failure_class" if command == "/class" else command.removeprefix("/")] = rest
        return False
    audit = task.audit or operations.queue.LABELLING
    if command == "/skip":
        operations.queue.skip(caller, key, task.id, rest or extras.get("comment"), audit=audit)
    elif command == "/undo":
        operations.queue.undo(caller, key)
    else:
        is_verdict = command in ("/right", "/wrong")
        answer = _answer(rest if is_verdict else typed, task.labels)
        verdict = command.removeprefix("/") if is_verdict else None
        ballot = operations.queue.Ballot(
            task.id,
            answer,
            verdict,
            extras.get("failure_class"),
            extras.get("comment"),
            task.version,
            calls=extras.get("calls"),
            passages=extras.get("passages"),
        )
        operations.queue.vote(caller, key, ballot, audit=audit)
    return True


def _answer(typed: str, labels: list[str]) -> str:
    numbered = {f"#{number}": label for number, label in enumerate(labels, 1)}
    if typed in labels:
        return typed
    if typed.startswith("/") and not typed.startswith("//"):
        raise SettingsError(_HELP)
    return numbered.get(typed) or typed.removeprefix("/")


def show(desk: "operations.queue.Desk", *, with_guidelines: bool = False) -> None:
    task = desk.task
    if task is None:
        held = f" Others hold {words.count(desk.with_others, 'case')}." if desk.with_others else ""
        skipped = f" --skipped takes up the {desk.skipped:,} that you skipped." if desk.skipped else ""
        output.result(f"No case waits for you.{held}{skipped}")
        return
    if with_guidelines and task.guidelines:
        output.result(f"Guidelines: {task.guidelines.strip()}")
    output.result(f"\nCase {task.id}, with {desk.left - 1:,} more to come")
    if task.audit:
        output.result("This is an audit. Say whether the output passes.")
    fields: dict[str, Any] = {**task.input, **task.grading}
    fields |= {f"evidence ({name})": part for name, part in task.evidence_parts.items()}
    for name, value in fields.items():
        output.result(f"{name}: {as_text(value)}")
    if task.evidence:
        output.result(f"{'output' if task.audit else 'evidence'}: {task.evidence}")
    if task.answer:
        output.result(f"{'expected' if task.audit else 'present'} answer: {as_text(task.answer)}")
    if task.labels:
        output.result("labels: " + "  ".join(f"#{number} {label}" for number, label in enumerate(task.labels, 1)))
    if task.failure_classes:
        output.result(f"classes: {', '.join(task.failure_classes)}")


def as_text(value: object, most: int | None = None) -> str:
    """A stored value: a text as it is, and any other as JSON."""
    cell = msgspec.json.encode(value).decode()
    text = msgspec.json.decode(cell, type=str) if cell.startswith('"') else cell
    return words.shorten(text, most) if most else text
