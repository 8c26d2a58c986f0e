"""Makes a run of an eval tool's results, pinned to the version that was exported."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import msgspec
import polars as pl

from caseline.base import hashing, words
from caseline.base.access import Actor
from caseline.base.errors import ConflictError, NotFoundError
from caseline.base.report import Report
from caseline.dataset import selections
from caseline.dataset.context import DatasetContext
from caseline.dataset.snapshot import Snapshot
from caseline.dataset.visibility import OPEN
from caseline.evals import results as readers
from caseline.evals.runs import Plan
from caseline.evals.trials import Trials
from caseline.model.scope import WHOLE_SPLIT, Scope
from caseline.settings.split import SETS
from caseline.splits.split import TooFewCasesError, check_limit, split
from caseline.store.ledger import Ledger, RunRecord


def import_results(
    dataset: DatasetContext, path: Path, actor: Actor, *, version: str | None = None, name: str | None = None
) -> tuple[RunRecord, Report]:
    """The same results give the same run, so a second import adds nothing and spends no look."""
    results, report = readers.read(path, dataset.project.settings.limits), Report()
    began = results.time.timestamp() + 1 if results.time else path.stat().st_mtime  # Some tools round to seconds.
    ids = pl.Series([trial.case_id for trial in results.trials], dtype=pl.String).unique()
    snapshot, parts, settings, scope = _origin(dataset, results.stamp, began, ids, version, report)
    plan = _plan(snapshot, parts, ids, settings)
    if plan.index["part"].null_count() == 0:  # With results for other cases too, the run is not of the export's slice.
        plan = replace(plan, scope=scope)
    taken = set(plan.index["id"])
    trials = [replace(trial, id=str(n)) for n, trial in enumerate(results.trials) if trial.case_id in taken]
    for number, problem in (
        (len(results.trials) - len(trials), f"no case of version {snapshot.version} has the id"),
        (results.without_id, "there is no case id"),
        (results.ungraded, "the tool gave no verdict"),
    ):
        if number:
            report.warnings.append(f"{words.count(number, 'result is', 'results are')} left out: {problem}.")
    if not trials:
        raise NotFoundError(" ".join([f"{path.name} has no result for a case of `{dataset.key}`.", *report.warnings]))
    content = hashing.of_bytes(path.read_bytes())
    run_id = "r" + hashing.of_values(dataset.key, snapshot.history.created_at, snapshot.version, content)[:12]
    wanted = plan.record(actor, run_id, name or f"{results.tool}: {path.name}", results.metrics)

    def store_content() -> None:
        Trials(dataset).add(run_id, trials)
        plan.store()

    closed = msgspec.structs.replace(wanted, closed=wanted.opened)
    run = Ledger(dataset.project.store).open(closed, dataset.settings.looks, store_content)
    if run.opened != wanted.opened:
        report.notices.append("These results were imported before.")
    elif run.holdout:
        report.notices.append("The results hold holdout cases, so this is a holdout run and counts as one look.")
    return run, report


def _origin(
    dataset: DatasetContext, named: str | None, began: float, ids: pl.Series, version: str | None, report: Report
) -> tuple[Snapshot, pl.DataFrame, dict[str, object] | None, Scope]:
    """The version that was run, the `part` of each case in its export, and that export's split and slice."""
    snapshot, folder = Snapshot(dataset, version), dataset.folder.exported
    stamps = selections.saved(folder)
    if version is not None:
        stamps = {stamp: time for stamp, time in stamps.items() if selections.version_of(stamp) == snapshot.version}
    elif named and named not in stamps:
        raise ConflictError(
            f"These results are of an export that `{dataset.key}` never made. Check the dataset, or give the version."
        )
    stamp = named if named in stamps else _likeliest(snapshot, stamps, began, ids)
    if stamp:
        snapshot = snapshot if version else Snapshot(dataset, selections.version_of(stamp), snapshot.history)
    if version is None and not named:
        source = "of the last export with these cases" if stamp else "the newest"
        report.notices.append(
            f"The results name no export, so they are pinned to version {snapshot.version}, {source}."
        )
    if stamp:
        return (
            snapshot,
            selections.load(folder, stamp),
            selections.settings(folder, stamp),
            selections.scope(folder, stamp),
        )
    try:
        made = split(snapshot)
    except TooFewCasesError:
        return snapshot, snapshot.index.select("version", part=pl.lit("all")), None, WHOLE_SPLIT
    index = snapshot.index.join(made.sets, on="id", how="left")
    parts = index.select("version", part=pl.col("set").cast(pl.String).fill_null("holdout"))
    return snapshot, parts, made.describe(), WHOLE_SPLIT


def _likeliest(snapshot: Snapshot, stamps: dict[str, float], began: float, ids: pl.Series) -> str | None:
    """The export that unstamped results are of.

    Time cannot tell a slice's export from a whole one, as the pipeline writes both. So a slice's is chosen if the
    results cover most of it and its cases have not changed since, or if no other fits.
    """
    folder = snapshot.dataset.folder.exported
    sliced = {stamp: time for stamp, time in stamps.items() if not selections.scope(folder, stamp).is_whole}
    others = {stamp: time for stamp, time in stamps.items() if stamp not in sliced}
    whole = next(_fitting(snapshot, others, began, ids), None)
    for stamp in _fitting(snapshot, sliced, began, ids):
        if whole is None:
            return stamp
        cases = selections.load(folder, stamp)
        is_current = cases["version"].is_in(selections.load(folder, whole)["version"].implode()).all()
        if 2 * len(ids) > cases.height and stamps[stamp] <= began and (is_current or stamps[stamp] > stamps[whole]):
            return stamp
    return whole


def _fitting(snapshot: Snapshot, stamps: dict[str, float], began: float, ids: pl.Series) -> Iterator[str]:
    """The exports that hold all of the cases. Those made before the eval began come first, newest first."""
    tried = snapshot.history.rows.filter(pl.col("id").is_in(ids.implode())).select("id", "version").collect()
    for stamp in sorted(stamps, key=lambda stamp: (stamps[stamp] > began, abs(began - stamps[stamp]))):
        held = tried.join(selections.load(snapshot.dataset.folder.exported, stamp), on="version", how="semi")
        if held["id"].n_unique() == tried["id"].n_unique():
            yield stamp


def _plan(snapshot: Snapshot, parts: pl.DataFrame, ids: pl.Series, settings: dict[str, object] | None) -> Plan:
    """The run takes every part that has a result. Without one for a holdout case, it takes none of those."""
    tried, guarded = pl.col("id").is_in(ids.implode()), ~OPEN
    # Cases with no answer count where the user's own assertions or scorers have judged some of them.
    judges_all = (tried & ~pl.col("ready")).any()
    index = snapshot.index.filter(pl.col("ready") | judges_all).join(parts, on="version", how="left")
    beside = pl.col("part").is_in(pl.col("part").filter(tried).implode()).fill_null(False)
    index = index.filter(tried | beside).filter(~guarded | (guarded & tried).any())
    check_limit(snapshot, index.height)
    names = index["part"].unique().to_list()
    if index["holdout"].any():
        name = "holdout" if index["holdout"].all() else "all"
    else:
        name = names[0] if len(names) == 1 and names[0] in SETS else "dev"
    return Plan(snapshot, name, index.sort("id"), settings if name in SETS else None)
