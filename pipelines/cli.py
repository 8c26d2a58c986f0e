"""The `caseline` command."""

from collections.abc import Sequence

from caseline.cli import app, files, reading
from pipelines import commands

COMMANDS: dict[str, app.Command] = {
    "demo": commands.demo,
    "init": files.init,
    "preview": files.preview,
    "import": commands.import_,
    "run": commands.run,
    "ui": commands.ui,
    "cases": reading.cases,
    "split": reading.split,
    "export": reading.export,
}


def main(arguments: Sequence[str] | None = None) -> None:
    app.run(app.build(COMMANDS), arguments)
