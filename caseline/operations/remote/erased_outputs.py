"""After an erasure on a server, takes away what this checkout's own commands wrote of the erased cases."""

import json
from collections.abc import Collection, Iterator
from dataclasses import replace

from upath import UPath

from caseline.core.base import hashing
from caseline.datasets import outputs
from caseline.datasets.context import ProjectContext
from caseline.evals.exports import filtering, ownership
from caseline.operations.erasure import exported
from caseline.operations.erasure.report import Erasure
from caseline.store import files


def clear(project: ProjectContext, store: str, erasure: Erasure) -> Erasure:
    """The erasure, with a sentence for each export that is deleted and each file that stays."""
    if _is_the_servers(project, store):
        return erasure  # This is the server's own folder, which it has cleared.
    lines = []
    for key, ids in {erasure.dataset: erasure.ids, **erasure.copies}.items():
        if ids and not erasure.dry_run:
            manifests = exported.manifests(project, key, store) if project.exists else []
            lines += [line for manifest in manifests for line in _clear_export(project, manifest, ids)]
            exported.delete_cards(project, key)
        workbooks = map(project.show, outputs.remembered(project, key, "workbook") if ids else ())
        lines += [f"The workbook {path} may hold the cases. Delete it once it is applied." for path in workbooks]
    return replace(erasure, beyond_reach=tuple(dict.fromkeys([*lines, *erasure.beyond_reach])))


def _is_the_servers(project: ProjectContext, store: str) -> bool:
    marker = project.storage / "store.json" if files.is_local(project.storage) else None
    return marker is not None and store.encode() in (files.read_if_there(marker) or b"")


def _clear_export(project: ProjectContext, path: UPath, ids: Collection[str]) -> Iterator[str]:
    """Without the store an export cannot be written anew, so one that may hold a case loses its data and images."""
    manifest, written = json.loads(path.read_bytes()), ownership.listed_in(path)
    names = [name for name, listed in manifest["files"].items() if "cases" in listed or name.startswith("images/")]
    present = {
        name: (path.parent / name).read_bytes() for name in names if name in written and (path.parent / name).exists()
    }
    own = {name: data for name, data in present.items() if hashing.of_bytes(data) in written[name]}
    for name in present.keys() - own.keys():
        yield f"{project.show(path.parent / name)} was changed after its export, so it is left as it is. Delete it."
    tables = [data for name, data in own.items() if not name.startswith("images/")]
    form = manifest["format"]
    if any(form not in filtering.WITH_IDS or filtering.without_ids(form, data, set(ids)).removed for data in tables):
        for name in own:
            (path.parent / name).resolve().unlink()
        yield f"The export of {project.show(path)} may have held the cases, so its data is deleted. Export it again."
