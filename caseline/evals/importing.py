"""Makes runs of an eval tool's results, pinned to the version that was exported."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple, TypeVar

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
from caseline.evals.results.base import Ungraded
from caseline.evals.runs import Plan
from caseline.evals.trial import Trial
from caseline.evals.trials import Trials
from caseline.model.scope import WHOLE_SPLIT, Scope
from caseline.settings.split import SETS
from caseline.splits.split import TooFewCasesError, check_limit, split
from caseline.store.ledger import Ledger, RunRecord

Result = TypeVar("Result", Trial, Ungraded)


class _Variant(NamedTuple):
    """One provider with one prompt. Each makes a run of its own."""

    provider: str | None
    prompt: str | None


def import_results(
    dataset: DatasetContext, path: Path, actor: Actor, *, version: str | None = None, name: str | None = None
) -> tuple[list[RunRecord], Report]:
    """The same results give the same runs, so a second import adds nothing and spends no look."""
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
        (len(results.ungraded), "the tool gave no verdict"),
    ):
        if number:
            report.warnings.append(f"{words.count(number, 'result is', 'results are')} left out: {problem}.")
    if not trials:
        raise NotFoundError(" ".join([f"{path.name} has no result for a case of `{dataset.key}`.", *report.warnings]))

    judged, errors = _by_variant(trials), _by_variant(result for result in results.ungraded if result.case_id in taken)
    names = _names(list(dict.fromkeys([*judged, *errors])), name or f"{results.tool}: {path.name}")
    origin = (dataset.key, snapshot.history.created_at, snapshot.version, hashing.of_bytes(path.read_bytes()))
    wanted: dict[_Variant, RunRecord] = {}
    for variant, run_name in names.items():
        run_id = "r" + hashing.of_values(*origin, *(variant if len(names) > 1 else ()))[:12]
        record = plan.record(actor, run_id, run_name, results.metrics)
        with_verdict = {trial.case_id for trial in judged[variant]}
        wanted[variant] = msgspec.structs.replace(
            record,
            closed=record.opened,
            provider=variant.provider,
            prompt=variant.prompt and words.shorten(variant.prompt),
            errors=len(errors[variant]),
            lost_repeats=sum(error.case_id in with_verdict for error in errors[variant]),
        )

    def store_content() -> None:
        for variant, record in wanted.items():
            Trials(dataset).add(record.id, judged[variant])
        plan.store()

    records = list(wanted.values())
    runs = Ledger(dataset.project.store).open(records, dataset.settings.looks, store_content)
    if runs[0].opened != records[0].opened:
        renamed = name and runs[0].name != records[0].name
        report.notices.append("These results were imported before" + (", and keep their name." if renamed else "."))
    elif plan.holdout and len(runs) > 1:
        report.notices.append(f"The results hold holdout cases, so each of the {len(runs)} runs counts as one look.")
    elif plan.holdout:
        report.notices.append("The results hold holdout cases, so this is a holdout run and counts as one look.")
    return runs, report


def _by_variant(results: Iterable[Result]) -> defaultdict[_Variant, list[Result]]:
    grouped: defaultdict[_Variant, list[Result]] = defaultdict(list)
    for result in results:
        grouped[_Variant(result.provider, result.prompt)].append(result)
    return grouped


def _names(variants: list[_Variant], name: str) -> dict[_Variant, str]:
    """`name`, and after it whatever tells the variants apart: `name/provider/prompt-2`."""
    providers = {variant.provider for variant in variants}
    prompts = list(dict.fromkeys(variant.prompt for variant in variants))
    names = {}
    for variant in variants:
        parts = [name]
        if len(providers) > 1:
            parts.append(variant.provider or "provider")
        if len(prompts) > 1:
            is_label = re.fullmatch(r"[\w.-]{1,40}", variant.prompt or "")
            parts.append(is_label[0] if is_label else f"prompt-{prompts.index(variant.prompt) + 1}")
        names[variant] = "/".join(parts)
    return names


def _origin(
    dataset: DatasetContext, named: str | None, began: float, ids: pl.Series, version: str | None, report: Report
) -> tuple[Snapshot, pl.DataFrame, dict[str, object] | None, Scope]:
    """The version that was run, the `part` of each case in its export, and that export's split and slice."""
    snapshot, exported = Snapshot(dataset, version), selections.Exported(dataset.folder)
    stamps = exported.saved()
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
            exported.load(stamp),
            exported.settings(stamp),
            exported.scope(stamp),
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
    exported = selections.Exported(snapshot.dataset.folder)
    sliced = {stamp: time for stamp, time in stamps.items() if not exported.scope(stamp).is_whole}
    others = {stamp: time for stamp, time in stamps.items() if stamp not in sliced}
    whole = next(_fitting(snapshot, others, began, ids), None)
    for stamp in _fitting(snapshot, sliced, began, ids):
        if whole is None:
            return stamp
        cases = exported.load(stamp)
        is_current = cases["version"].is_in(exported.load(whole)["version"].implode()).all()
        if 2 * len(ids) > cases.height and stamps[stamp] <= began and (is_current or stamps[stamp] > stamps[whole]):
            return stamp
    return whole


def _fitting(snapshot: Snapshot, stamps: dict[str, float], began: float, ids: pl.Series) -> Iterator[str]:
    """The exports that hold all of the cases. Those made before the eval began come first, newest first."""
    tried = snapshot.history.rows.filter(pl.col("id").is_in(ids.implode())).select("id", "version").collect()
    for stamp in sorted(stamps, key=lambda stamp: (stamps[stamp] > began, abs(began - stamps[stamp]))):
        held = tried.join(selections.Exported(snapshot.dataset.folder).load(stamp), on="version", how="semi")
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
