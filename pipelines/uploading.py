"""Imports a file: writes the dataset's settings, runs it, and undoes the settings if the upload is refused."""

from collections.abc import Callable
from typing import Any

from caseline import importing, scaffold
from caseline.context import DatasetContext, ProjectContext
from caseline.errors import SettingsError
from caseline.report import Report
from caseline.steps import planner
from caseline.steps.typed_cases import typed


def import_file(
    project: ProjectContext, key: str, entry: dict[str, Any], settings: dict[str, Any], run: Callable[[Report], bool]
) -> bool:
    """`run` gets the notices so far, runs the dataset, and returns whether all went well."""
    path = project.file(key)
    before = path.read_bytes() if path.exists() else None
    if not (project.root / "caseline.yaml").exists() and (
        outer := next((folder for folder in project.root.parents if (folder / "caseline.lock").exists()), None)
    ):
        raise SettingsError(
            f"{project.root} is inside the project {outer}. Import from there, or run `caseline init` for a second one."
        )
    if not (project.root / "caseline.lock").exists() or not path.parent.exists():
        scaffold.init(project)
    _ = project.store
    notices = importing.write(project, key, entry, settings)
    refused = True
    try:
        succeeded = run(notices)
        refused = not succeeded and _was_refused(project.dataset(key), entry["upload"])
        return succeeded
    except (KeyboardInterrupt, OSError):
        refused = False  # The cases may have landed, and the next run completes the rest.
        raise
    finally:
        if refused:
            path.unlink() if before is None else path.write_bytes(before)


def _was_refused(dataset: DatasetContext, upload: str) -> bool:
    pairs = zip(dataset.settings.tables, typed(planner.graph(dataset)["typed_cases"].outcome), strict=False)
    own = next((found for source, found in pairs if getattr(source, "upload", None) == upload), None)
    if own is None or own.report.errors or own.good is None:
        return True
    state = dataset.log.read().state
    loaded = any(source.content == own.good.content for source in state.sources.values())
    return not loaded or dataset.settings.holdout not in (None, state.share)
