"""Each case's record: its results in the runs since it last changed, and the state that they come to."""

from datetime import datetime
from typing import Literal, get_args

import polars as pl

from caseline.datasets.snapshot import Snapshot
from caseline.store.history import MAKES_VERSION
from caseline.store.ledger import Ledger, RunRecord
from caseline.store.log import Log, Schema

State = Literal["always_passes", "always_fails", "flaky", "mixed", "untried"]
STATES: tuple[State, ...] = get_args(State)
RECENT = 20
_DECIDE_THE_RESULT = ("input", "expected", "grading")
_OF_A_TRIAL: Schema = {"run": pl.String, "case_id": pl.String, "passed": pl.Boolean, "provider": pl.String}
_COUNTS = ("runs", "passed", "failed", "trials", "passes")


def of(snapshot: Snapshot) -> pl.DataFrame:
    """A row for each case of the version, in the order of its index.

    `since` is the version that last changed it. `passed` and `failed` count its `runs`, and `passes` its `trials`.
    `recent` says of its last runs, oldest first, whether it passed.
    """
    runs = counted_runs(snapshot)
    moment = (snapshot.history.seq, *(run.id for run in runs))
    kept: dict[object, pl.DataFrame] = snapshot.shared(("case records", snapshot.counts_holdout_runs), dict)
    records = kept.get(moment)
    if records is None:
        kept.clear()  # A server would otherwise keep the records as they were after each run.
        records = kept[moment] = _work_out(snapshot, runs)
    return records


def counted_runs(snapshot: Snapshot) -> list[RunRecord]:
    """The runs that have ended, oldest first. A tag counts none that ended after it was made."""
    runs = reversed(Ledger(snapshot.dataset.project.store).runs(snapshot.dataset.key))
    return [
        run
        for run in runs
        if run.log_created_at == snapshot.history.created_at
        and run.state != "open"
        and (snapshot.counts_holdout_runs or not run.holdout)
        and (snapshot.tag is None or _end_of(run) <= snapshot.tag.time)
    ]


def _end_of(run: RunRecord) -> datetime:
    return run.closed or run.expires


def _work_out(snapshot: Snapshot, runs: list[RunRecord]) -> pl.DataFrame:
    cases = _unchanged_spans(snapshot).with_row_index("case")
    results = _results(snapshot, cases, runs)
    passed = pl.col("passes") == pl.col("trials")
    by_run = _totals(results, "order").with_columns(passed=passed)
    counts = by_run.group_by("case").agg(
        pl.sum("trials", "passes"),
        runs=pl.len(),
        passed=pl.sum("passed"),
        recent=pl.col("passed").tail(RECENT),
    )
    counts = counts.with_columns(failed=pl.col("runs") - pl.col("passed"))
    flaky = _totals(results, "provider").filter(pl.col("passes") > 0, ~passed)["case"]
    state = (
        pl.when(pl.col("runs") == 0)
        .then(pl.lit("untried"))
        .when(passed)
        .then(pl.lit("always_passes"))
        .when(pl.col("passes") == 0)
        .then(pl.lit("always_fails"))
        .when(pl.col("case").is_in(flaky.implode()))
        .then(pl.lit("flaky"))
        .otherwise(pl.lit("mixed"))
    )
    records = cases.join(counts, on="case", how="left", maintain_order="left")
    records = records.with_columns(pl.col(_COUNTS).fill_null(0), pl.col("recent").fill_null([]))
    return records.select("id", state.alias("state"), "since", *_COUNTS, "recent")


def _totals(results: pl.DataFrame, within: str) -> pl.DataFrame:
    """Each case's `trials` and `passes` in each run or with each provider, in that order.

    Sorting one packed number is several times quicker than grouping millions of rows by two columns.
    """
    group = pl.col("case").cast(pl.Int64) * 2**32 + pl.col(within).to_physical()
    packed = results.select(packed=(group * 2 + pl.col("passed")).sort())
    running = packed.select(
        group=pl.col("packed") // 2,
        trials=pl.int_range(1, pl.len() + 1),
        passes=(pl.col("packed") % 2).cum_sum(),
    )
    ends = running.filter(pl.col("group").ne_missing(pl.col("group").shift(-1)))
    counts = pl.col("trials", "passes")
    return ends.select(counts - counts.shift(fill_value=0), case=(pl.col("group") // 2**32).cast(pl.UInt32))


def _results(snapshot: Snapshot, cases: pl.DataFrame, runs: list[RunRecord]) -> pl.DataFrame:
    """The trials that count, with numbers for their case, run and provider."""
    about = pl.DataFrame(
        [(run.id, run.version, run.provider or run.name or "") for run in runs],
        {"run": pl.String, "version": pl.Int64, "stand_in": pl.String},
        orient="row",
    ).with_row_index("order")
    folder = snapshot.dataset.folder
    trials = Log(folder.trials, _OF_A_TRIAL, folder).scan().join(about.lazy(), on="run")
    trials = trials.join(cases.lazy(), left_on="case_id", right_on="id")
    is_same_case = (pl.col("version") >= pl.col("since")) & (pl.col("version") < pl.col("until")).fill_null(True)
    return (
        trials.filter(is_same_case)
        .select(
            "case",
            "order",
            "passed",
            provider=pl.coalesce("provider", "stand_in").cast(pl.Categorical),
        )
        .collect()
    )


def _unchanged_spans(snapshot: Snapshot) -> pl.DataFrame:
    """The versions from `since` and before `until`, in which each case asked the same and was graded by the same."""
    rows = snapshot.history.rows.filter(MAKES_VERSION).select("seq", "id", "version").collect().sort("seq")
    is_repeated = pl.col("id").is_duplicated()
    edited = snapshot.fetch(rows.filter(is_repeated), _DECIDE_THE_RESULT)
    differs = (pl.col(name).ne_missing(pl.col(name).shift().over("id")) for name in _DECIDE_THE_RESULT)
    changes = pl.concat([rows.filter(~is_repeated), edited.filter(pl.any_horizontal(differs)).select(rows.columns)])
    is_past = pl.col("version") <= snapshot.version
    spans = changes.group_by("id").agg(
        since=pl.when(is_past).then("version").max(), until=pl.when(~is_past).then("version").min()
    )
    return snapshot.index.select("id").join(spans, on="id", how="left", maintain_order="left")
