"""What was chosen for a source: its roles, and the settings that go with them."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from typing import Any, TypeVar

from caseline.core.base import words
from caseline.core.base.questions import Question
from caseline.core.base.report import Report
from caseline.core.settings.dataset import DatasetSettings
from caseline.core.settings.sources import Column, LayoutName, TableSource
from caseline.ingest.rows import roles

Source = TypeVar("Source", bound=TableSource)


@dataclass
class Choice:
    """Settings for a source and its dataset, beyond those that they have."""

    columns: dict[str, Column]
    """All roles, with those that were given."""
    layout: LayoutName | None = None
    source: dict[str, Any] = field(default_factory=dict)
    dataset: dict[str, Any] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    questions: list[Question] = field(default_factory=list)
    """What the file leaves open. Until they are answered, the settings are those of the proposed replies."""
    header: list[str] = field(default_factory=list)
    """The file's columns."""
    warnings: list[str] = field(default_factory=list)
    """What the reader found odd, which may be why there is a question."""

    def open_questions(self, dataset: DatasetSettings) -> list[Question]:
        """The questions that the dataset's own settings do not answer."""
        return [question for question in self.questions if question.topic not in dataset.model_fields_set]

    def answer(self, question: Question, reply: str) -> None:
        """Change the settings as the reply, one of the question's options, says."""
        self.questions.remove(question)
        if question.topic == "answers":
            self.dataset["answers"] = reply
        elif question.topic == "answer_form":
            self.source["answer_form"] = reply
        elif question.topic == "decimal_comma" and reply == "yes":
            self.dataset["decimal_comma"] = True
        elif question.topic == "retrieves" and reply == "yes":
            for name in question.columns:
                shown = self.columns[name]
                self.columns[name] = shown.model_copy(update={"role": shown.also, "also": None})

    def applied_to(self, source: Source) -> Source:
        """The source with the chosen settings that it does not set itself. Its `columns` stay as they are."""
        return source.model_validate(self.source | source.model_dump(exclude_defaults=True)) if self.source else source

    def account(self, given: Collection[str], saved_in: str = "") -> list[str]:
        """The notices that say what was chosen."""
        chosen = {name: column for name, column in self.columns.items() if name not in given}
        sentences = [f"Found the layout `{self.layout}`."] if self.layout else []
        if chosen:
            sentences.append(f"Chose the roles: {roles.describe(chosen)}.")
        if chosen and saved_in:
            sentences.append(f"They are saved in {saved_in}.")
        return [" ".join(sentences), *self.notes] if sentences else self.notes


def spelled(settings: Mapping[str, Any]) -> str:
    """`answers: any` and the like, for a message."""

    def value(given: Any) -> str:
        return f"[{words.setting(given)}]" if isinstance(given, list) else words.setting(given)

    return " and ".join(f"`{name}: {value(given)}`" for name, given in settings.items())


def unmet(wanted: Mapping[str, Any], dataset: DatasetSettings) -> Report:
    """What to say if the rows are meant to be graded in a way on which the dataset says nothing."""
    lacking = {name: value for name, value in wanted.items() if name not in dataset.model_fields_set}
    if "answers" in lacking:  # Each list would be taken for one answer.
        return Report([f"These rows are meant for {spelled(lacking)}. Write that in the dataset's file."])
    return Report(
        warnings=[f"These rows are meant for {spelled(lacking)}, which the dataset lacks."] if lacking else []
    )
