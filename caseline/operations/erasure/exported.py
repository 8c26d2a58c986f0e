"""Takes erased cases out of the exports that are on a disk or in the bucket, and deletes the cards."""

import json
import os
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from io import BytesIO
from pathlib import Path
from typing import Any

import msgspec
import polars as pl
from upath import UPath

from caseline.core.base import cells, hashing
from caseline.core.base.errors import ConflictError
from caseline.core.model import default_grader
from caseline.core.model.checks.values import printed
from caseline.curation.quality import card
from caseline.datasets import outputs
from caseline.datasets.context import ProjectContext
from caseline.datasets.snapshot import Snapshot
from caseline.evals.exports import filtering, ownership, publish
from caseline.evals.exports.formats import FORMATS
from caseline.evals.exports.render import MANIFEST, Export
from caseline.operations.erasure import stored
from caseline.operations.erasure.conditions import Conditions
from caseline.operations.erasure.finding import StoredCases
from caseline.store import files

_NOT_SEARCHED = ("node_modules", "site-packages", "__pycache__")


class _Head(msgspec.Struct):
    store: str
    dataset: str
    version: int
    format: str


def manifests(project: ProjectContext, key: str, store: str | None = None) -> list[UPath]:
    """Those of a dataset's exports: the pipeline's, any in the project's folder, and those remembered elsewhere."""
    found = [path for path in files.below(project.exports / key) if path.name == MANIFEST]
    found += map(UPath, [*_manifests_below(project), *outputs.remembered(project, key, "manifest")])
    return [
        path for path in {str(path): path for path in found}.values() if _is_of(path, store or project.store.id, key)
    ]


def clear(stored_cases: StoredCases) -> list[str]:
    """Returns a sentence for each file that may still hold an erased case."""
    dataset, problems = stored_cases.dataset, []
    project = dataset.project
    publish.drop_unfinished(project.exports / dataset.key)
    conditions = Conditions(stored_cases)
    for manifest in manifests(project, dataset.key):
        try:
            problems += _Rewriting(manifest, stored_cases, conditions).run()
        except PermissionError:
            problems.append(f"The export of {project.show(manifest)} cannot be written. Delete it.")
    delete_cards(project, dataset.key)
    return problems


def delete_cards(project: ProjectContext, key: str) -> None:
    for path in (project.exports / key / card.NAME, *map(UPath, outputs.remembered(project, key, "card"))):
        if card.is_card(path):
            path.unlink()


