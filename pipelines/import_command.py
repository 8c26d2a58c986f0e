"""The command that imports a file."""

from dataclasses import asdict, dataclass, replace
from typing import Annotated

import typer

from caseline import operations
from caseline.interfaces.cli import app, files
from pipelines import commands, terminal


@dataclass(frozen=True)
class DatasetOptions:
    """What an import may set beyond how the file is read."""

    holdout: Annotated[
        int | None, typer.Option(metavar="N", help="The percentage to hold out, 0 to 50. It is final.")
    ] = None
    seed: Annotated[int | None, typer.Option(metavar="N", help="The split's seed. Default: derived and stored.")] = None
    format: Annotated[list[str] | None, typer.Option("--format", metavar="F", help="An export format. May repeat.")] = (
        None
    )
    split: Annotated[str | None, typer.Option("--split", metavar="S", help="Pin all rows to train, val or test.")] = (
        None
    )
    purpose: Annotated[str | None, typer.Option(metavar="P", help="`test` for a labelled test set, or `training`.")] = (
        None
    )
    labels: Annotated[str | None, typer.Option(metavar="L", help="`boolean`, or the allowed answers, as a,b,c.")] = None


@dataclass(frozen=True)
class Permissions:
    """What a person confirms beforehand."""

    allow_removal: commands.AllowRemoval = False
    allow_revert: commands.AllowRevert = False
    rekey: commands.Rekey = False
    confirm_holdout: commands.ConfirmHoldout = False
    yes: commands.Yes = False


@app.with_option_groups
def import_(
    file: files.File,
    dataset: Annotated[str, typer.Option(metavar="KEY", help="The dataset to create or extend.")],
    reading: files.FileOptions,
    settings: DatasetOptions,
    permissions: Permissions,
    new_store: commands.NewStore = False,
    dagster: terminal.ThroughDagster = False,
    as_json: app.AsJson = False,
) -> None:
    """Add a file to a dataset's settings, then run the dataset."""
    caller, named = app.caller(new_store=new_store), operations.staging.FileRef(location=file)
    request = operations.importing.ImportRequest.of(dataset, asdict(reading) | asdict(settings) | asdict(permissions))
    terminal.build(
        caller,
        lambda who, replies: operations.importing.import_file(who, named, replace(request, replies=replies)),
        yes=permissions.yes,
        as_json=as_json,
        dagster=dagster,
    )
