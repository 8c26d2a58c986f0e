"""Where one run's audit stands: its sample, and the verdicts that reviewers have come to."""

from collections import Counter
from collections.abc import Callable, Sequence
from functools import cached_property
from typing import TypeVar

import polars as pl

from caseline.core.base.errors import ConflictError
from caseline.curation.review.ballots import RIGHT, WRONG
from caseline.curation.review.rounds import COMPLETE, IS_DONE, Rounds
from caseline.evals.runs import EvalRun
from caseline.evals.trials import TrialLog
from caseline.store.audits import WITHDRAW, AuditLog
from caseline.store.votes import AGREED, DECIDED, QUEUE

Result = TypeVar("Result")
_GIVEN = {"id": pl.String, "evidence": pl.String}


class Audit:
    """A queue of its own, over the cases as the run had them. No verdict in it changes a case."""

    def __init__(self, run: EvalRun, table: pl.LazyFrame | None = None) -> None:
        self.run = run
        self._log = AuditLog(run.dataset.folder)
        own = (self._log.scan() if table is None else table).filter(run=run.record.id).drop("run")
        withdrawn_at = pl.when(event=WITHDRAW).then("seq").max().fill_null(0)
        self.events = own.filter(pl.col("seq") > withdrawn_at).sort("seq").collect()

    def change(self, decide: Callable[["Audit"], tuple[Sequence[pl.DataFrame], Result]]) -> Result:
        """Store the events that `decide` makes of the audit as it is then."""

        def with_run(table: pl.LazyFrame) -> tuple[pl.DataFrame | None, Result]:
            rows, result = decide(Audit(self.run, table))
            return pl.concat(rows).with_columns(run=pl.lit(self.run.record.id)) if rows else None, result

        return self._log.change(with_run)

    @cached_property
    def rounds(self) -> Rounds:
        return Rounds(self.run.snapshot, self.events.lazy())

    @cached_property
    def sample(self) -> pl.Series:
        """The ids that were drawn. One that is taken out of the queue stays, or the hard cases would go missing."""
        drawn = self.events.filter(event=QUEUE)["id"].unique(maintain_order=True)
        return drawn.filter(drawn.is_in(self.run.index["id"].implode()))

    @cached_property
    def judged(self) -> pl.DataFrame:
        """The `id` of each of the run's cases that has a result, and `judge_passed`."""
        verdicts = TrialLog(self.run.dataset.folder).verdicts().filter(run=self.run.record.id)
        return verdicts.select(id="case_id", judge_passed="passed").collect()

    @cached_property
    def verdicts(self) -> pl.DataFrame:
        """The `id` of each sampled case that has its verdict, whether it `passed`, and `judge_passed`."""
        cases, ends = self.rounds.cases, self.rounds.current.filter(pl.col("event").is_in([AGREED, DECIDED]))
        ended = ends.unique("id", keep="last").join(cases.filter(IS_DONE), on="id", how="semi").select(list(_GIVEN))
        # A round has enough votes without having ended if the number of reviewers was lowered.
        given = pl.concat([ended, agreements(self.rounds, cases.filter(state=COMPLETE))])
        return given.select("id", passed=pl.col("evidence") == RIGHT).join(self.judged, on="id").sort("id")

    @property
    def is_complete(self) -> bool:
        return self.verdicts.height == len(self.sample)

    def outputs(self, ids: Sequence[str]) -> dict[str, list[str]]:
        """The JSON cells of the different outputs of some cases. A case passes only if all of them do."""
        trials = self.run.unguarded_trials().filter(pl.col("case_id").is_in(ids))
        given = trials.select("case_id", output=pl.coalesce("answer", "predicted")).drop_nulls()
        return dict(given.group_by("case_id").agg(pl.col("output").unique(maintain_order=True)).collect().rows())

    def require_results(self) -> None:
        """Refuse a run that cannot be audited, or not by this actor."""
        self.run.require_results()
        if self.run.record.state == "open":
            raise ConflictError(f"Run `{self.run.record.id}` is open, so its results may still change. Close it first.")
        if self.judged.is_empty():
            raise ConflictError(f"Run `{self.run.record.id}` has no results to audit.")


def agreements(rounds: Rounds, cases: pl.DataFrame) -> pl.DataFrame:
    """The `id` and the verdict, as `evidence`, of those of the cases on which enough reviewers agree."""
    votes = rounds.votes.join(cases, on="id", how="semi").group_by("id").agg("evidence")
    agreed = []
    for case_id, given in votes.rows():
        [(verdict, number)] = Counter(given).most_common(1)
        if number >= max(rounds.settings.agree or len(given), len(given) // 2 + 1):
            agreed.append((case_id, verdict))
    return pl.DataFrame(agreed, _GIVEN, orient="row")


def as_evidence(passed: pl.Expr) -> pl.Expr:
    """A verdict as the table stores it."""
    return pl.when(passed).then(pl.lit(RIGHT)).otherwise(pl.lit(WRONG))