@dataclass
class _Rewriting:
    """One export. The cases that stay keep their bytes, whatever the settings are by now."""

    path: UPath
    stored_cases: StoredCases
    conditions: Conditions

    def run(self) -> list[str]:
        if self._manifest["version"] > self.stored_cases.snapshot.version:
            return []  # It is of an earlier dataset with this key.
        before = self._encoded()
        if "where" in self._manifest:
            self._manifest["where"] = list(self.conditions.blanked(self._manifest["where"]))
        changed, problems = self._filtered_files() if self._snapshot.erased_index.height else ({}, [])
        unused = self._unused_images()
        if self._encoded() != before:
            # Written first, it vouches for the new files if this is interrupted.
            files.write(self._next, self._encoded())
            for name, data in changed.items():
                path = self.path.parent / name
                files.write(path.resolve() if files.is_local(path) else path, data)  # A link's target has the case.
            for name in unused:
                (self.path.parent / name).unlink(missing_ok=True)
            files.write(self.path, self._encoded())
        if self._next.exists():
            self._next.unlink()
        return problems

    def _filtered_files(self) -> tuple[dict[str, bytes], list[str]]:
        """The new content of each data file that changes, with the manifest brought in line."""
        written = ownership.listed_in(self.path, self._next)
        changed, problems = {}, []
        for name, listed in self._manifest["files"].items():
            path = self.path.parent / name
            is_support = name.endswith(filtering.SUPPORT_FILES)
            if not ("cases" in listed or is_support) or name not in written or not path.exists():
                continue
            data = path.read_bytes()
            if hashing.of_bytes(data) not in written[name]:
                problems += self._disowned(path)
                continue
            kept = data
            if not is_support and (left := self._filtered(data)).cases != listed["cases"]:
                self._count(name, listed["cases"] - left.cases, left.removed)
                listed["cases"], kept = left.cases, left.data
            if is_support or self._manifest["format"] == "promptfoo":
                kept = filtering.only_labels(name, kept, lambda label: label.lower() in self._remaining_labels)
            if (sha256 := hashing.of_bytes(kept)) != listed["sha256"]:
                listed["sha256"], changed[name] = sha256, kept
        return changed, problems

    @cached_property
    def _remaining_labels(self) -> set[str]:
        """In lower case: those that the settings declare, and every answer of the cases that stay."""
        snapshot = self._snapshot
        answers = default_grader.answers_of(snapshot.fetch(snapshot.index, ["expected"]), snapshot.shape)
        found = list(snapshot.policy.labels)
        for cell in answers.drop_nulls().unique():
            value = cells.loads(cell)
            found += [printed(item) for item in value] if isinstance(value, list) else [printed(value), cell]
        return {label.strip().lower() for label in found}

    def _filtered(self, data: bytes) -> filtering.Filtered:
        form = self._manifest["format"]
        if form in filtering.WITH_IDS:
            return filtering.without_ids(form, data, set(self._snapshot.erased.ids))
        return filtering.only_lines(data, self._remaining_lines)

    @cached_property
    def _remaining_lines(self) -> set[bytes]:
        """In a format without ids, a line stays if it is what one of the version's other cases gives."""
        try:
            export = Export.of(
                self._snapshot, self._manifest["format"], self._snapshot.index.with_columns(part=pl.lit("all")), None
            )
        except ConflictError:  # No case is left.
            return set()
        return set(BytesIO(export.content(export.cases)))

    def _count(self, name: str, lost: int, ids: list[str | None]) -> None:
        manifest, stem = self._manifest, name.removesuffix(FORMATS[self._manifest["format"]].suffix)
        counts = manifest["counts"]
        part = stem if stem in counts else stem.rpartition("-")[0]  # A shard's name ends in its number.
        counts[part if part in counts else next(iter(counts))] -= lost
        held = self._snapshot.erased_index.filter("holdout", pl.col("id").is_in([id_ for id_ in ids if id_]))
        manifest["holdout_cases"] -= held.height
        manifest["erased"] = manifest.get("erased", 0) + lost

    def _disowned(self, path: UPath) -> list[str]:
        """A data file that someone has changed is theirs, unless it is in a folder that the pipeline manages."""
        project = self.stored_cases.dataset.project
        if str(path).startswith(f"{project.exports / self.stored_cases.dataset.key}/"):
            path.unlink()
            return []
        return [f"{project.show(path)} was changed after its export, so it is left as it is. Delete it."]

    def _unused_images(self) -> list[str]:
        erased = set(self._snapshot.erased.remains.images) & self._manifest["files"].keys()
        unused = sorted(erased - stored.images_of(self.stored_cases.dataset.folder)) if erased else []
        for name in unused:
            del self._manifest["files"][name]
        return unused

    @cached_property
    def _manifest(self) -> dict[str, Any]:
        manifest: dict[str, Any] = json.loads(self.path.read_bytes())
        return manifest

    @cached_property
    def _snapshot(self) -> Snapshot:
        return Snapshot(self.stored_cases.dataset, self._manifest["version"], self.stored_cases.snapshot.history)

    @property
    def _next(self) -> UPath:
        return self.path.with_name(f".{self.path.name}.next")

    def _encoded(self) -> bytes:
        return f"{json.dumps(self._manifest, indent=2, ensure_ascii=False)}\n".encode()


def _manifests_below(project: ProjectContext) -> Iterator[Path]:
    for folder, children, names in os.walk(project.root):
        children[:] = [
            name
            for name in children
            if not name.startswith(".")
            and name not in _NOT_SEARCHED
            and Path(folder, name) != Path(project.storage.path)
        ]
        yield from (Path(folder, name) for name in names if name.endswith(MANIFEST) and not name.startswith("."))


def _is_of(manifest: UPath, store: str, key: str) -> bool:
    try:
        head = msgspec.json.decode(manifest.read_bytes(), type=_Head)
    except (OSError, msgspec.DecodeError):
        return False
    return (head.store, head.dataset) == (store, key) and head.format in FORMATS
