"""Adds, edits and removes cases. Each call is one batch, which lands whole or not at all."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import msgspec
import polars as pl
from upath import UPath

from caseline.core.base import cells, words
from caseline.core.base.access import Actor
from caseline.core.base.errors import ConflictError, NoSuchCaseError, SettingsError, StaleEditError
from caseline.core.model import fingerprints, ids
from caseline.core.model.shape import Shape
from caseline.curation import confirming, knock_on
from caseline.curation.values import Values
from caseline.datasets import holdouts, sides, visibility
from caseline.datasets.context import DatasetContext
from caseline.datasets.fields import shape_of
from caseline.datasets.side_groups import Groups
from caseline.ingest.merge.fields import rewritten
from caseline.store import evidence
from caseline.store.history import CASE, Batch, History, as_changes
from caseline.store.log import conform

KEEP: Any = msgspec.UNSET
"""Leaves a field as it is."""


@dataclass(frozen=True)
class NewCase:
    """A case as a person gives it."""

    input: Mapping[str, Any] | str
    expected: Any = None
    metadata: Mapping[str, Any] = field(default_factory=dict)
    failure_class: str | None = None
    id: str | None = None
    grading: Mapping[str, Any] = field(default_factory=dict)


@dataclass(frozen=True)
class Edit:
    """The fields of one case that are to change."""

    id: str
    input: Mapping[str, Any] | str = KEEP
    expected: Any = KEEP
    metadata: Mapping[str, Any] = KEEP
    failure_class: str | None = KEEP
    grading: Mapping[str, Any] = KEEP
    use_evidence: bool | Sequence[str] = False
    """The parts of the evidence that a person confirms. True stands for the answer."""
    if_version: int | None = None
    """Apply the edit only if the case is still at this version."""
    is_required: bool = False
    """Refuse the batch if the case has moved on from `if_version`, instead of passing over this edit."""


@dataclass(frozen=True)
class Change:
    """What a batch did. Each changed case made one version."""

    before: int
    version: int
    ids: tuple[str, ...] = ()
    holdout: int = 0
    """How many of the changed cases are in the holdout."""

    def describe(self, verb: str = "Changed") -> str:
        """A sentence for people, such as `Added c1 as version 13.`"""
        if len(self.ids) == 1:
            sentence = f"{verb} {self.ids[0]} as version {self.version}."
            return f"{sentence} It is in the holdout." if self.holdout else sentence
        if not self.ids:
            return f"Nothing changed. The version is still {self.version}."
        return f"{verb} {len(self.ids):,} cases (version {self.before} → {self.version})."


@dataclass(frozen=True)
class Editor:
    """Changes one dataset in one actor's name."""

    dataset: DatasetContext
    actor: Actor
    note: str | None = None
    folder: UPath | None = None
    seen: int | None = None
    """The dataset's version that the actor looked at. A case that has changed since is then not touched."""

    def add(self, cases: Sequence[NewCase]) -> Change:
        def decide(history: History) -> Batch:
            first = cases[0].input if cases and isinstance(cases[0].input, Mapping) else None
            values = Values(self.dataset, shape_of(self.dataset, history, first), self.folder)
            source = cells.dumps({"author": self.actor.name})
            rows = [_new(case, values) | {"source": source} for case in cases]
            batch = adding(self.dataset, history, pl.DataFrame(rows, CASE), values.shape)
            if batch.changes["twin"].has_nulls():
                raise SettingsError("A new case needs an input that is not empty.")
            values.store_images()
            return batch

        return self.commit(decide)

    def edit(self, edits: Sequence[Edit]) -> Change:
        def decide(history: History) -> Batch:
            values = Values(self.dataset, shape_of(self.dataset, history), self.folder)
            present = self._cases(history, [edit.id for edit in edits])
            versions = dict(present.filter(~pl.col("removed")).select("id", "version").rows())
            wanted = {edit.id: edit for edit in edits if edit.if_version in (None, versions.get(edit.id))}
            for edit in edits:
                if edit.is_required and edit.id not in wanted:
                    self._require(present, [edit.id])
                    raise StaleEditError(
                        f"`{edit.id}` has changed since version {edit.if_version}, and is at {versions[edit.id]}. "
                        "Read it again, and then edit it."
                    )
            cases = self._require(present, list(wanted))
            after = edited(cases, wanted, values)
            values.store_images()
            return Batch(as_changes(after.filter(pl.col("digest") != cases["digest"]), "edit"), history.state)

        confirmed = dict.fromkeys(choice for edit in edits for choice in confirming.chosen(edit.use_evidence))
        if confirmed.keys() <= {"answer"}:
            return self.commit(decide)
        origin = f"From evidence: {', '.join(confirmed)}."
        return replace(self, note=f"{origin} {self.note}" if self.note else origin).commit(decide)

    def remove(self, case_ids: Sequence[str]) -> Change:
        def decide(history: History) -> Batch:
            cases = self.present(history, case_ids)
            return Batch(as_changes(cases.with_columns(removed=True), "remove"), history.state)

        return self.commit(decide)

    def clear_evidence(self, case_ids: Sequence[str], at_origin: Callable[[pl.Series], None]) -> Change:
        """Erase the evidence from every version, also of removed cases. `at_origin` gets those cases' `source`."""

        def decide(history: History) -> Batch:
            cases = self._cases(history, case_ids)
            self._require(cases.with_columns(removed=False), case_ids)
            cases = cases.filter(pl.col("evidence").is_not_null())
            at_origin(cases["source"])
            evidence.erase(self.dataset.project.store, cases["evidence"])  # First, so that a crash leaves none.
            change = pl.when("removed").then(pl.lit("base")).otherwise(pl.lit("edit"))
            return Batch(as_changes(cases.with_columns(evidence=None), change), history.state)

        return self.commit(decide)

    def commit(self, decide: Callable[[History], Batch]) -> Change:
        def describe(history: History) -> tuple[Batch, Change]:
            batch = decide(history)
            shape = batch.state.shape or Shape()
            batch = replace(batch, changes=holdouts.marked(self.dataset, history, batch.changes, shape))
            made = batch.changes.filter(pl.col("change") != "base")
            return batch, Change(
                history.version, history.version + made.height, tuple(made["id"]), int(made["holdout"].sum())
            )

        return self.dataset.log.commit(describe, self.actor.name, self.note)

    def present(self, history: History, case_ids: Sequence[str]) -> pl.DataFrame:
        """The cases as they are stored. Raises unless the actor sees each, and none is removed."""
        return self._require(self._cases(history, case_ids), case_ids)

    def _cases(self, history: History, case_ids: Sequence[str]) -> pl.DataFrame:
        """Those of the cases that the actor may know of."""
        return visibility.visible(history.latest(ids=case_ids).drop("seq"), self.actor, self.dataset, history)

    def _require(self, cases: pl.DataFrame, case_ids: Sequence[str]) -> pl.DataFrame:
        cases = cases.filter(~pl.col("removed"), pl.col("id").is_in(list(case_ids)))
        if absent := set(case_ids) - set(cases["id"]):
            raise NoSuchCaseError(self.dataset.key, min(absent))
        newer = [] if self.seen is None else cases.filter(pl.col("version") > self.seen)["id"].to_list()
        if newer:
            raise StaleEditError(
                f"Nothing was changed, as someone has changed {words.listing(newer)} since you looked. Look again."
            )
        return cases


