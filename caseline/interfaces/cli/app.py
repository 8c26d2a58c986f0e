"""The root command, its shared options, and the one place where errors become messages."""

import inspect
import sys
import warnings
from collections.abc import Callable, Mapping, Sequence
from dataclasses import fields, is_dataclass
from functools import wraps
from pathlib import Path
from typing import Annotated, Any

import typer

from caseline import operations
from caseline.core.base.errors import CaselineError
from caseline.core.base.failures import storage_errors
from caseline.interfaces.cli import output

Key = Annotated[str, typer.Argument(metavar="KEY", help="The dataset's key: its file's name without .yaml.")]
AsJson = Annotated[bool, typer.Option("--json", help="Print JSON.")]
Version = Annotated[str | None, typer.Option(metavar="N", help="A version or a tag. Default: the newest.")]
Note = Annotated[str | None, typer.Option(metavar="TEXT", help="Why, for the history.")]
Author = Annotated[
    str | None, typer.Option(metavar="NAME", help="Who, for the history. Default: CASELINE_AUTHOR, else your login.")
]
Yes = Annotated[bool, typer.Option("--yes", help="Go on without asking.")]
Pending = Annotated[bool, typer.Option("--pending", help="Only cases with no answer, or whatever their grader needs.")]
OfClass = Annotated[str | None, typer.Option(metavar="C", help="Only cases of this failure class.")]
Containing = Annotated[str | None, typer.Option("--text", metavar="TEXT", help="Only cases that hold this text.")]
InSlice = Annotated[
    str | None, typer.Option("--slice", metavar="NAME", help="Only cases of this slice of the dataset's file.")
]
Where = Annotated[
    list[str] | None,
    typer.Option(metavar="KEY=VALUE", help="Only cases with this value. Also !=, <, <=, > and >=. Repeatable."),
]
Command = Callable[..., None]

_given: dict[str, str] = {}


def caller(author: str | None = None, *, new_store: bool = False) -> "operations.caller.Caller":
    """The person at the terminal, on the server that `CASELINE_URL` names, or else at the project's own store."""
    return operations.caller.Caller.connect(_folder(), author, new_store=new_store)


def alone() -> "operations.caller.Caller":
    """The same person, for work on files that needs no store and no server."""
    return operations.caller.Caller.local(_folder())


def _folder() -> Path | None:
    return Path(_given["project"]) if "project" in _given else None


def build(commands: Mapping[str, Command | typer.Typer]) -> Any:
    about = "Versioned, split and guarded evaluation datasets. To see an example, run `caseline demo`."
    app = group(about, commands)
    app.callback()(_root)
    root = typer.main.get_command(app)
    _add_options(root, typer.main.get_command(group("", {"shared": _shared})).params)
    return root


def group(about: str, commands: Mapping[str, Command | typer.Typer]) -> typer.Typer:
    app = typer.Typer(help=about, no_args_is_help=True, add_completion=False, rich_markup_mode=None)
    for name, command in commands.items():
        if isinstance(command, typer.Typer):
            app.add_typer(command, name=name)
        else:
            app.command(name)(command)
    return app


def with_option_groups(command: Command) -> Command:
    """Let a command take dataclasses of options. Typer sees each of their fields as a parameter."""
    signature = inspect.signature(command)
    groups: dict[str, Any] = {
        n: one.annotation for n, one in signature.parameters.items() if is_dataclass(one.annotation)
    }
    parameters: list[inspect.Parameter] = []
    for name, parameter in signature.parameters.items():
        parameters += inspect.signature(groups[name]).parameters.values() if name in groups else [parameter]

    @wraps(command)
    def regrouped(**given: Any) -> None:
        for name, kind in groups.items():
            given[name] = kind(**{field.name: given.pop(field.name) for field in fields(kind)})
        command(**given)

    regrouped.__signature__ = signature.replace(parameters=parameters)  # type: ignore[attr-defined]
    regrouped.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return regrouped


def run(root: Any, arguments: Sequence[str] | None) -> None:
    _given.clear()
    try:
        with warnings.catch_warnings(action="ignore"), storage_errors():
            root(arguments, prog_name="caseline")
    except CaselineError as error:
        output.error(str(error))
        sys.exit(1)


def _show_release(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        typer.echo(f"caseline {version('caseline')}")
        raise typer.Exit


def _root(
    version: Annotated[bool, typer.Option("--version", help="Print the release.", callback=_show_release)] = False,
) -> None:
    """Declares the options that stand only before a command's name."""


def _remember(folder: str | None) -> None:
    if folder:
        _given["project"] = folder


def _shared(
    project: Annotated[
        str | None,
        typer.Option(
            metavar="DIR",
            help="The project's folder. Default: CASELINE_PROJECT, else the current folder.",
            expose_value=False,
            callback=_remember,
        ),
    ] = None,
) -> None:
    """Declares the options that may stand before or after any command's name."""


def _add_options(command: Any, options: list[Any]) -> None:
    command.params += options
    for child in getattr(command, "commands", {}).values():
        _add_options(child, options)
