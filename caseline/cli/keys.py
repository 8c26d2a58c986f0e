"""Commands for the tokens of the HTTP service."""

from typing import Annotated, Literal

import typer

from caseline.cli import app

Name = Annotated[str, typer.Argument(metavar="NAME", help="The name that the history shows as the author.")]


def create(
    name: Name,
    role: Annotated[
        Literal["viewer", "member", "admin", "owner"] | None,
        typer.Option(help="Make a person's token, which sees the holdout. Default: an API key, which does not."),
    ] = None,
    author: app.Author = None,
) -> None:
    """Make a token and print it. It cannot be shown again."""
    from caseline.base.access import person
    from caseline.cli import output
    from caseline.store import keys

    output.result(keys.create(app.project().store, name, role, person(author)))


def list_(as_json: app.AsJson = False) -> None:
    """List the keys and people's tokens."""
    from caseline.base.access import person
    from caseline.cli import output
    from caseline.store import keys

    found = [key.describe() for key in keys.every(app.project().store, person())]
    if as_json:
        for key in found:
            output.as_json(key)
    elif found:
        output.table(["Name", "Role", "Made by", "Made (UTC)", "Revoked (UTC)"], (list(key.values()) for key in found))
    else:
        output.notice("There are no keys yet. Make one with `caseline keys create NAME`.")


def revoke(name: Name) -> None:
    """Revoke a token. It stops working at once."""
    from caseline.base.access import person
    from caseline.cli import output
    from caseline.store import keys

    keys.revoke(app.project().store, name, person())
    output.result(f"Revoked `{name}`.")


KEYS = app.group("Make, list or revoke tokens for the service.", {"create": create, "list": list_, "revoke": revoke})