def adding(dataset: DatasetContext, history: History, cases: pl.DataFrame, shape: Shape) -> Batch:
    """The batch that adds cases which no table source owns, with their ids and sides."""
    share = sides.settle_share(dataset.settings.holdout, history, confirmed=False)
    cases = fingerprints.derive(conform(cases, CASE), shape)
    known = history.latest([])["id"]
    clashes = cases.filter(pl.col("id").is_in(known.implode()) | pl.col("id").is_duplicated())["id"].drop_nulls()
    if len(clashes):
        raise ConflictError(f"The id `{clashes[0]}` is taken, now or in an earlier version. Choose another.")
    if cases["id"].has_nulls():
        inputs = {key: pl.lit(column) for key, column in cells.unpack(cases["input"], shape.inputs).items()}
        cases = ids.allot(
            cases.with_columns(stem=fingerprints.stem(fingerprints.sha256(fingerprints.as_text(inputs)))), known
        )
    state = msgspec.structs.replace(history.state, share=share).with_shape(shape, history.version, 0)
    cases = sides.assign(as_changes(cases, "add"), history, share, Groups(dataset, shape))
    return Batch(cases, state if cases.height else history.state)


def edited(cases: pl.DataFrame, edits: Mapping[str, Edit], values: Values) -> pl.DataFrame:
    """Stored cases as their edits, by id, would leave them. Nothing is stored."""
    stored = evidence.get(values.dataset.project.store, cases["evidence"])
    rows = [
        _edited(case, edits[case["id"]], values, held)
        for case, held in zip(cases.to_dicts(), stored.to_dicts(), strict=True)
    ]
    return rewritten(cases, pl.DataFrame(rows, cases.schema), values.shape)


def _new(case: NewCase, values: Values) -> dict[str, str | None]:
    case_input = values.input(case.input)
    return {
        "id": case.id or None,
        "input": case_input,
        "expected": values.as_letters(case_input, values.expected(case.expected)),
        "metadata": values.metadata(case.metadata),
        "failure_class": values.failure_class(case.failure_class),
        "grading": values.grading(case.grading),
    }


def _edited(case: dict[str, Any], edit: Edit, values: Values, held: dict[str, Any]) -> dict[str, Any]:
    choices = confirming.chosen(edit.use_evidence)
    confirmed = confirming.taken(edit.id, choices, held["evidence"], held["evidence_parts"])
    new = dict(case)
    if edit.input is not KEEP:
        new["input"] = values.input(edit.input, case["input"])
        if passages := knock_on.passages_after(case, new["input"]):
            new["grading"] = values.grading(passages, case["grading"])
        if edit.expected is KEEP and "answer" not in confirmed:
            new["expected"] = knock_on.answer_after(case, new["input"], values)
    if edit.metadata is not KEEP:
        new["metadata"] = values.metadata(edit.metadata, case["metadata"])
    if edit.failure_class is not KEEP:
        new["failure_class"] = values.failure_class(edit.failure_class)
    if edit.grading is not KEEP:
        new["grading"] = values.grading(edit.grading, new["grading"])
    if grading := {name: confirmed[choice] for choice, name in confirming.GRADING.items() if choice in confirmed}:
        new["grading"] = values.grading(grading, new["grading"])
    if "tools" in confirmed:
        new["input"] = confirming.with_tools(new, confirmed["tools"], values)
    if "answer" in confirmed or edit.expected is not KEEP:
        new["expected"] = values.expected(confirmed.get("answer", edit.expected))
    if (new["input"], new["expected"]) != (case["input"], case["expected"]):
        new["expected"] = values.as_letters(new["input"], new["expected"])
    if new["expected"] != case["expected"]:
        new["from_evidence"] = "answer" in confirmed
    if new["expected"] is None and _expected_calls(new) != _expected_calls(case):
        new["from_evidence"] = "calls" in confirmed
    return new


def _expected_calls(case: dict[str, Any]) -> str | None:
    return cells.split(case["grading"]).get("expected_tools")
