"""An eval run's life, and the guard on the cases that it serves."""

import re
import secrets
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import cached_property
from typing import Any, Self

import msgspec
import polars as pl

from caseline.core.base import words
from caseline.core.base.access import ANY_PERSON, Actor
from caseline.core.base.errors import ConflictError, NotAllowedError, NotFoundError, SettingsError
from caseline.core.model.scope import WHOLE_SPLIT, Scope
from caseline.datasets import grading, listing, selections, slices
from caseline.datasets.context import ProjectContext
from caseline.datasets.query import Query
from caseline.datasets.snapshot import Snapshot
from caseline.datasets.splits import record
from caseline.datasets.splits.selection import select
from caseline.datasets.splits.split import Split, check_limit, split
from caseline.datasets.visibility import OPEN
from caseline.evals import naming
from caseline.evals.trial import Trial
from caseline.evals.trials import Trials
from caseline.store.ledger import Ledger, RunRecord

RUN_ID = r"[A-Za-z0-9][A-Za-z0-9_-]{7,63}"


@dataclass(frozen=True)
class RunCases:
    """The cases that a run would take. Making one spends no look."""

    snapshot: Snapshot
    split: str
    index: pl.DataFrame
    settings: dict[str, Any] | None = None
    made: Split | None = None
    """The split, if it was made for this plan."""
    scope: Scope = WHOLE_SPLIT

    @classmethod
    def of(cls, snapshot: Snapshot, query: Query, actor: Actor) -> Self:
        """Without a split, the set to report on, or a whole sample. A holdout run is how an API key gets its cases."""
        if query.split == "holdout" and query.has_filter and actor.is_key:
            # Even the count of a plan would tell what the holdout holds.
            raise NotAllowedError("A key runs the whole holdout or none of it. Leave out `slice` and `where`.")
        name = query.split or ("dev" if slices.is_sample(snapshot, query.slice) else split(snapshot).report_on)
        chosen = select(
            snapshot, msgspec.structs.replace(query, split=name), ANY_PERSON if name == "holdout" else actor
        )
        index = chosen.index.filter("ready")
        if index.is_empty() and query.has_filter:
            raise ConflictError(f"No ready case in `{name}` of `{snapshot.dataset.key}` matches. Try another split.")
        if index.is_empty():
            advice = f"Report on `{chosen.split.report_on}`." if chosen.split else str(chosen.tally)
            raise ConflictError(f"`{snapshot.dataset.key}` has no ready case in `{name}`. {advice}")
        check_limit(snapshot, index.height)
        grading.require_fit(snapshot, index)
        settings = chosen.split.describe() if chosen.split else None
        return cls(snapshot, name, index.sort("id"), settings, chosen.split, chosen.scope)

    @property
    def holdout(self) -> bool:
        return not self.index.select(OPEN.all()).item()

    def record(self, actor: Actor, run_id: str, name: str | None, metrics: Sequence[str]) -> RunRecord:
        """The record of a run that starts now, for the ledger."""
        dataset, now = self.snapshot.dataset, datetime.now(UTC)
        return RunRecord(
            id=run_id,
            dataset=dataset.key,
            version=self.snapshot.version,
            split=self.split,
            settings=self.settings,
            cases=self.index.height,
            holdout=self.holdout,
            name=name,
            metrics=tuple(metrics),
            author=actor.name,
            opened=now,
            expires=now + dataset.project.settings.run_expiry,
            selection=self._stamp,
            token=actor.token,
            scope=self.scope,
            policy=self.snapshot.policy,
            log_created_at=self.snapshot.history.created_at,
            hash=self.snapshot.history.hash_of(self.snapshot.version),
        )

    def store(self) -> None:
        """Store which cases the run takes."""
        record.hand_out(self.snapshot, self.made)
        selections.Selections(self.snapshot.dataset.folder).save(self._stamp, self._parts)

    @property
    def _parts(self) -> pl.DataFrame:
        return self.index.with_columns(part=pl.lit(self.split))

    @cached_property
    def _stamp(self) -> str:
        return selections.stamp(self.snapshot.version, self._parts)


