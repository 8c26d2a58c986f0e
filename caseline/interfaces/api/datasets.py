"""A dataset in the Python interface."""

import os
import sys
import warnings
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

import polars as pl
from upath import UPath

from caseline import operations
from caseline.core.base.errors import CaselineError, CaselineWarning, SettingsError
from caseline.core.model.case import Case
from caseline.core.settings.conditions import Where, as_texts
from caseline.datasets.listing import as_cases
from caseline.datasets.query import Query
from caseline.evals import contract
from caseline.evals.reports import RunTotals
from caseline.interfaces.api.ids import case_id as _id
from caseline.operations.caller import Caller
from caseline.operations.case_records import CaseRecord
from caseline.operations.cases import KEEP, Change, Edit, NewCase
from caseline.operations.history import Difference, Version

if TYPE_CHECKING:  # These import every step, which a program that only reads should not wait for.
    from caseline.interfaces.api.audits import Audit
    from caseline.interfaces.api.queue import Queue
    from caseline.operations.checks import Checked
    from caseline.operations.coverage import Coverage
    from caseline.operations.erasing import Erasure
    from caseline.operations.failures import Failures
    from caseline.operations.labels import Suspect
    from caseline.operations.pushes import Pushed

SplitName = Literal["train", "val", "test", "dev", "holdout", "all"]


