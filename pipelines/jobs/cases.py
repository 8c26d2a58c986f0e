"""Jobs that change single cases. Dagster shows a run's config to every user of the UI."""

from typing import Any

import dagster as dg
from pydantic import Field

from caseline import operations
from caseline.operations.caller import Caller
from caseline.operations.cases import Edit, NewCase
from pipelines.jobs.base import ForDataset, job


class ForChange(ForDataset):
    """The config of a job that changes cases."""

    note: str | None = Field(None, description="Why, for the history.")


class AddConfig(ForChange):
    """A new case."""

    input: dict[str, str] = Field(description="The text of each input key.")
    expected: str | None = Field(None, description="The expected answer. Without it the case is pending.")
    failure_class: str | None = Field(None, description="One of the project's failure classes.")
    grading: dict[str, str] | None = Field(None, description="A `rubric`, or another field as JSON text.")


class EditConfig(ForChange):
    """The fields to change."""

    id: str = Field(description="The case's id.")
    input: dict[str, str] | None = Field(None, description="New text for some input keys.")
    expected: str | None = Field(None, description="The new expected answer. Empty text makes the case pending.")
    failure_class: str | None = Field(None, description="One of the project's failure classes, or empty text.")
    grading: dict[str, str] | None = Field(None, description="A new `rubric`, or another field as JSON text.")
    evidence_was_correct: bool = Field(False, description="Confirm the evidence, and make it the expected answer.")
    evidence_parts: list[str] | None = Field(
        None, description="Other parts of the evidence that were correct: `tools`, `calls`, `passages` or `context`."
    )


class CasesConfig(ForChange):
    """Some cases."""

    ids: list[str] = Field(description="The cases' ids.")


class EraseConfig(CasesConfig):
    """Cases to erase."""

    confirm: bool = Field(False, description="Erase them. Without this, the job only says what it would erase.")


@job(AddConfig)
def add_case(context: dg.OpExecutionContext, caller: Caller, config: AddConfig) -> str:
    """Adds a case. What you type stays visible in this run's config, even if the case goes to the holdout."""
    case = NewCase(config.input, config.expected, {}, config.failure_class, grading=config.grading or {})
    return operations.cases.add(caller, config.dataset, case, config.note).describe("Added")


@job(EditConfig)
def edit_case(context: dg.OpExecutionContext, caller: Caller, config: EditConfig) -> str:
    """Changes a case. What you type stays visible in this run's config, so edit holdout cases elsewhere."""
    given: dict[str, Any] = config.model_dump(
        include={"input", "expected", "failure_class", "grading"}, exclude_none=True
    )
    parts = list(config.evidence_parts or ())
    if config.evidence_was_correct:
        parts.append("answer")
    edit = Edit(config.id, **given, use_evidence=parts or False)
    return operations.cases.edit(caller, config.dataset, [edit], config.note).describe("Edited")


@job(CasesConfig)
def remove_cases(context: dg.OpExecutionContext, caller: Caller, config: CasesConfig) -> str:
    """Removes cases. Earlier versions keep them."""
    return operations.cases.remove(caller, config.dataset, config.ids, config.note).describe("Removed")


@job(CasesConfig)
def clear_evidence(context: dg.OpExecutionContext, caller: Caller, config: CasesConfig) -> str:
    """Erases what the traced system answered and did, from every version."""
    change = operations.cases.clear_evidence(caller, config.dataset, config.ids, config.note)
    return change.describe("Cleared the evidence of")


@job(EraseConfig)
def erase_cases(context: dg.OpExecutionContext, caller: Caller, config: EraseConfig) -> str:
    """Erases cases for good, from every version, export and copy. It cannot be undone."""
    done = operations.erasing.erase(caller, config.dataset, config.ids, note=config.note, dry_run=not config.confirm)
    for line in done.beyond_reach:
        context.log.warning(line)
    return f"Would erase {done.subject}. Set `confirm` to do it." if done.dry_run else f"Erased {done.subject}."
