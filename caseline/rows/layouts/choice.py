"""What was chosen for a source: its roles, and the settings that go with them."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from typing import Any, TypeVar

from caseline.base import words
from caseline.rows import roles
from caseline.settings.dataset import DatasetSettings
from caseline.settings.sources import AnswerForm, Column, LayoutName, TableSource

Source = TypeVar("Source", bound=TableSource)


@dataclass
class Choice:
    """Settings for a source and its dataset, beyond those that they have."""

    columns: dict[str, Column]
    """All roles, with those that were given."""
    layout: LayoutName | None = None
    source: dict[str, Any] = field(default_factory=dict)
    dataset: dict[str, Any] = field(default_factory=dict)
    answer_forms: list[AnswerForm] = field(default_factory=list)
    """The ways to read the answers to choices, if there are several and nothing settles it."""
    notes: list[str] = field(default_factory=list)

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


def unmet(wanted: Mapping[str, Any], dataset: DatasetSettings) -> list[str]:
    """A warning, if the rows are meant to be graded in a way on which the dataset says nothing."""
    lacking = {name: value for name, value in wanted.items() if name not in dataset.model_fields_set}
    if not lacking:
        return []
    return [
        f"These rows are meant for {spelled(lacking)}, or right answers may fail. Write that in the dataset's file."
    ]
