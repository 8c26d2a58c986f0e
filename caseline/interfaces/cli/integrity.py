"""Commands that check a store and back it up."""

from dataclasses import asdict
from typing import Annotated

import typer

from caseline import operations
from caseline.interfaces.cli import app, output


def verify(
    key: Annotated[str | None, typer.Argument(metavar="[KEY]", help="One dataset. Default: the whole store.")] = None,
    export: Annotated[
        str | None, typer.Option(metavar="PATH", help="Also prove the exports in this folder, or this exported file.")
    ] = None,
    accept: Annotated[
        bool,
        typer.Option("--accept", help="Take the store as it is now, as after a restore, and give up what is lost."),
    ] = False,
    as_json: app.AsJson = False,
) -> None:
    """Check every byte of the store. It lists each harm with the way back, and then exits with status 1."""
    found = operations.verifying.verify(app.caller(), key, export, accept=accept)
    if as_json:
        output.as_json(found.describe())
    else:
        for harm in found.accepted:
            output.result(f"Accepted: {harm.file} {harm.problem}.")
        for harm in found.harms:
            output.result(str(harm))
        for proof in found.exports:
            if proof["proven"]:
                output.result(f"Proven: {proof['manifest']}, version {proof['version']}.")
        for notice in found.notices:
            output.notice(notice)
        output.result(str(found))
    if not found.ok:
        raise typer.Exit(1)


def backup(
    destination: Annotated[str, typer.Argument(metavar="DEST", help="A new or empty folder, or an s3:// URL.")],
    as_json: app.AsJson = False,
) -> None:
    """Copy the store and the settings files. Others may go on writing, and the copy is verified."""
    made = operations.verifying.backup(app.caller(), destination)
    for name in made.left_out:
        output.warning(f"{name} is damaged, and is left out. `caseline run` builds it again.")
    if as_json:
        output.as_json(asdict(made))
    else:
        output.result(str(made))
