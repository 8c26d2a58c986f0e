"""The Python interface. Everything that is public is exported by the `caseline` package itself."""

import warnings
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import Any, Literal

import polars as pl
from upath import UPath

from caseline.base.access import Actor, person
from caseline.base.errors import CaselineWarning, SettingsError
from caseline.curation import versions
from caseline.curation.editor import KEEP, Change, Edit, Editor, NewCase
from caseline.curation.restore import restore
from caseline.curation.versions import Difference
from caseline.dataset import listing
from caseline.dataset.context import DatasetContext, ProjectContext
from caseline.dataset.listing import as_cases
from caseline.dataset.snapshot import Snapshot
from caseline.evals import contract
from caseline.exports import request, saving
from caseline.model.case import Case
from caseline.store.ledger import Ledger

SplitName = Literal["train", "val", "test", "dev", "holdout", "all"]


@dataclass(frozen=True)
class Version:
    """One change to one case. `change` is `add`, `edit` or `remove`."""

    version: int
    change: str
    case_id: str
    author: str
    time: datetime
    note: str | None


def open(path: str | Path | None = None, *, author: str | None = None) -> "Project":
    """Open a project: by default `CASELINE_PROJECT`, else the current folder. Changes record the `author`."""
    return Project(ProjectContext(path), person(author))


class Project:
    """A folder of dataset files, and its store. Get one from `caseline.open`."""

    def __init__(self, context: ProjectContext, actor: Actor) -> None:
        context.require()
        self._root, self._actor = context.root, actor

    def datasets(self) -> list[str]:
        """The keys of the datasets."""
        return sorted(ProjectContext(self._root).files())

    def dataset(self, key: str) -> "Dataset":
        """One dataset, with its settings as they are now."""
        return Dataset(ProjectContext(self._root).dataset(key), self._actor)


class Dataset:
    """Wherever a `version` is taken, it is a number or a tag, and by default the newest."""

    def __init__(self, context: DatasetContext, actor: Actor) -> None:
        self._context, self._actor = context, actor

    @property
    def key(self) -> str:
        """The stem of the dataset's file."""
        return self._context.key

    @property
    def version(self) -> int:
        """The newest version."""
        return self._context.log.read().version

    def cases(
        self,
        *,
        version: int | str | None = None,
        split: SplitName = "dev",
        pending: bool = False,
        failure_class: str | None = None,
        text: str | None = None,
    ) -> list[Case]:
        """The cases of a split, newest first. A set has ready cases only; `pending` keeps only those with no answer.

        A result with holdout cases counts as one look, as an export does.
        """
        return as_cases(
            self.frame(version=version, split=split, pending=pending, failure_class=failure_class, text=text)
        )

    def frame(
        self,
        *,
        version: int | str | None = None,
        split: SplitName = "dev",
        pending: bool = False,
        failure_class: str | None = None,
        text: str | None = None,
    ) -> pl.DataFrame:
        """The same cases as a polars frame, in which the fields that are objects are JSON text."""
        snapshot = Snapshot(self._context, version)
        index = request.select(snapshot, split, self._actor).index.filter(~pl.col("withheld"))
        cases = listing.read(
            snapshot, listing.select(snapshot, index, listing.Filter(pending, failure_class, None, text))
        )
        if cases["holdout"].any():
            Ledger(self._context.project.store).count_export(self.key, self._context.settings.looks, self._actor)
        return cases

    def case(self, id: str, *, version: int | str | None = None) -> Case:
        """One case, of either side."""
        return as_cases(listing.one(Snapshot(self._context, version), _id(id), self._actor))[0]

    def add(
        self,
        input: Mapping[str, Any] | str,
        expected: Any = None,
        *,
        metadata: Mapping[str, Any] | None = None,
        failure_class: str | None = None,
        id: str | None = None,
        note: str | None = None,
    ) -> Change:
        """Add a case. Plain text stands for the dataset's only input."""
        return self._editor(note).add(
            [NewCase(input, expected, metadata or {}, failure_class, None if id is None else _id(id))]
        )

    def edit(
        self,
        id: str,
        *,
        input: Mapping[str, Any] | str = KEEP,
        expected: Any = KEEP,
        metadata: Mapping[str, Any] = KEEP,
        failure_class: str | None = KEEP,
        note: str | None = None,
    ) -> Change:
        """Change the given fields, or the given keys of them. `expected=None` makes the case pending."""
        return self._editor(note).edit([Edit(_id(id), input, expected, metadata, failure_class)])

    def remove(self, *ids: str, note: str | None = None) -> Change:
        """Remove cases. Earlier versions keep them."""
        return self._editor(note).remove(list(map(_id, ids)))

    def use_evidence(self, id: str, *, note: str | None = None) -> Change:
        """Confirm that the evidence was correct, and make it the expected answer."""
        return self._editor(note).edit([Edit(_id(id), use_evidence=True)])

    def clear_evidence(self, *ids: str, note: str | None = None) -> Change:
        """Erase the evidence of cases, from every version."""
        return self._editor(note).clear_evidence(list(map(_id, ids)))

    def versions(self, case_id: str | None = None) -> list[Version]:
        """The history of the dataset or of one case, oldest first."""
        case_id = None if case_id is None else _id(case_id)
        return [Version(*row) for row in versions.history(Snapshot(self._context), self._actor, case_id).rows()]

    def diff(self, before: int | str, after: int | str | None = None) -> list[Difference]:
        """The fields that differ between two versions."""
        return versions.diff(Snapshot(self._context, before), Snapshot(self._context, after), self._actor)

    def tag(self, name: str, *, version: int | str | None = None) -> int:
        """Name a version and pin the split's settings with it. Returns the version."""
        return versions.tag(Snapshot(self._context, version), name, self._actor).version

    def restore(self, version: int | str, *, note: str | None = None) -> Change:
        """Bring the cases back to what they were at a version, by making new versions."""
        return restore(self._editor(note), version)

    def export(
        self, path: str | Path, format: str, *, version: int | str | None = None, split: SplitName = "dev"
    ) -> list[Path]:
        """Write the ready cases to a file, with a runner and a manifest beside it. Returns all the files."""
        snapshot = Snapshot(self._context, version)
        export, summary = request.prepare(snapshot, format, split, self._actor, pending=False)
        written, report = saving.save(export, Path(path), self._actor)
        for line in [*[summary] * bool(export.not_ready), *export.warnings, *report.warnings]:
            warnings.warn(line, CaselineWarning, stacklevel=2)
        return written

    def check_contract(self, function: contract.Function, metric: contract.Metric | None = None) -> list[str]:
        """Call `function(case.input)` and `metric(case, answer)` on the contract samples. Returns what broke."""
        found = contract.check(Snapshot(self._context), function, metric)
        return [f"{case_id}: {problem}" for case_id, problem in found.items() if problem]

    def _editor(self, note: str | None) -> Editor:
        return Editor(self._context, self._actor, note, UPath(Path.cwd()))


def _id(given: object) -> str:
    """A number stands for its digits, as it does in a file."""
    if not isinstance(given, str | int):
        raise SettingsError(f"A case's id is a text. This is of type `{type(given).__name__}`.")
    return str(given)
