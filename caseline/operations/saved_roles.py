"""Chooses the roles that an import leaves open, and writes them into the dataset's file."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, Protocol

from ruamel.yaml.comments import CommentedMap, CommentedSeq

from caseline.base.errors import NotAllowedError
from caseline.base.report import Report
from caseline.dataset.context import DatasetContext
from caseline.dataset.editing import DatasetFile
from caseline.readers import read_table
from caseline.rows import choices, roles
from caseline.rows.layouts.choice import Choice, spelled, unmet
from caseline.rows.layouts.choosing import Chooser
from caseline.settings import files as settings_files
from caseline.settings.sources import Column, UploadSource
from caseline.sources.kinds import list_files
from caseline.steps.typed_cases import TypedCases


class Person(Protocol):
    """Someone who can settle what a file leaves open."""

    def agrees(self, question: str) -> bool: ...

    def picks(self, question: str, options: Sequence[str]) -> str: ...


@dataclass(frozen=True)
class RoleSaver:
    """Completes one source of a dataset's file."""

    dataset: DatasetContext
    """The dataset before the import, with the settings that the import gives it."""
    file: DatasetFile
    report: Report
    person: Person | None

    def complete(self, entry: Any, *, is_new: bool) -> None:
        """`entry` is the source in the file's data."""
        source = settings_files.validate(dict(entry), UploadSource, "The options")
        choice = self._choose(source, is_new)
        self._ask(choice)
        changed = {name: column for name, column in choice.columns.items() if source.columns.get(name) != column}
        entry.update({name: _in_one_line(value) for name, value in choice.source.items()})
        if changed:
            entry.setdefault("columns", {}).update({name: as_saved(column) for name, column in changed.items()})
        if changed or is_new:
            self.report.notices += choice.account(source.columns, self.dataset.project.show(self.file.path))
        self._save_graders(choice, source)

    def _choose(self, source: UploadSource, is_new: bool) -> Choice:
        settings, project = self.dataset.settings, self.dataset.project
        labelled = settings.purpose == "test"
        if not is_new and not roles.are_complete(source.columns, labelled=labelled):
            kept = TypedCases(self.dataset).kept_choice(source)
            if kept:
                return kept
        earlier = [other.columns for other in settings.tables] if is_new else []
        first = list_files(project, source)[0]
        chooser = Chooser(source, project.settings.limits, labelled, earlier, is_new=is_new)
        if chooser.has_nothing_to_choose:
            return Choice(dict(source.columns))
        return chooser.choose(partial(read_table, first.read(), first.name, limits=project.settings.limits))[0]

    def _ask(self, choice: Choice) -> None:
        if not self.person:
            return
        if choice.source.pop("guessed", False):
            question = f"The roles are a guess: {roles.describe(choice.columns)}. Other columns are metadata."
            if not self.person.agrees(question):
                raise NotAllowedError("Nothing was changed. Name the columns with --input and --output.")
        if choice.answer_forms:
            question = f"An answer may be {choices.meanings(choice.answer_forms)}. Which is it?"
            choice.source["answer_form"] = self.person.picks(question, choice.answer_forms)

    def _save_graders(self, choice: Choice, source: UploadSource) -> None:
        settings = self.dataset.settings
        wanted = {name: value for name, value in choice.dataset.items() if name not in settings.model_fields_set}
        if not wanted:
            return
        # They would change how the cases that the dataset has are graded.
        if self.dataset.log.read().version:
            is_told_by_the_load = choice.layout == "caseline" or choice.applied_to(source).layout
            self.report.warnings += [] if is_told_by_the_load else unmet(wanted, settings)
            return
        position = list(self.file.data).index("sources")
        for name, value in reversed(wanted.items()):
            self.file.data.insert(position, name, _in_one_line(value))
        self.report.notices.append(f"Saved {spelled(wanted)}.")


def as_saved(column: Column) -> Any:
    """A column's settings in their shortest form."""
    role = _in_one_line(list(column.roles)) if column.also else column.role
    others = column.model_dump(by_alias=True, exclude_defaults=True, exclude={"role", "also"})
    return (
        _in_one_line({"role": column.role} | ({"also": column.also} if column.also else {}) | others)
        if others
        else role
    )


def _in_one_line(value: Any) -> Any:
    if not isinstance(value, Mapping | list):
        return value
    node: Any = CommentedMap(value) if isinstance(value, Mapping) else CommentedSeq(value)
    node.fa.set_flow_style()
    return node
