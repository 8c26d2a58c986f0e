"""Jobs that change single cases. Dagster shows a run's config to every user of the UI."""

from collections.abc import Sequence
from dataclasses import replace

import dagster as dg

from caseline.interfaces.forms import Form
from caseline.operations import cases, erasing
from caseline.operations.caller import Caller
from caseline.operations.cases import Change, Edit
from pipelines.jobs.base import job
from resources import traces


def _edit(
    caller: Caller,
    key: str,
    edit: Edit,
    note: str | None = None,
    evidence_was_correct: bool = False,
    evidence_parts: Sequence[str] = (),
) -> Change:
    parts = [*evidence_parts, "answer"] if evidence_was_correct else evidence_parts
    return cases.edit(caller, key, [replace(edit, use_evidence=parts or False)], note)


def _erase(caller: Caller, key: str, ids: list[str], note: str | None = None, confirm: bool = False) -> erasing.Erasure:
    return erasing.erase(caller, key, ids, note=note, dry_run=not confirm)


@job(Form(cases.add, "dataset=key input expected failure_class grading note"))
def add_case(context: dg.OpExecutionContext, change: Change) -> str:
    """Adds a case. What you type stays visible in this run's config, even if the case goes to the holdout."""
    return change.describe("Added")


@job(
    Form(_edit, "dataset=key id input expected failure_class grading evidence_was_correct evidence_parts note"),
    id="The case's id.",
    evidence_was_correct="Confirm the evidence, and make it the expected answer.",
    evidence_parts="Other parts of the evidence that were correct: `tools`, `calls`, `passages` or `context`.",
)
def edit_case(context: dg.OpExecutionContext, change: Change) -> str:
    """Changes a case. What you type stays visible in this run's config, so edit holdout cases elsewhere."""
    return change.describe("Edited")


@job(Form(cases.remove, "dataset=key ids=case_ids note"))
def remove_cases(context: dg.OpExecutionContext, change: Change) -> str:
    """Removes cases. Earlier versions keep them."""
    return change.describe("Removed")


@job(Form(cases.clear_evidence, "dataset=key ids=case_ids note"))
def clear_evidence(context: dg.OpExecutionContext, change: Change) -> str:
    """Erases what the traced system answered and did, from every version."""
    return change.describe("Cleared the evidence of")


@job(
    Form(_erase, "dataset=key ids note confirm"),
    confirm="Erase them. Without this, the job only says what it would erase.",
)
def erase_cases(context: dg.OpExecutionContext, done: erasing.Erasure) -> str:
    """Erases cases for good, from every version, export and copy. It cannot be undone."""
    for line in done.beyond_reach:
        context.log.warning(line)
    return f"Would erase {done.subject}. Set `confirm` to do it." if done.dry_run else f"Erased {done.subject}."


@job(
    Form(cases.add_trace, "dataset=key trace_id span_id failure_class source note"),
    traces.STORES,
    source="The trace source's name. Default: try each.",
)
def add_trace(context: dg.OpExecutionContext, added: Change) -> str:
    """Adds one trace or span from the dataset's trace sources as a pending case."""
    return str(added)
