"""Withdraws the exports that the settings no longer name. Left as they are, their sets would go out of date."""

from caseline.datasets.context import DatasetContext
from caseline.evals.exports import publish
from caseline.evals.exports.formats import FORMATS
from caseline.store import files, records


def withdraw(dataset: DatasetContext) -> None:
    """Only the files that Caseline wrote are deleted."""
    settings, root = dataset.settings, dataset.project.exports / dataset.key
    wanted = {f"exports/{form}" for form in settings.exports}
    wanted |= {f"{publish.SLICES}/{name}/{form}" for name, one in settings.slices.items() for form in one.exports}
    present = {f"exports/{path.name}" for path in root.iterdir()} if root.is_dir() else set()
    for name in sorted({*records.names(dataset.folder), *present}):
        *parents, form = name.split("/")
        is_export = parents == ["exports"] or (len(parents) == 2 and parents[0] == publish.SLICES)
        if is_export and form in FORMATS and name not in wanted:
            publish.withdraw(root / name.removeprefix("exports/"))
            records.remove(dataset.folder, name)
            if parents != ["exports"]:
                files.remove_if_empty(root.joinpath(*parents))
                files.remove_if_empty(root / publish.SLICES)
