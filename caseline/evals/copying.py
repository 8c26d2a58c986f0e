"""Copies cases into another dataset: those of a run, or those that a person has picked."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal

import polars as pl

from caseline.core.base import cells, words
from caseline.core.base.access import Actor
from caseline.core.base.errors import ConflictError, NoSuchCaseError, NotAllowedError, SettingsError
from caseline.core.model import fingerprints
from caseline.core.model.grading import ALLOW_CODE, runs_code
from caseline.core.model.shape import Shape
from caseline.curation.editor import Editor, adding
from caseline.curation.values import Values
from caseline.datasets import listing, scaffold, sides
from caseline.datasets.context import DatasetContext
from caseline.datasets.erased import Erased
from caseline.datasets.fields import shape_of
from caseline.datasets.query import Query
from caseline.datasets.snapshot import Snapshot
from caseline.datasets.visibility import OPEN
from caseline.evals.runs import EvalRun
from caseline.evals.trials import TrialLog
from caseline.store import evidence
from caseline.store.history import CONTENT, Batch, History
from caseline.store.layout import StoreFolder

MOST_CASES = 1000
Which = Literal["failed", "passed", "all", "disagreements"]


@dataclass(frozen=True)
class Copied:
    """What a copy did to its target."""

    dataset: str
    before: int
    version: int
    copied: int
    already_there: int
    holdout: int
    warning: str | None = None

    def __str__(self) -> str:
        versions = f" (version {self.before} → {self.version})" if self.copied else ""
        rest = ((self.already_there, "already there"), (self.holdout, "went to the holdout"))
        first = f"{words.count(self.copied, 'case')} copied to {self.dataset}{versions}."
        return " ".join(
            [first, *(f"{number:,} {fate}." for number, fate in rest if number), *filter(None, [self.warning])]
        )


@dataclass(frozen=True)
class _Origin:
    snapshot: Snapshot
    actor: Actor
    run: EvalRun | None

    @property
    def name(self) -> str:
        return f"run {self.run.record.id}" if self.run else self.snapshot.dataset.key

    def link(self, case_id: str) -> dict[str, Any]:
        run = {"run": self.run.record.id} if self.run else {}
        return {"dataset": self.snapshot.dataset.key, "case_id": case_id, **run, "version": self.snapshot.version}


def copy(run: EvalRun, key: str, which: Which, query: Query, limit: int | None = None) -> Copied:
    """Copy into the dataset `key`, which is made if need be. `limit` counts only the cases that are not there yet."""
    require_no_holdout(run)
    results = run.results()
    results = results if which == "all" else results.filter(passed=which == "passed")
    index = listing.matching(run.snapshot, results, query, run.actor)
    return _copy(_Origin(run.snapshot, run.actor, run), index, key, limit)


def require_no_holdout(run: EvalRun) -> None:
    if run.record.holdout:
        raise NotAllowedError("A holdout run cannot be copied, since its cases would leave the holdout.")


def copy_chosen(snapshot: Snapshot, actor: Actor, case_ids: Sequence[str], key: str) -> Copied:
    index = snapshot.visible(actor).filter(pl.col("id").is_in(list(case_ids)))
    if absent := set(case_ids) - set(index["id"]):
        raise NoSuchCaseError(snapshot.dataset.key, min(absent))
    if guarded := index.filter(~OPEN).height:
        raise NotAllowedError(
            f"{words.count(guarded, 'of the cases is', 'of the cases are')} in the holdout, or the twin of one that "
            "is, and cannot be copied. Choose dev cases only."
        )
    return _copy(_Origin(snapshot, actor, None), index, key, None)


def _copy(origin: _Origin, index: pl.DataFrame, key: str, limit: int | None) -> Copied:
    snapshot, project = origin.snapshot, origin.snapshot.dataset.project
    if key == snapshot.dataset.key:
        raise ConflictError(f"The cases are in `{key}` already. Choose another dataset.")
    cases = snapshot.fetch(index.sort("id"), [*CONTENT, "release", "prompt"])
    settings = snapshot.policy.as_settings()
    assertions = (
        one for text in cells.member(cases["grading"], "assertions").drop_nulls() for one in cells.loads(text)
    )
    if any(map(runs_code, assertions)) and not (
        project.file(key).exists() and project.dataset(key).settings.allow_code
    ):
        raise SettingsError(f"An assertion of these cases {ALLOW_CODE}.")
    if not project.file(key).exists():
        if cases.is_empty():
            return Copied(key, 0, 0, 0, 0, 0)
        check_size(cases.head(limit or cases.height))
        scaffold.new_dataset(project, key, settings)
    target, there = project.dataset(key), 0
    kept: dict[tuple[str, ...], pl.DataFrame] = {}

    def decide(history: History) -> Batch:
        nonlocal there
        shape = _shape(snapshot.shape, target, history)
        fitted = _fitted(cases, snapshot.shape, Values(target, shape))
        new = _absent(unerased(fitted, shape, history), snapshot.dataset.key, history)
        there, new = fitted.height - new.height, new.head(limit or new.height)
        check_size(new)
        sides.settle_share(target.settings.holdout, history, confirmed=False)  # It refuses before evidence is stored.
        if (ids := tuple(new["id"])) not in kept:  # A lost race stores no second copy of the evidence.
            kept[ids] = _from_trials(origin.run, new) if origin.run else new.select("trace_id")
        links = [cells.join({name: cells.dumps(value) for name, value in origin.link(id_).items()}) for id_ in ids]
        rows = new.select(*CONTENT, "release", "prompt", source=pl.Series(links, dtype=pl.String))
        return adding(target, history, rows.with_columns(kept[ids]), shape)

    change = Editor(target, origin.actor, f"Copied from {origin.name}").commit(decide)
    warning = None
    if change.ids and target.settings.policy.as_settings() != settings:
        warning = (
            f"`{key}` grades otherwise than {origin.name} did, which had {words.setting(settings) or 'no `grade`'}."
        )
    return Copied(key, change.before, change.version, len(change.ids), there, change.holdout, warning)


def clear_answers(store: StoreFolder, sources: pl.Series) -> None:
    """Take out of their runs' trials the answers that gave some copies their evidence."""
    links = [link for link in map(cells.loads, sources.drop_nulls()) if "run" in link and "case_id" in link]
    wanted = pl.DataFrame(links, schema=dict.fromkeys(("dataset", "run", "case_id"), pl.String))
    for (key,), copied in wanted.group_by("dataset"):
        log = TrialLog(store.folder(key))
        trials = log.scan().join(copied.lazy(), on=["run", "case_id"], how="semi")
        taken = pl.col("answer").sort_by("passed", "seq").first().over("run", "case_id")
        seqs = trials.filter(pl.col("answer") == taken).collect()["seq"]
        log.rewrite(pl.col("seq").is_in(seqs.implode()), _without_answer)
        log.purge()


