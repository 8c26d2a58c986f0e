"""Chooses the roles that an import leaves open, and writes them into the dataset's file."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

from ruamel.yaml.comments import CommentedMap, CommentedSeq

from caseline.core.base.errors import ConflictError, OpenQuestionError
from caseline.core.base.questions import Replies
from caseline.core.base.report import Report
from caseline.core.settings import files as settings_files
from caseline.core.settings.sources import Column, UploadSource
from caseline.datasets.context import DatasetContext
from caseline.datasets.editing import DatasetFile
from caseline.ingest.readers import read_table
from caseline.ingest.readers.batches import NotInBatchesError
from caseline.ingest.rows import in_batches, roles
from caseline.ingest.rows.layouts import proposal
from caseline.ingest.rows.layouts.choice import Choice, spelled, unmet
from caseline.ingest.rows.layouts.choosing import Chooser
from caseline.ingest.sources.kinds import list_files
from caseline.operations.steps.typed_cases import TypedCases


@dataclass(frozen=True)
class RoleSaver:
    """Completes one source of a dataset's file."""

    dataset: DatasetContext
    """The dataset before the import, with the settings that the import gives it."""
    file: DatasetFile
    report: Report
    replies: Replies
    flags: Mapping[str, Any] = field(default_factory=dict)
    """The import's options that are no settings of the source, to repeat in a command that is proposed."""
    subject: str = ""
    """Tells the questions about this source from those about others."""

    def complete(self, entry: Any, *, is_new: bool) -> bool:
        """Returns whether a load needs what was written. `entry` is the source in the file's data."""
        source = settings_files.validate(dict(entry), UploadSource, "The options")
        choice = self._choose(source, is_new)
        has_asked = self._ask(choice, source)
        changed = {name: column for name, column in choice.columns.items() if source.columns.get(name) != column}
        entry.update({name: _in_one_line(value) for name, value in choice.source.items()})
        if changed:
            entry.setdefault("columns", {}).update({name: as_saved(column) for name, column in changed.items()})
        if changed or is_new:
            self.report.notices += choice.account(source.columns, self.dataset.project.show(self.file.path))
        self._save_graders(choice)
        return has_asked or "answers" in choice.dataset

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
        pieces = first.opened()
        try:
            return in_batches.choose(chooser, pieces, first.name)
        except NotInBatchesError:
            return chooser.choose(partial(read_table, b"".join(pieces()), first.name, limits=chooser.limits))[0]

    def _ask(self, choice: Choice, source: UploadSource) -> bool:
        questions = choice.open_questions(self.dataset.settings)
        for question in questions:
            asked = replace(question, subject=self.subject)
            reply = self.replies.to(asked)
            if reply is None:
                still_open = choice.open_questions(self.dataset.settings)
                file, key = source.location, self.dataset.key
                message = proposal.as_command(file, key, source, choice, still_open, self.flags)
                raise OpenQuestionError(message, asked)
            choice.answer(question, reply)
        return bool(questions)

    def _save_graders(self, choice: Choice) -> None:
        settings = self.dataset.settings
        wanted = {name: value for name, value in choice.dataset.items() if name not in settings.model_fields_set}
        if wanted and self._would_regrade(wanted):
            lacking = unmet(wanted, settings)
            if lacking.errors:
                raise ConflictError(f"{lacking.errors[0]} It then holds for the cases that the dataset has, too.")
            self.report.include(lacking)
            return
        if not wanted:
            return
        position = list(self.file.data).index("sources")
        for name, value in reversed(wanted.items()):
            self.file.data.insert(position, name, _in_one_line(value))
        self.report.notices.append(f"Saved {spelled(wanted)}.")

    def _would_regrade(self, wanted: Mapping[str, Any]) -> bool:
        """Whether the settings would change how the dataset's cases are graded. `answers` bears only on lists."""
        history = self.dataset.log.read()
        if not history.version or set(wanted) != {"answers"}:
            return bool(history.version)
        return history.latest(["expected"])["expected"].str.contains('":[', literal=True).any()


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