def open_run(
    plan: RunCases,
    actor: Actor,
    *,
    run_id: str | None = None,
    name: str | None = None,
    metrics: Sequence[str] = (),
    judge: str | None = None,
) -> RunRecord:
    """Opening the same id again gives the same run, so a request that is repeated spends no second look."""
    if run_id is not None and not re.fullmatch(RUN_ID, run_id):
        raise SettingsError("A run's id has 8 to 64 letters, digits, - and _. Leave it out to get one.")
    dataset = plan.snapshot.dataset
    wanted = plan.record(actor, run_id or f"r{secrets.token_hex(6)}", name, metrics)
    wanted = msgspec.structs.replace(wanted, judges=(judge,) if judge else ())
    [run] = Ledger(dataset.project.store).open([wanted], dataset.settings.looks, plan.store)
    if (run.dataset, run.split, run.scope, run.token, run.log_created_at) != (
        wanted.dataset,
        wanted.split,
        wanted.scope,
        wanted.token,
        wanted.log_created_at,
    ):
        raise ConflictError(f"The run id `{run.id}` is taken. Choose another, or leave it out.")
    return run


class EvalRun:
    """A stored run, as one actor may use it."""

    def __init__(self, project: ProjectContext, run: str | RunRecord, actor: Actor) -> None:
        """A text is the run's id or name."""
        self._ledger = Ledger(project.store)
        self.record = naming.find(self._ledger.runs(), run) if isinstance(run, str) else run
        self.dataset = project.dataset(self.record.dataset)
        self.actor = actor

    @cached_property
    def snapshot(self) -> Snapshot:
        history = self.dataset.log.read()
        if not self.record.agrees_with(history):
            raise self.record.disagreement(self.dataset.folder)
        return Snapshot(self.dataset, self.record.version, history, self.record.policy)

    @cached_property
    def index(self) -> pl.DataFrame:
        """The run's cases, by id."""
        return self.snapshot.index.join(self._selection(), on="version", how="semi").sort("id")

    @property
    def may_see_results(self) -> bool:
        """Whether the actor gets more than the totals."""
        return not (self.record.holdout and self.actor.is_key)

    def results(self) -> pl.DataFrame:
        """The index of the run's cases with `passed`, `trials` and `passes`, which are null without a trial."""
        self.require_results()
        verdicts = (
            Trials(self.dataset)
            .verdicts()
            .filter(run=self.record.id)
            .select("passed", "trials", "passes", id="case_id")
        )
        return self.index.join(verdicts.collect(), on="id", how="left", maintain_order="left")

    def trials(self) -> pl.LazyFrame:
        self.require_results()
        return self.unguarded_trials()

    def unguarded_trials(self) -> pl.LazyFrame:
        """For working out totals, which anyone may see."""
        return Trials(self.dataset).of(self.record.id)

    def serve(self, offset: int = 0, limit: int | None = None) -> pl.DataFrame:
        """The cases to run, by id. They carry no evidence, and their images are data URIs."""
        if self.record.holdout:
            self._require_own("get its cases")
            self._require_open("serves no cases")
        return listing.self_contained(self.snapshot, self.index.slice(offset, limit))

    def add(self, trials: Sequence[Trial], errors: Mapping[str, str] | None = None) -> int:
        """Store trials, and count the new ones. `errors` maps each attempt without a verdict to its case."""
        self._require_own("record its trials")
        self._require_open("takes no trials")
        ids = {trial.case_id for trial in trials} | set((errors or {}).values())
        history = self.snapshot.history.without_erasures()  # A case that was served may have been erased since.
        cases = history.latest(["version"], version=self.record.version, ids=list(ids))
        if strays := ids - set(cases.join(self._selection(), on="version", how="semi")["id"]):
            stray = words.shorten(min(strays), 64)
            raise NotFoundError(f"Run `{self.record.id}` has no case `{stray}`, so none of these trials is recorded.")
        if errors:
            self._ledger.add_errors(self.record, errors, self.actor)
        return Trials(self.dataset).add(self.record.id, trials)

    def close(self) -> None:
        """Closing a run that has ended changes nothing."""
        self._require_own("close it")
        if self.record.state == "open":
            self._ledger.close(self.record, self.actor)
            self.record = naming.find(self._ledger.runs(), self.record.id)

    def _selection(self) -> pl.DataFrame:
        return selections.Selections(self.dataset.folder).load(self.record.selection)

    def require_results(self) -> None:
        if not self.may_see_results:
            raise NotAllowedError("A key gets only the totals of a holdout run. Ask a person for more.")

    def _require_own(self, action: str) -> None:
        if self.actor.is_key and self.actor.token != self.record.token:
            raise NotAllowedError(f"This key did not open run `{self.record.id}`, so it cannot {action}.")

    def _require_open(self, refusal: str) -> None:
        if (state := self.record.state) != "open":
            raise ConflictError(f"Run `{self.record.id}` is {state}, and {refusal}. Open a new run.")
