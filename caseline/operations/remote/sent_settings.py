"""Decides which of a checkout's settings a server takes: none that is stale, and none that could reach past it."""

from collections.abc import Collection, Iterator, Mapping
from contextlib import suppress
from typing import Any

from caseline.core.base import hashing, words
from caseline.core.base.errors import ConflictError, NotAllowedError
from caseline.datasets import origins
from caseline.datasets.context import ProjectContext
from caseline.datasets.editing import DatasetFile
from caseline.ingest.sources import on_request
from caseline.operations.caller import Caller
from caseline.operations.remote import settings_text

_FOR_MEMBERS = {
    *(
        "name",
        "description",
        "tags",
        "purpose",
        "test_sets",
        "review",
        "checks",
        "exports",
        "slices",
        "sources",
        "split",
    ),
    *("labels", "renamed_labels", "ordered", "grade", "answers", "tolerance", "decimal_comma"),
    *("ordered_calls", "extra_calls"),
    *("near_duplicates", "paraphrases"),
}
_FOR_ADMINS = {"holdout", "holdout_by", "group_sessions", "looks"}
"""A setting that is in neither set may load a model, run code or reach a host. No token can change it."""
_ON_THE_SERVER = "Whoever runs the server can put it into the server's own datasets/{key}.yaml."


def checked(
    caller: Caller, key: str, text: str | None, files: Collection[str], overrule: bool, told: list[str]
) -> DatasetFile:
    """The dataset's file as the server is to have it, not yet saved. `overrule` takes even stale settings.

    `told` gets a sentence for each setting that stays as the server has it.
    """
    project, present_text = caller.project, settings_text.of_server(caller.project, key) or ""
    file = DatasetFile(project.file(key), present_text if text is None else text)
    present = settings_text.values(present_text, key)
    if not overrule:
        for name in _keep_newer(project, key, file, DatasetFile(project.file(key), present_text), present):
            told.append(
                f"`{name}` of `{key}` was changed on the server, and the dataset's file now has that too. Commit it, "
                "or change it back and give --allow-revert."
            )
    wanted = settings_text.values(file.text(), key)
    for name in sorted(wanted.keys() | present.keys()):
        if wanted.get(name) == present.get(name) or name in _FOR_MEMBERS:
            continue
        if name not in _FOR_ADMINS:
            raise NotAllowedError(f"No token can change `{name}` of `{key}`. {_ON_THE_SERVER.format(key=key)}")
        caller.actor.require("admin", f"change `{name}` of a dataset")
    for source in wanted.get("sources", ()):
        _require_harmless(project, key, source, present.get("sources", []))
    _require_no_other_file(project, wanted.get("split", {}).get("artifact"), present, files)
    if text is not None:
        project.draft(key, file.settings())  # It refuses a name that another dataset has.
    return file


def _keep_newer(
    project: ProjectContext, key: str, file: DatasetFile, on_server: DatasetFile, present: Mapping[str, Any]
) -> Iterator[str]:
    """A setting that was changed on the server stays, where the checkout still has a value that this replaced."""
    origin, sent = origins.read(project.root, key), settings_text.values(file.text(), key)
    for name, replaced in origin.replaced.items():
        if sent.get(name) == present.get(name):
            continue
        if hashing.of_values(sent.get(name)) in replaced:
            file.data.pop(name, None) if name not in on_server.data else file.data.update({name: on_server.data[name]})
            yield name
        elif name in origin.unseen:
            raise ConflictError(
                f"`{name}` of `{key}` was changed both in this checkout and on the server, so nothing was sent. "
                "Take your change out and run again, which brings the server's here. Or overrule the server's with "
                "`caseline run --allow-revert`."
            )


def _require_harmless(project: ProjectContext, key: str, source: Mapping[str, Any], present: list[Any]) -> None:
    """Files and other datasets are harmless, and so is what the server reads already."""
    location = source.get("upload")
    if source in present or "dataset" in source or (location and "://" not in location):
        return
    if location is None:
        kinds = [name for name in source if name not in ("name", "columns")][:1]
        raise NotAllowedError(
            f"No token can add or change a source of `{key}` that is no file and no dataset ({words.listing(kinds)}). "
            + _ON_THE_SERVER.format(key=key)
        )
    if all(other.get("upload") != location for other in present):
        on_request.require_allowed(project, location)


def _require_no_other_file(
    project: ProjectContext, artifact: str | None, present: Mapping[str, Any], files: Collection[str]
) -> None:
    """An artifact that names a file stands for that file's text."""
    if not artifact or artifact in files or artifact == present.get("split", {}).get("artifact"):
        return
    with suppress(OSError, ValueError):
        if (project.root / artifact).is_file():
            raise NotAllowedError("`split.artifact` names a file that this checkout does not have.")