def _without_answer(trials: pl.DataFrame) -> pl.DataFrame:
    return trials.with_columns(pl.when(pl.col("predicted") != pl.col("answer")).then("predicted"), answer=None)


def check_size(cases: pl.DataFrame) -> None:
    if cases.height > MOST_CASES:
        raise SettingsError(
            f"{cases.height:,} cases match, and a copy takes at most {MOST_CASES:,}. Narrow the filter, or set a limit."
        )


def _shape(own: Shape, target: DatasetContext, history: History) -> Shape:
    """The target's keys, which a dataset with no cases and no sources takes from the copies."""
    shape = shape_of(target, history) if history.version or target.settings.tables else own
    same_keys = sorted(shape.inputs) == sorted(own.inputs) and sorted(shape.images) == sorted(own.images)
    one_key = len(shape.inputs) == len(own.inputs) == 1 and len(shape.images) == len(own.images)
    if not (same_keys or one_key) or (shape.choices, shape.tools) != (own.choices, own.tools):
        raise ConflictError(
            f"The inputs of `{target.key}` are {words.listing(shape.inputs)}, and those of the cases are "
            f"{words.listing(own.inputs)}. Choose a dataset with the same inputs, or a new one."
        )
    return shape


def _fitted(cases: pl.DataFrame, own: Shape, values: Values) -> pl.DataFrame:
    """The cases under the target's keys, with answers that its labels allow."""
    shape = values.shape
    if len(shape.inputs) == 1:
        only = cells.unpack(cases["input"], own.inputs)[own.inputs[0]]
        cases = cases.with_columns(input=cells.pack({shape.inputs[0]: pl.lit(only)}))
    answers = cells.unpack(cases["expected"], [own.output])[own.output]
    return cases.with_columns(
        expected=pl.Series([cell and values.expected_cell(cell) for cell in answers], dtype=pl.String)
    )


def unerased(cases: pl.DataFrame, shape: Shape, history: History) -> pl.DataFrame:
    """A copy that was erased from the target does not come back."""
    keyed = fingerprints.derive(cases, shape).select("twin", "digest", id=pl.lit(None, pl.String), origin="id")
    return cases.join(
        Erased(history).without(keyed), left_on="id", right_on="origin", how="semi", maintain_order="left"
    )


def _absent(cases: pl.DataFrame, source: str, history: History) -> pl.DataFrame:
    """The cases that were never copied, even if edited or removed since, and that no case equals."""
    present = history.latest(["source", "input", "expected", "grading", "removed"])
    links = present.filter(cells.member(present["source"], "dataset") == cells.dumps(source))["source"]
    copied = pl.select(id=cells.decode(pl.lit(cells.member(links, "case_id"))))
    equal = present.filter(~pl.col("removed"))
    cases = cases.join(copied, on="id", how="anti", maintain_order="left")
    return cases.join(equal, on=["input", "expected", "grading"], how="anti", nulls_equal=True, maintain_order="left")


def _from_trials(run: EvalRun, cases: pl.DataFrame) -> pl.DataFrame:
    """The `evidence` and `trace_id` of each copy, from its first failed trial, else its first."""
    trials = run.trials().filter(pl.col("case_id").is_in(cases["id"].implode())).sort("passed", "seq")
    firsts = trials.filter(pl.col("case_id").is_first_distinct()).select("answer", id="case_id", traced="trace_id")
    rows = cases.select("id", "trace_id").join(firsts.collect(), on="id", how="left", maintain_order="left")
    early = pl.int_range(pl.len()) < run.dataset.project.settings.copy_evidence
    texts = rows.select(pl.when(early).then(cells.decode(pl.col("answer")))).to_series()
    references = evidence.put(run.dataset.project.store, texts)
    return rows.select(evidence=references, trace_id=pl.coalesce("traced", "trace_id"))
