"""The commands that materialize assets or start a server."""

import shlex
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from typing import Annotated

import typer

from caseline import operations
from caseline.core.base.errors import SettingsError
from caseline.core.settings.options import Options, Pull
from caseline.interfaces.cli import app, output
from pipelines import terminal

AllowRemoval = Annotated[
    bool, typer.Option("--allow-removal", help="Allow a load that drops or empties most cases, or moves their ids.")
]
AllowRevert = Annotated[
    bool, typer.Option("--allow-revert", help="Load a file that a newer one has replaced in a shared store.")
]
Rekey = Annotated[bool, typer.Option("--rekey", help="Accept new input or id columns, and carry sides and edits over.")]
ConfirmHoldout = Annotated[
    bool, typer.Option("--confirm-holdout", help="Set the holdout share, which is final, without asking.")
]
Yes = Annotated[bool, typer.Option("--yes", help="Accept the roles that are proposed, and confirm the holdout share.")]
ConfirmMoves = Annotated[
    bool, typer.Option("--confirm-moves", help="Let new fractions, options or pins move test cases into train.")
]
NewStore = Annotated[bool, typer.Option("--new-store", help="Accept a store other than the one in caseline.lock.")]


def run(
    keys: Annotated[list[str] | None, typer.Argument(metavar="[KEY]...", help="The datasets. Default: all.")] = None,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Name the steps that are out of date, and run none.")
    ] = False,
    allow_removal: AllowRemoval = False,
    allow_revert: AllowRevert = False,
    rekey: Rekey = False,
    confirm_holdout: ConfirmHoldout = False,
    yes: Yes = False,
    confirm_moves: ConfirmMoves = False,
    new_store: NewStore = False,
    dagster: terminal.ThroughDagster = False,
    as_json: app.AsJson = False,
) -> None:
    """Bring datasets up to date. Only the steps whose data or settings changed are run."""
    caller = app.caller(new_store=new_store)
    options = Options(allow_removal, allow_revert, rekey, confirm_holdout or yes, Pull(), confirm_moves=confirm_moves)
    if not dry_run:
        bad_values = partial(operations.builds.bad_values, caller, keys or [])
        terminal.build(
            caller,
            lambda who, replies: operations.builds.run(who, keys or [], options, replies),
            yes=yes,
            as_json=as_json,
            dagster=dagster,
            bad_values=bad_values,
        )
        return
    due, report = operations.checkouts.plan(caller, keys or [], options)
    if as_json:
        output.as_json({"materialized": [item.label for item in due if item.is_asset], "dry_run": True})
    elif due:
        output.table(["Would run", "Why"], ((item.label, item.reason) for item in due))
    else:
        output.result("No step would run." if report.errors else "Everything is up to date.")
    output.report(report)
    raise typer.Exit(1 if report.errors else 0)


def demo(
    folder: Annotated[Path, typer.Argument(metavar="[DIR]", help="A new folder.")] = Path("caseline-demo"),
) -> None:
    """Copy the example project into a folder and run it."""
    caller = operations.caller.Caller.local(folder)
    operations.datasets.init(caller, example=True)
    options = Options(confirm_holdout=True, pull=Pull())
    terminal.build(caller, lambda who, _: operations.builds.run(who, [], options), dagster=True)
    output.result(f"\nThe exports are in {caller.project.exports}")
    output.result(f"See the pages and the graph with: caseline ui --project {shlex.quote(folder.as_posix())}")


def ui(
    port: Annotated[int, typer.Option(metavar="N", min=1, max=65535, help="Dagster's port, on loopback.")] = 3000,
    pages_port: Annotated[
        int | None,
        typer.Option(
            metavar="N", min=1, max=65535, help="The pages' port. Default: Dagster's plus 1, or any free one."
        ),
    ] = None,
) -> None:
    """Serve the pages and the Dagster UI. Its daemon keeps the datasets up to date."""
    from pipelines.ui import serve

    serve(app.caller(), port, pages_port, output.result)


def serve(
    port: Annotated[int, typer.Option(metavar="N", min=1, max=65535, help="The port.")] = 8000,
    host: Annotated[str, typer.Option(metavar="ADDRESS", help="The address to listen on.")] = "127.0.0.1",
) -> None:
    """Serve the pages and the HTTP API to those who have a token."""
    from caseline.interfaces.service.server import Server

    if host not in ("127.0.0.1", "::1", "localhost"):
        output.warning("Tokens travel in plain text. Put a proxy with TLS in front of the service.")
    server = Server(app.caller(), host, port)
    output.result(f"Serving at {server.url}, with docs at {server.url}/docs")
    output.notice(
        f"The pages are at {server.url}/app. `caseline keys create NAME --role owner` makes a token for them."
    )
    server.run()


def worker(
    runs: Annotated[int, typer.Option(metavar="N", min=1, help="How many runs to execute at once.")] = 1,
) -> None:
    """Execute the runs of a cluster, as one of its Celery workers."""
    project = app.caller().project
    _ = project.store  # It refuses a folder that is no project, or a checkout of a server's.
    if not find_spec("dagster_celery"):
        raise SettingsError("A worker needs the library dagster-celery. Install Caseline with its `cluster` extra.")
    from pipelines import cluster

    cluster.work(project, runs)
