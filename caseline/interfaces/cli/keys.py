"""Commands for the tokens of the HTTP service."""

from typing import Annotated, Literal

import typer

from caseline import operations
from caseline.interfaces.cli import app, output

Name = Annotated[str, typer.Argument(metavar="NAME", help="The name that the history shows as the author.")]


def create(
    name: Name,
    role: Annotated[
        Literal["ci", "reviewer", "viewer", "member", "admin", "owner"] | None,
        typer.Option(
            help="A person's role, or `ci` for a key that only reads and runs evals. Default: a full API key."
        ),
    ] = None,
    author: app.Author = None,
) -> None:
    """Make a token and print it. It cannot be shown again."""
    output.result(operations.keys.create(app.caller(author), name, role))


def list_(as_json: app.AsJson = False) -> None:
    """List the keys and people's tokens."""
    found = [key.describe() for key in operations.keys.every(app.caller())]
    if as_json:
        for key in found:
            output.as_json(key)
    elif found:
        output.table(["Name", "Role", "Made by", "Made (UTC)", "Revoked (UTC)"], (list(key.values()) for key in found))
    else:
        output.notice("There are no keys yet. Make one with `caseline keys create NAME`.")


def revoke(name: Name) -> None:
    """Revoke a token at once. The tokens that its holder made go with it."""
    output.result(str(operations.keys.revoke(app.caller(), name)))


KEYS = app.group("Make, list or revoke tokens for the service.", {"create": create, "list": list_, "revoke": revoke})
