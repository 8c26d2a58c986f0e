"""Renaming or removing one of the project's failure classes, in every dataset that uses it."""

from contextlib import suppress

from caseline.core.base import words
from caseline.core.base.errors import ConflictError, NotFoundError, UnreadableFileError
from caseline.curation.editor import Edit, Editor
from caseline.datasets.context import DatasetContext, ProjectContext
from caseline.datasets.editing import add_failure_classes, set_failure_classes
from caseline.datasets.snapshot import Snapshot
from caseline.ingest.rows.reading import Reading
from caseline.ingest.sources.kinds import list_files
from caseline.operations.caller import Caller
from caseline.operations.revisions.forecast import Forecast
from caseline.operations.steps.typed_cases import TypedCases


def cases_by_class(dataset: DatasetContext) -> dict[str, list[str]]:
    snapshot = Snapshot(dataset)
    classed = snapshot.fetch(snapshot.index.select("id", "seq"), ["failure_class"]).drop_nulls("failure_class")
    return dict(classed.group_by("failure_class").agg("id").rows())


def forecast(project: ProjectContext, old: str, new: str) -> Forecast:
    """Raises if something would go on giving the old name."""
    if old not in project.settings.failure_classes:
        raise NotFoundError(f"There is no failure class `{old}` any more.")
    fate = f"will have the class `{new}`" if new else "will have no class"
    result = Forecast([f"`{old}` merges into `{new}`."] if new in project.settings.failure_classes else [])
    for dataset in project.datasets.values():
        if user := _user_of(dataset, old):
            raise ConflictError(f"{user} of {dataset.name} gives or needs the class `{old}`. Change it there first.")
        if ids := cases_by_class(dataset).get(old):
            result.cases.append(f"{words.count(len(ids), 'case')} of {dataset.name} {fate}.")
    return result


def apply(caller: Caller, old: str, new: str) -> None:
    """The old name goes last, so that the same call finishes the work if it is cut short."""
    add_failure_classes(caller.project, [new] if new else [])
    note = f"Renamed the failure class {old} to {new}." if new else f"Removed the failure class {old}."
    for dataset in caller.project.reopened().datasets.values():
        if ids := cases_by_class(dataset).get(old):
            Editor(dataset, caller.actor, note).edit([Edit(case_id, failure_class=new or None) for case_id in ids])
    project = caller.project.reopened()
    names = (new if name == old else name for name in project.settings.failure_classes)
    set_failure_classes(project, list(dict.fromkeys(filter(None, names))))


def _user_of(dataset: DatasetContext, name: str) -> str | None:
    """A source or a slice that names the class."""
    settings = dataset.settings
    for source_name, traced in settings.trace_sources.items():
        if traced.traces.where.failure_class == name:
            return f"The trace source {source_name}"
    for slice_name, definition in settings.slices.items():
        spelled = definition.model_dump_json(include={"where"})
        if "failure_class" in spelled and name in spelled:
            return f"The slice {slice_name}"
    for source in settings.tables:
        choice = TypedCases(dataset).kept_choice(source)
        if choice and all(column.role != "failure_class" for column in choice.columns.values()):
            continue
        reading = Reading(dataset, source, None, choice)
        with suppress(UnreadableFileError):
            for file in list_files(dataset.project, source, into=dataset):
                reading.add(file.read(), file.name)
            if reading.roles and (rows := reading.finish()) is not None and name in rows["failure_class"]:
                return f"The file {source.place.rpartition('/')[2]}"
    return None