class Dataset:
    """Wherever a `version` is taken, it is a number or a tag, and by default the newest."""

    def __init__(self, caller: Caller, key: str) -> None:
        self._opener, self._key = caller, key

    @property
    def key(self) -> str:
        """The stem of the dataset's file."""
        return self._key

    @property
    def version(self) -> int:
        """The newest version."""
        return operations.history.resolve(self._caller, self._key)

    def cases(
        self,
        *,
        version: int | str | None = None,
        split: SplitName = "dev",
        pending: bool = False,
        failure_class: str | None = None,
        text: str | None = None,
        slice: str | None = None,
        where: Where | None = None,
    ) -> list[Case]:
        """The cases of a split, newest first. A set has ready cases only; `pending` keeps those that cannot be graded.

        `slice` names one of the dataset's slices. `where` is like `{"language": ["de", "fr"]}` or `["level>=3"]`.
        A result with holdout cases counts as one look, as an export does.
        """
        return as_cases(
            self.frame(
                version=version,
                split=split,
                pending=pending,
                failure_class=failure_class,
                text=text,
                slice=slice,
                where=where,
            )
        )

    def frame(
        self,
        *,
        version: int | str | None = None,
        split: SplitName = "dev",
        pending: bool = False,
        failure_class: str | None = None,
        text: str | None = None,
        slice: str | None = None,
        where: Where | None = None,
    ) -> pl.DataFrame:
        """The same cases as a polars frame, in which the fields that are objects are JSON text."""
        query = Query(
            version=version,
            split=split,
            pending=pending,
            failure_class=failure_class,
            text=text,
            slice=slice,
            where=as_texts(where),
        )
        return operations.cases.take(self._caller, self._key, query)

    def case(self, id: str, *, version: int | str | None = None) -> Case:
        """One case, of either side."""
        return as_cases(operations.cases.show(self._caller, self._key, _id(id), version))[0]

    def add(
        self,
        input: Mapping[str, Any] | str,
        expected: Any = None,
        *,
        metadata: Mapping[str, Any] | None = None,
        failure_class: str | None = None,
        grading: Mapping[str, Any] | None = None,
        id: str | None = None,
        note: str | None = None,
    ) -> Change:
        """Add a case. Plain text stands for the dataset's only input."""
        case = NewCase(input, expected, metadata or {}, failure_class, None if id is None else _id(id), grading or {})
        return operations.cases.add(self._caller, self._key, case, note)

    def edit(
        self,
        id: str,
        *,
        input: Mapping[str, Any] | str = KEEP,
        expected: Any = KEEP,
        metadata: Mapping[str, Any] = KEEP,
        failure_class: str | None = KEEP,
        grading: Mapping[str, Any] = KEEP,
        note: str | None = None,
        if_version: int | None = None,
    ) -> Change:
        """Change the given fields, or the given keys of them. `expected=None` makes the case pending.

        With `if_version`, it raises `ConflictError` unless that is still the case's `version`.
        """
        edit = Edit(_id(id), input, expected, metadata, failure_class, grading, if_version=if_version, is_required=True)
        return operations.cases.edit(self._caller, self._key, [edit], note)

    def remove(self, *ids: str, note: str | None = None) -> Change:
        """Remove cases. Earlier versions keep them."""
        return operations.cases.remove(self._caller, self._key, list(map(_id, ids)), note)

    def use_evidence(self, id: str, *, parts: Sequence[str] = ("answer",), note: str | None = None) -> Change:
        """Confirm that parts of the evidence were correct, and put them into the case as one version.

        `answer` becomes the expected answer, `tools` the tools on offer, `calls` the `expected_tools`, and `passages`
        the `retrieval_context`. `context` makes the passages the `context`.
        """
        return operations.cases.edit(self._caller, self._key, [Edit(_id(id), use_evidence=parts)], note)

    def clear_evidence(self, *ids: str, note: str | None = None) -> Change:
        """Erase the evidence of cases, from every version."""
        return operations.cases.clear_evidence(self._caller, self._key, list(map(_id, ids)), note)

    def erase(
        self,
        *ids: str,
        text: str | None = None,
        where: Where | None = None,
        note: str | None = None,
        dry_run: bool = False,
    ) -> "Erasure":
        """Erase cases for good, from every version, export and copy. It makes no version, and cannot be undone.

        In place of ids, `text` and `where` choose the cases that match in any version.
        """
        chosen = list(map(_id, ids))
        return operations.erasing.erase(
            self._caller, self._key, chosen, text=text, where=as_texts(where), note=note, dry_run=dry_run
        )

    @property
    def queue(self) -> "Queue":
        """The queue in which reviewers label cases."""
        from caseline.interfaces.api.queue import Queue

        return Queue(lambda: self._caller.reopened(), self._key)

    def suspects(self, limit: int | None = None, *, holdout: bool = False) -> list["Suspect"]:
        """The cases whose answer is likeliest to be wrong, first. With `holdout`, of both sides."""
        found = operations.labels.suspects(self._caller, self._key, limit, holdout=holdout)
        for line in found.notices:
            warnings.warn(line, CaselineWarning, stacklevel=2)
        return found.suspects

    def rename_label(self, old: str | Sequence[str], new: str, *, note: str | None = None) -> Change:
        """Rename a label, or merge several into `new`: in the dataset's file, in its cases and in later uploads."""
        going = [old] if isinstance(old, str) else old
        self._opener = self._opener.reopened()
        try:
            return operations.labels.rename(self._caller, self._key, going, new, note)
        finally:
            self._opener = self._opener.reopened()

    def versions(self, case_id: str | None = None) -> list[Version]:
        """The history of the dataset or of one case, oldest first."""
        case_id = None if case_id is None else _id(case_id)
        return [Version(*row) for row in operations.history.versions(self._caller, self._key, case_id).rows()]

    def diff(self, before: int | str, after: int | str | None = None) -> list[Difference]:
        """The fields that differ between two versions."""
        return operations.history.diff(self._caller, self._key, before, after).differences

    def tag(self, name: str, *, version: int | str | None = None) -> int:
        """Name a version and pin the split's settings with it. Returns the version."""
        return operations.history.tag(self._caller, self._key, name, version).version

    def restore(self, version: int | str, *, note: str | None = None) -> Change:
        """Bring the cases back to what they were at a version, by making new versions."""
        return operations.cases.restore(self._caller, self._key, version, note)

    def export(
        self,
        path: str | Path,
        format: str,
        *,
        version: int | str | None = None,
        split: SplitName = "dev",
        slice: str | None = None,
        where: Where | None = None,
    ) -> list[Path]:
        """Write the ready cases to a file, with a runner and a manifest beside it. Returns all the files.

        Of a locked dataset, it takes the locked version unless `version` is given.
        """
        choice = operations.locks.choose(self._caller, self._key, version)
        for line in choice.report.notices:
            print(line, file=sys.stderr)
        query = Query(version=choice.version, split=split, slice=slice, where=as_texts(where))
        export, written, report = operations.exports.save(self._caller, self._key, format, query, path)
        counts = [] if export.is_whole else [export.summary]
        for line in [*choice.report.warnings, *counts, *export.warnings, *report.warnings]:
            warnings.warn(line, CaselineWarning, stacklevel=2)
        return written

    def coverage(self, traces: str | Path | None = None, *, since: str | None = None) -> "Coverage":
        """The share of recent traces, or of an OTLP file's, that has a similar dev case, and the largest gaps."""
        return operations.coverage.measure(
            self._caller, self._key, self._caller.attach(traces) if traces else None, since
        )

    def failures(self) -> "Failures":
        """The right and wrong outputs, each failure class over time, and the reviewers' comments in groups."""
        return operations.failures.summarize(self._caller, self._key)

    def assign_class(self, failure_class: str, ids: Sequence[str]) -> Change:
        """Give cases a failure class. A new one is added to `caseline.yaml`."""
        given = [ids] if isinstance(ids, str) else list(ids)
        return operations.failures.assign(self._caller.reopened(), self._key, failure_class, given)

    def check(self, *, version: int | str | None = None) -> "Checked":
        """Check for leaks, conflicts and skew, as `caseline check` does. The result is false if a check blocks."""
        return operations.checks.check(self._caller, self._key, version)

    def push(self) -> "list[Pushed]":
        """Make each destination equal to its set, as `caseline push` does."""
        pushes = operations.pushes.push(self._caller, self._key)
        for line in pushes.report.warnings:
            warnings.warn(line, CaselineWarning, stacklevel=2)
        if pushes.report.errors:
            raise CaselineError("\n".join(pushes.report.errors))
        return pushes.destinations

    def import_results(
        self, path: str | Path, *, version: int | str | None = None, name: str | None = None
    ) -> list[RunTotals]:
        """Make a run of each provider and prompt in an eval tool's results, as `caseline eval import` does."""
        if not isinstance(path, str | os.PathLike):
            raise SettingsError(f"A file is named by its path. This is of type `{type(path).__name__}`.")
        pinned = None if version is None else str(version)
        imported = operations.runs.import_file(self._caller, self._key, Path(path), pinned, name)
        for line in imported.report.warnings:
            warnings.warn(line, CaselineWarning, stacklevel=2)
        return imported.runs

    def runs(self) -> list[RunTotals]:
        """The dataset's runs with their totals, newest first."""
        return operations.runs.every(self._caller, self._key)

    def audit(self, run: str) -> "Audit":
        """The audit of the run with this id or name, whether or not one has begun."""
        from caseline.interfaces.api.audits import Audit

        return Audit(lambda: self._caller.reopened(), self._key, run)

    def case_records(
        self, *, version: int | str | None = None, slice: str | None = None, where: Where | None = None
    ) -> list[CaseRecord]:
        """Each case's results in the runs since it last changed, and its `state`. Those that fail most come first."""
        query = Query(version=version, slice=slice, where=as_texts(where))
        records, *_ = operations.case_records.every(self._caller, self._key, query)
        return [CaseRecord(**record) for record in records.to_dicts()]

    def mark_baseline(self, run: str | None) -> None:
        """Make the run with this id or name the one that `caseline.gate` compares with. None clears the mark."""
        if run is None:
            operations.runs.clear_baseline(self._caller, self._key)
        elif isinstance(run, str):
            operations.runs.mark_baseline(self._caller, self._key, run)
        else:
            raise SettingsError(f"A run is given by its id or name. This is of type `{type(run).__name__}`.")

    def check_contract(self, function: contract.Function, metric: contract.Metric | None = None) -> list[str]:
        """Call `function(case.input)` and `metric(case, answer)` on the contract samples. Returns what broke."""
        found = operations.runs.check_contract(self._caller, self._key, function, metric)
        return [f"{case_id}: {problem}" for case_id, problem in found.items() if problem]

    @property
    def _caller(self) -> Caller:
        return replace(self._opener, folder=UPath(Path.cwd()))
