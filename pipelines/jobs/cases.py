"""Jobs that change single cases. Dagster keeps a run's config for good, and shows it to every user of the UI."""

from typing import Any

import dagster as dg
from pydantic import Field

from caseline.curation.editor import Edit, Editor, NewCase
from caseline.dataset.context import ProjectContext
from pipelines.jobs.base import ForDataset, job


class ForChange(ForDataset):
    note: str | None = Field(None, description="Why, for the history.")

    def editor(self, project: ProjectContext) -> Editor:
        return Editor(project.dataset(self.dataset), self.actor, self.note)


class AddConfig(ForChange):
    input: dict[str, str] = Field(description="The text of each input key.")
    expected: str | None = Field(None, description="The expected answer. Without it the case is pending.")
    failure_class: str | None = Field(None, description="One of the project's failure classes.")


class EditConfig(ForChange):
    id: str = Field(description="The case's id.")
    input: dict[str, str] | None = Field(None, description="New text for some input keys.")
    expected: str | None = Field(None, description="The new expected answer. Empty text makes the case pending.")
    failure_class: str | None = Field(None, description="One of the project's failure classes, or empty text.")
    evidence_was_correct: bool = Field(False, description="Confirm the evidence, and make it the expected answer.")


class CasesConfig(ForChange):
    ids: list[str] = Field(description="The cases' ids.")


@job
def add_case(context: dg.OpExecutionContext, project: ProjectContext, config: AddConfig) -> str:
    """Adds a case. What you type stays visible in this run's config, even if the case goes to the holdout."""
    return (
        config.editor(project).add([NewCase(config.input, config.expected, {}, config.failure_class)]).describe("Added")
    )


@job
def edit_case(context: dg.OpExecutionContext, project: ProjectContext, config: EditConfig) -> str:
    """Changes a case. What you type stays visible in this run's config, so edit holdout cases elsewhere."""
    given: dict[str, Any] = config.model_dump(include={"input", "expected", "failure_class"}, exclude_none=True)
    return (
        config.editor(project)
        .edit([Edit(config.id, **given, use_evidence=config.evidence_was_correct)])
        .describe("Edited")
    )


@job
def remove_cases(context: dg.OpExecutionContext, project: ProjectContext, config: CasesConfig) -> str:
    """Removes cases. Earlier versions keep them."""
    return config.editor(project).remove(config.ids).describe("Removed")


@job
def clear_evidence(context: dg.OpExecutionContext, project: ProjectContext, config: CasesConfig) -> str:
    """Erases what the traced system answered, from every version."""
    return config.editor(project).clear_evidence(config.ids).describe("Cleared the evidence of")
