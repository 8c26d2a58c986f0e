"""The page on the command line."""

from collections.abc import Iterator
from typing import Any

from caseline.interfaces.cli import app
from pipelines.cli import COMMANDS
from scripts.reference.markdown import choices, table

_INTRODUCTION = """\
# Commands

Every command takes `--project DIR` and `--help`. Results go to standard output, and progress, notices and errors to
standard error. The exit status is 0 on success, 1 on an error, and 2 for wrong usage. With `--json`, a list is
one object on each line. These mean the same wherever a command takes them:"""
_COMMON = ("key", "version", "as_json", "note", "author")
_HEADER = ("Argument", "Meaning")


def blocks() -> Iterator[str]:
    root = app.build(COMMANDS)
    sample = root.commands["case"].commands
    common = {p.name: _row(p) for p in sample["show"].params + sample["edit"].params if p.name in _COMMON}
    yield _INTRODUCTION
    yield table(_HEADER, common.values())
    for path, command in _commands(root, []):
        own = [parameter for parameter in command.params if parameter.name != "project"]
        arguments = [parameter.metavar for parameter in own if parameter.param_type_name == "argument"]
        rows = [_row(parameter) for parameter in own]
        usual = [row[0] for row in rows if row in common.values() and row[0] != "`KEY`"]
        yield f"## `{' '.join([*path, *arguments])}`"
        yield command.help + f" Takes {', '.join(usual)}." * bool(usual)
        if rows := [row for row in rows if row not in common.values()]:
            yield table(_HEADER, rows)


def _commands(group: Any, path: list[str]) -> Iterator[tuple[list[str], Any]]:
    for name, command in group.commands.items():
        yield from _commands(command, [*path, name]) if hasattr(command, "commands") else [([*path, name], command)]


def _row(parameter: Any) -> list[str]:
    assert parameter.help, f"{parameter.name} has no help"
    is_option = parameter.param_type_name == "option"
    value = parameter.metavar or "|".join(choices(parameter.type_descriptor.annotation))
    spelled = f"{', '.join(parameter.opts)} {value}".strip() if is_option else value
    default = f" Default: `{parameter.default}`." if parameter.default else ""
    return [f"`{spelled}`", parameter.help + default + " Required." * (is_option and parameter.required)]
