"""Decides which sources' loads may be applied, and makes one batch of them."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import msgspec
import polars as pl

from caseline.core.base import words
from caseline.core.base.errors import ConflictError
from caseline.core.base.report import Report
from caseline.core.model import readiness
from caseline.core.model.shape import Shape
from caseline.core.settings.options import Options
from caseline.core.settings.sources import TableSource, UploadSource
from caseline.datasets import holdouts, origins, sides
from caseline.datasets.context import DatasetContext
from caseline.datasets.erased_elsewhere import admitted
from caseline.datasets.side_groups import Groups
from caseline.datasets.source_names import stable_names
from caseline.ingest.merge import accidents, fields
from caseline.ingest.merge.branches import OtherBranches
from caseline.ingest.merge.changes import Reconciliation
from caseline.ingest.merge.loads import BlockedError, Load
from caseline.store.history import CASE, SHELVED, Batch, History, SourceState, as_changes, no_changes

_MOST_SUPERSEDED = 100


@dataclass
class Merge:
    """One attempt to apply the sources' loads to a history. A load that is refused holds up no other."""

    dataset: DatasetContext
    history: History
    offered: Sequence[Load | None]
    """For each table source of the settings, its last good load."""
    missing: Sequence[bool]
    """For each table source of the settings, whether its file is gone."""
    options: Options
    _accepted: list[str] = field(default_factory=list)

    def decide(self) -> tuple[Batch, Report]:
        try:
            share = self._share()
        except ConflictError as error:  # Any case added now might get a side that was not meant.
            return Batch(no_changes(), self.history.state), Report([str(error)])
        loads = zip(self._sources, self.offered, strict=True)
        accepted = {name: self._admitted(name, load) for name, load in loads if load and name not in self._vanished}
        refusals = [] if self.options.allow_removal else [self._gone(name) for name in self._vanished]
        while True:
            report = Report(list(refusals))
            if self.offered and not (accepted or self.history.version or self.dataset.settings.trace_sources):
                share = self.history.state.share  # A first upload that is refused must not make its share final.
            self._accepted = list(accepted)
            try:
                return self._batch(accepted, share, report), report
            except BlockedError as blocked:
                del accepted[blocked.name]
                refusals.append(f"{self._sources[blocked.name].place} was not loaded: {blocked}")

    def without_other_branches(self) -> pl.DataFrame:
        """The changes that would leave only what this checkout's sources give, once its loads have been applied."""
        if not (self._branches and self._branches.cases.height and self.history.state.shape):
            return no_changes()
        loads = {
            name: self._admitted(name, load) for name, load in zip(self._sources, self.offered, strict=True) if load
        }
        others = [name for name in self._known if name not in self._sources]
        work = Reconciliation(self.history, self.history.state.shape, loads, others, {}, Report())
        return work.fill(work.changes().filter(pl.col("id").is_in(self._branches.cases["id"].implode()))).drop(SHELVED)

    def has_refused(self, position: int) -> bool:
        """Whether the decision leaves out the source at this position of the settings."""
        return list(self._sources)[position] not in self._accepted

    def _admitted(self, name: str, load: Load) -> Load:
        """The typing leaves erased cases out too, but it may have run before an erasure."""
        return replace(load, rows=lambda: admitted(self.dataset, self.history, load.rows(), load.fill, name))

    @cached_property
    def _sources(self) -> dict[str, TableSource]:
        tables = self.dataset.settings.tables
        return dict(zip(stable_names(tables, self.history.state), tables, strict=True))

    @property
    def _known(self) -> dict[str, SourceState]:
        return self.history.state.sources

    @cached_property
    def _vanished(self) -> list[str]:
        there = [name for name, missing in zip(self._sources, self.missing, strict=True) if not missing]
        absent = [name for name in self._known if name not in there]
        theirs = self._branches.sources - self._sources.keys() if absent and self._branches else set()
        return [name for name in absent if name not in theirs]

    @cached_property
    def _branches(self) -> OtherBranches | None:
        if self.options.allow_revert:
            return None
        is_stale = any(self._is_replaced(name, load) for name, load in zip(self._sources, self.offered, strict=True))
        return OtherBranches.of(self.dataset, self.history, is_stale=is_stale)

    def _is_replaced(self, name: str, load: Load | None) -> bool:
        """Whether a file is an earlier one than the last that was loaded, in a store that several checkouts load."""
        project, known = self.dataset.project, self._known.get(name)
        if not (load and known and load.content != known.content and load.content in known.superseded):
            return False
        is_shared = project.store.shared or origins.read(project.root, self.dataset.key).is_sent
        return is_shared and isinstance(self._sources[name], UploadSource)

    def _gone(self, name: str) -> str:
        fate = "is missing" if name in self._sources else "is gone from the dataset's sources"
        project = self.dataset.project
        return (
            f"{self._known[name].location} {fate}, and its cases are kept. "
            "Put it back, or remove them with `caseline run --allow-removal`. "
            f"If it has a new name, change its path in {project.show(project.file(self.dataset.key))}."
        )

    def _share(self) -> int:
        settings = self.dataset.settings
        share = sides.settle_share(settings.holdout, self.history, confirmed=self.options.confirm_holdout)
        if share != self.history.state.share and self._is_single():
            raise ConflictError(
                "With no output column nothing can be held out. Name an output or a grader, or drop `holdout`."
            )
        return share

    def _is_single(self) -> bool:
        """Whether neither the loads nor the stored cases have anything to be graded by."""
        settings = self.dataset.settings
        loads = [load for load in self.offered if load and not load.has_output]
        if settings.grade or settings.trace_sources or not loads or len(loads) < len(self.offered):
            return False
        frames = [
            self.history.latest(["answered", "holds"]),
            *(load.rows() for load in loads),
        ]
        return not any(cases.select(readiness.lacks(settings.policy).is_null().any()).item() for cases in frames)

    @cached_property
    def _has_answers(self) -> bool:
        return bool(self.history.latest(["answered"])["answered"].any())

    def _batch(self, accepted: dict[str, Load], share: int, report: Report) -> Batch:
        shape = self._shape(accepted)
        changed = {name: load for name, load in accepted.items() if self._has_changed(name, load)}
        emptied = self._vanished if self.options.allow_removal else []
        moved = {n: self._known[n].identity for n, load in changed.items() if self._has_new_identity(n, load)}
        rekeyed = moved if self.options.rekey else {}
        correctable = [] if self._has_other_keys(shape) else [name for name in changed if name not in moved]
        branches = self._branches if changed else None
        work = Reconciliation(self.history, shape, changed, emptied, rekeyed, report, correctable, branches)
        changes = no_changes()
        if changed or emptied:
            for name, load in changed.items():
                self._guard(name, load, work)
            changes = work.changes()
            if number := len(work.kept):
                report.notices.append(
                    f"{words.count(number, 'case stays', 'cases stay')} as loaded since this checkout's lock, such as "
                    "by another branch. `caseline run --allow-revert` takes that back."
                )
        if self.history.version and self._has_other_keys(shape):
            changes = pl.concat([changes, self._reshaped(shape, changes["id"])], how="diagonal")
        changes = holdouts.marked(self.dataset, self.history, self._with_sides(changes, share, work), shape, work.fill)
        self._check_limit(changes, list(changed))

        sources = {name: state for name, state in self._known.items() if name not in emptied}
        sources |= {name: self._state(name, load, work) for name, load in accepted.items()}
        ordered = {name: sources[name] for name in (*self._sources, *sources) if name in sources}
        retired = self.history.state.retired | {name: self._known[name].pin or "" for name in emptied}
        state = msgspec.structs.replace(self.history.state, share=share, sources=ordered, retired=retired)
        batch = Batch(changes, state, work.fill)
        staying = sides.staying_in_dev(self.history) if share != self.history.state.share else 0
        if staying:
            report.notices.append(
                f"The holdout share is {share}. {words.count(staying, 'case stays', 'cases stay')} in dev."
            )
        version = self.history.version
        if not version and not batch.versions:
            return batch
        settled = version + batch.versions if self._has_other_keys(shape) else version
        return replace(batch, state=batch.state.with_shape(shape, version, settled))

    def _has_other_keys(self, shape: Shape) -> bool:
        return not _same_keys(shape, self.history.state.shape or shape)

    def _shape(self, accepted: dict[str, Load]) -> Shape:
        """The dataset's keys. They change only when all sources agree on new ones."""
        present = self.history.state.shape if self.history.version else None
        if not accepted:
            return present or Shape()
        name, first = next(iter(accepted.items()))
        outputs = [load.shape.output for load in accepted.values() if load.has_output]
        shape = replace(first.shape, output=outputs[0] if outputs else (present or first.shape).output)
        if present and not _same_keys(shape, present):
            agreed = len(accepted) == len(self._sources) and all(_fits(load, shape) for load in accepted.values())
            only_output = _same_keys(replace(shape, output=present.output), present)
            harmless = only_output and (name in self._known or not self._has_answers)
            if not agreed:
                shape = present
            elif not (harmless or self.options.rekey):
                raise BlockedError(
                    name, f"{_key_difference(first.shape, present)} Map them with `as:`, or run with --rekey."
                )
        for name, load in accepted.items():
            if not _fits(load, shape):
                raise BlockedError(name, f"{_key_difference(load.shape, shape)} Map each column with `as:`.")
        return shape

    def _has_changed(self, name: str, load: Load) -> bool:
        return name not in self._known or self._known[name].content != load.content or self.options.allow_revert

    def _has_new_identity(self, name: str, load: Load) -> bool:
        if name not in self._known:
            return False
        present = self.history.state.shape or load.shape
        return self._known[name].identity != load.identity or set(present.inputs) != set(load.shape.inputs)

    def _guard(self, name: str, load: Load, work: Reconciliation) -> None:
        if name not in self._known:
            return
        if self._is_replaced(name, load) and not (self.options.allow_revert or self._branches):
            raise BlockedError(name, "a newer file has replaced this one. Fetch that, or run with --allow-revert.")
        lost = work.dropped.filter(owner=name).height
        if lost and self._has_new_identity(name, load) and not self.options.rekey:
            raise BlockedError(name, "its input or id columns have changed. Run with --rekey to keep sides and edits.")
        present = work.present(name).height
        if lost * 2 > present and not self.options.allow_removal:
            raise BlockedError(
                name,
                f"it would remove {lost:,} of its {present:,} cases. If that is meant, run with --allow-removal.",
            )
        if not self.options.allow_removal and name not in work.rekeyed:
            accidents.check(name, load, work.unedited(name), work.rows.filter(owner=name))

    def _check_limit(self, changes: pl.DataFrame, changed: list[str]) -> None:
        """Refuse the load that takes the dataset past what can be split, the last one first."""
        most = self.dataset.project.settings.limits.run_cases
        if not changed or self.history.seq + changes.height <= most:
            return
        columns = ["id", "removed", "holdout", "answered", "holds", "twin"]
        before = self.history.latest(columns).select(columns)
        after = pl.concat([before, changes.select(columns)]).unique("id", keep="last")
        gradable = readiness.lacks(self.dataset.settings.policy).is_null()
        ready = ~pl.col("removed").fill_null(False) & ~pl.col("holdout") & gradable & pl.col("twin").is_not_null()
        number = after.filter(ready).height
        if number > max(most, before.filter(ready).height):
            raise BlockedError(
                changed[-1],
                f"the dataset would have {number:,} ready cases, and a split or run takes at most {most:,}. "
                "Raise `limits.run_cases` in caseline.yaml.",
            )

    def _reshaped(self, shape: Shape, done: pl.Series) -> pl.DataFrame:
        """The cases that no source rewrites, under the new keys."""
        rest = self.history.latest(tuple(CASE)).filter(~pl.col("removed"), ~pl.col("id").is_in(done.implode()))
        cases = fields.rewritten(rest, fields.reshaped(rest, shape), shape)
        return as_changes(cases.filter(pl.col("digest") != rest["digest"]), "edit")

    def _with_sides(self, changes: pl.DataFrame, share: int, work: Reconciliation) -> pl.DataFrame:
        new = (pl.col("change") == "add") & pl.col("version").is_null()
        if not changes.select(new.any()).item():
            return changes
        pinned = pl.col("owner").is_in([name for name, source in self._sources.items() if source.split])
        pinned |= pl.col("pin").is_not_null()
        added, others = changes.filter(new), changes.filter(~new)
        settings = self.dataset.settings
        groups = Groups(self.dataset, work.shape, needs_columns=not settings.trace_sources, fill=work.fill)
        try:
            added = added.with_columns(pinned=pinned)
            added = sides.assign(added, self.history, share, groups, others)
        except ConflictError as error:
            raise BlockedError(added["owner"][-1], str(error)) from None
        work.report.warnings += groups.warnings
        added = added.drop("pinned")
        return pl.concat([others, added]) if others.height else added

    def _state(self, name: str, load: Load, work: Reconciliation) -> SourceState:
        source, before = self._sources[name], self._known.get(name)
        superseded = before.superseded if before else ()
        first_id = before.first_id if before else None
        if name in work.loads:
            first_id = None if load.has_output else next(iter(work.rows.filter(owner=name)["id"]), None)
            superseded = (*superseded, before.content)[-_MOST_SUPERSEDED:] if before else ()
        return SourceState(
            source.name,
            source.place,
            load.identity,
            load.content,
            superseded,
            load.has_output,
            first_id,
            source.split or "",
        )


def _same_keys(one: Shape, other: Shape) -> bool:
    return set(one.inputs) == set(other.inputs) and replace(one, inputs=()) == replace(other, inputs=())


def _fits(load: Load, shape: Shape) -> bool:
    return _same_keys(load.shape if load.has_output else replace(load.shape, output=shape.output), shape)


def _key_difference(given: Shape, wanted: Shape) -> str:
    def describe(shape: Shape) -> str:
        kinds = {shape.choices: " (choices)", shape.tools: " (tools)"} | dict.fromkeys(shape.images, " (image)")
        inputs = (f"`{key}`{kinds.get(key, '')}" for key in shape.inputs)
        return f"{words.listing(inputs)} → `{shape.output}`"

    return f"its keys are {describe(given)}, and the dataset's are {describe(wanted)}."
