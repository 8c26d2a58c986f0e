"""Puts open questions to someone who cannot be asked, with the command or the settings that would answer them."""

import shlex
from collections.abc import Mapping, Sequence
from typing import Any

from caseline.core.base import cells
from caseline.core.base.questions import Question
from caseline.core.settings.sources import Column, TableSource
from caseline.ingest.rows import paths, roles
from caseline.ingest.rows.layouts.choice import Choice

_SOURCE_FLAGS = ("sheet", "encoding", "separator", "quote", "records", "header", "header_row", "answer_form", "split")


def as_command(
    file: str, key: str, source: TableSource, choice: Choice, questions: Sequence[Question], options: Mapping[str, Any]
) -> str:
    """The message for an import. `options` are the other flags that it was given, by name."""
    chosen = choice.applied_to(source)
    flags: list[tuple[str, Any]] = [("dataset", key), ("layout", source.layout or choice.layout)]
    flags += [(name, getattr(chosen, name)) for name in _SOURCE_FLAGS]
    for name, column in _every_column(choice).items():
        flags += [("image" if column.kind == "image" else role, name) for role in column.roles]
    flags += ({name: choice.dataset.get(name) for name in ("grade", "answers")} | dict(options)).items()
    command = shlex.join(["caseline", "import", file, *(word for flag in flags for word in _words(*flag))])
    can_accept = all(question.proposed for question in questions)
    advice = "If this command is right, run it, or add --yes" if can_accept else "Add that to this command"
    asked = [f"{question.text} {question.remedy}" for question in questions]
    return "\n".join([*asked, *choice.warnings, f"Nothing was changed. {advice}:", f"  {command}"])


def as_settings(choice: Choice, questions: Sequence[Question]) -> str:
    """The message for a source that no command can import."""
    spelled = {
        name: list(column.roles) if column.also else column.role for name, column in _every_column(choice).items()
    }
    advice = "Nothing was loaded. If this is right, write it in the source"
    return "\n".join([*(question.text for question in questions), f"{advice}:", f"  columns: {cells.dumps(spelled)}"])


def _every_column(choice: Choice) -> dict[str, Column]:
    named = {roles.find_column(name, choice.header) or paths.parent_of(name, choice.header) for name in choice.columns}
    return choice.columns | {name: Column() for name in choice.header if name not in named}


def _words(name: str, value: Any) -> list[str]:
    flag = f"--{name.replace('_', '-')}"
    if value is None or isinstance(value, bool):
        return [flag] if value else []
    return [word for one in (value if isinstance(value, list | tuple) else [value]) for word in (flag, str(one))]
