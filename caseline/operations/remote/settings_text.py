"""A dataset's file on its way between a checkout and a server. On the way, paths are as the checkout spells them."""

from collections.abc import Iterable
from typing import Any

from upath import UPath

from caseline.core.settings import files as settings_files
from caseline.core.settings.dataset import DatasetSettings
from caseline.core.settings.sources import as_in_checkout
from caseline.datasets.context import ProjectContext
from caseline.datasets.editing import DatasetFile, plain_values
from caseline.operations.remote.wire import Edit
from caseline.store import files


def of_checkout(project: ProjectContext, key: str) -> str | None:
    path = project.file(key)
    return DatasetFile(path).text() if path.exists() else None


def of_server(project: ProjectContext, key: str) -> str | None:
    if not (path := project.file(key)).exists():
        return None
    file = DatasetFile(path)
    for holder, name in paths_in(file.data):
        if (plain := as_in_checkout(str(holder[name]))) != holder[name]:
            holder[name] = plain
    return file.text()


def paths_in(data: Any) -> Iterable[tuple[Any, str]]:
    """The places in valid settings that may hold a path, each as a mapping and a name in it."""
    places = [*((source, "upload") for source in data.get("sources") or ()), (data.get("split") or {}, "artifact")]
    return [(holder, name) for holder, name in places if holder.get(name) is not None]


def values(text: str, key: str) -> dict[str, Any]:
    """The settings that differ from their defaults, as plain values."""
    return plain_values(settings_files.parse(text.encode(), DatasetSettings, f"datasets/{key}.yaml"))


def apply(project: ProjectContext, key: str, edit: Edit) -> None:
    """Make in a checkout the change that the server made. The checkout's other settings stay as they are."""
    present, path = of_checkout(project, key), project.file(key)
    if edit.after is None:
        path.unlink(missing_ok=True)
    elif present == edit.before:
        files.write(UPath(path), edit.after.encode())
    elif present is not None:
        file, changed = DatasetFile(path), DatasetFile(path, edit.after)
        before, after = values(edit.before or "", key), values(edit.after, key)
        for name in before.keys() | after.keys():
            if before.get(name) != after.get(name):
                file.data.pop(name, None) if name not in changed.data else file.data.update({name: changed.data[name]})
        file.save(is_edit=False)
