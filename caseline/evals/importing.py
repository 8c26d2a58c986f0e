"""Makes runs of an eval tool's results, pinned to the version that was exported."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import replace
from typing import NamedTuple, TypeVar

import msgspec
import polars as pl

from caseline.core.base import hashing, words
from caseline.core.base.access import Actor
from caseline.core.base.attachment import Attachment
from caseline.core.base.errors import NotFoundError
from caseline.core.base.report import Report
from caseline.core.settings.split import SETS
from caseline.datasets.context import DatasetContext
from caseline.datasets.snapshot import Snapshot
from caseline.datasets.splits.record import until_settled
from caseline.datasets.splits.split import TooFewCasesError, check_limit, split
from caseline.datasets.visibility import OPEN
from caseline.evals import origin, tables
from caseline.evals import results as readers
from caseline.evals.results import table
from caseline.evals.results.base import Ungraded
from caseline.evals.runs import RunCases
from caseline.evals.trial import Trial
from caseline.evals.trials import Trials
from caseline.store.ledger import Ledger, RunRecord

Result = TypeVar("Result", Trial, Ungraded)


class _Variant(NamedTuple):
    """One provider with one prompt. Each makes a run of its own."""

    provider: str | None
    prompt: str | None


def import_results(
    dataset: DatasetContext, file: Attachment, actor: Actor, *, version: str | None = None, name: str | None = None
) -> tuple[list[RunRecord], Report]:
    """The same results give the same runs, so a second import adds nothing and spends no look."""
    results, report = readers.read(file, dataset.project.settings.limits), Report()
    if results.tool == table.TOOL:
        return until_settled(lambda: _import_table(Snapshot(dataset, version), results, file, actor, name))
    began = results.time.timestamp() + 1 if results.time else file.modified  # Some tools round to seconds.
    export = origin.find(dataset, results, began, version, report)
    snapshot = export.snapshot
    plan = _plan(snapshot, export.parts, results, export.split)
    if plan.index["part"].null_count() == 0:  # With results for other cases too, the run is not of the export's slice.
        plan = replace(plan, scope=export.scope)
    return store_runs(plan, results, file, actor, name, report), report


def _import_table(
    snapshot: Snapshot, results: readers.Results, file: Attachment, actor: Actor, name: str | None
) -> tuple[list[RunRecord], Report]:
    """A table names no export, so its run takes the smallest split of the version that holds its cases."""
    report = Report()
    results = tables.graded(snapshot, results, report)
    try:
        made = split(snapshot)
    except TooFewCasesError:
        made = None
    plan = _plan(snapshot, tables.parts(snapshot, made, results), results, made.describe() if made else None)
    if plan.split in SETS:
        plan = replace(plan, made=made)
    return store_runs(plan, results, file, actor, name, report), report


def store_runs(
    plan: RunCases, results: readers.Results, file: Attachment, actor: Actor, name: str | None, report: Report
) -> list[RunRecord]:
    """Make a closed run of the plan's cases for each provider and prompt in the results."""
    snapshot, dataset, taken = plan.snapshot, plan.snapshot.dataset, set(plan.index["id"])
    trials = [replace(trial, id=str(n)) for n, trial in enumerate(results.trials) if trial.case_id in taken]
    with_output = pl.Series([one.case_id for one in results.ungraded if one.output is not None], dtype=pl.String)
    strays = int((~with_output.is_in(snapshot.index["id"].implode())).sum())
    no_verdict = "there is no verdict" if results.tool == table.TOOL else "the tool gave no verdict"
    for number, problem in (
        (len(results.trials) - len(trials) + strays, f"no case of version {snapshot.version} has the id"),
        (results.without_id, "there is no case id"),
        (len(results.ungraded) - strays, no_verdict),
    ):
        if number:
            report.warnings.append(f"{words.count(number, 'result is', 'results are')} left out: {problem}.")
    if not trials:
        raise NotFoundError(" ".join([f"{file.name} has no result for a case of `{dataset.key}`.", *report.warnings]))

    judged, errors = _by_variant(trials), _by_variant(result for result in results.ungraded if result.case_id in taken)
    names = _names(list(dict.fromkeys([*judged, *errors])), name or f"{results.tool}: {file.name}")
    pin, file_hash = (dataset.key, snapshot.history.created_at, snapshot.version), file.sha256
    if results.policy:  # The same outputs under other graders are other results.
        file_hash = hashing.of_values(file_hash, results.policy)
    wanted: dict[_Variant, RunRecord] = {}
    for variant, run_name in names.items():
        run_id = "r" + hashing.of_values(*pin, file_hash, *(variant if len(names) > 1 else ()))[:12]
        record = plan.record(actor, run_id, run_name, results.metrics)
        with_verdict = {trial.case_id for trial in judged[variant]}
        wanted[variant] = msgspec.structs.replace(
            record,
            closed=record.opened,
            provider=variant.provider,
            prompt=variant.prompt and words.shorten(variant.prompt),
            errors=len(errors[variant]),
            errors_by_case=Counter(error.case_id for error in errors[variant] if error.case_id in with_verdict),
            tool=results.tool,
            judges=tuple(words.without_credentials(judge) for judge in results.judges),
            grader_options=results.grader_options,
            eval_key=results.key and hashing.of_values(*pin, results.key, variant)[:32],
            eval_time=results.time,
        )

    def store_content() -> None:
        for variant, record in wanted.items():
            Trials(dataset).add(record.id, judged[variant])
        plan.store()

    records, ledger = list(wanted.values()), Ledger(dataset.project.store)
    runs = ledger.open(records, dataset.settings.looks, store_content)
    if runs[0].opened != records[0].opened:
        for run, record in zip(runs, records, strict=True):
            if name and run.id == record.id:  # Another id means the same eval in a second format.
                ledger.note_repeated_import(run, record.name or name, actor)
        renamed = name and runs[0].name != records[0].name
        report.notices.append("These results were imported before" + (", and keep their name." if renamed else "."))
    elif plan.holdout and len(runs) > 1:
        report.notices.append(f"The results hold holdout cases, so each of the {len(runs)} runs counts as one look.")
    elif plan.holdout:
        report.notices.append("The results hold holdout cases, so this is a holdout run and counts as one look.")
    return runs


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


def _plan(
    snapshot: Snapshot, parts: pl.DataFrame, results: readers.Results, settings: dict[str, object] | None
) -> RunCases:
    """The run takes every part that has a result or an error. It takes holdout cases only if one of them has."""
    has_error = pl.col("id").is_in([result.case_id for result in results.ungraded]) & pl.col("ready")
    tried, guarded = pl.col("id").is_in(results.case_ids.implode()) | has_error, ~OPEN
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
    return RunCases(snapshot, name, index.sort("id"), settings if name in SETS else None)
