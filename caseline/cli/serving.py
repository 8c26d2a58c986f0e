"""Commands for the HTTP service and its keys."""

from typing import Annotated, Literal

import typer

from caseline.cli import app

Name = Annotated[str, typer.Argument(metavar="NAME", help="The name that the history shows as the author.")]


def serve(
    port: Annotated[int, typer.Option(metavar="N", min=1, max=65535, help="The port.")] = 8000,
    host: Annotated[str, typer.Option(metavar="ADDRESS", help="The address to listen on.")] = "127.0.0.1",
) -> None:
    """Serve the project over HTTP to those who have a token."""
    from caseline.cli import output
    from caseline.service.app import serve as serve_project

    if host not in ("127.0.0.1", "::1", "localhost"):
        output.warning("Tokens travel in plain text. Put a proxy with TLS in front of the service.")
    serve_project(app.project(), host, port, lambda url: output.result(f"Serving at {url}, with docs at {url}/docs"))


def create(
    name: Name,
    role: Annotated[
        Literal["viewer", "member", "admin", "owner"] | None,
        typer.Option(help="Make a person's token, which sees the holdout. Default: an API key, which does not."),
    ] = None,
    author: app.Author = None,
) -> None:
    """Make a token and print it. It cannot be shown again."""
    from caseline import keys
    from caseline.access import person
    from caseline.cli import output

    output.result(keys.create(app.project().store, name, role, person(author)))


def list_(as_json: app.AsJson = False) -> None:
    """List the keys and people's tokens."""
    from caseline import keys
    from caseline.access import person
    from caseline.cli import output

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
    from caseline import keys
    from caseline.access import person
    from caseline.cli import output

    keys.revoke(app.project().store, name, person())
    output.result(f"Revoked `{name}`.")


KEYS = app.group("Make, list or revoke tokens for the service.", {"create": create, "list": list_, "revoke": revoke})
