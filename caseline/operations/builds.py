"""Bringing datasets up to date, and telling what that would do."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any, Literal, NamedTuple

from caseline.core.base import words
from caseline.core.base.errors import NotAllowedError
from caseline.core.base.report import Report
from caseline.core.settings.options import Options, Pull
from caseline.datasets import sides
from caseline.datasets.context import DatasetContext
from caseline.datasets.grading import described
from caseline.ingest.traces import ingest
from caseline.operations import importing
from caseline.operations.caller import Caller, operation
from caseline.operations.saved_roles import Accepting, Person
from caseline.operations.steps import planner, runner
from caseline.operations.steps.exports import Exports
from caseline.operations.steps.runner import Executor, InProcess, StepStatus
from caseline.operations.steps.slices import SliceExport
from caseline.operations.steps.trace_cases import TraceCases
from caseline.operations.steps.typed_cases import TypedCases

__all__ = ["Accepting", "InProcess"]

Ask = Callable[[str, int, int], bool]
"""Asks a person to confirm a holdout share. It gets the dataset's key, the share, and how many cases stay in dev."""
Freshness = Literal["current", "behind", "held", "none"]
"""Exports are `held` while there are too few ready cases, or a check blocks them."""
plans = operation("owner", "run the pipeline")
builds = operation("owner", "run the pipeline", writes=True)


class Built(NamedTuple):
    """What a run did."""

    steps: list[StepStatus]
    materialized: list[str]
    report: Report


class TracePreview(NamedTuple):
    """What one trace source would add."""

    source: str
    rows: list[tuple[str, ...]]
    """The trace id, input and evidence of the first cases."""
    counts: str
    report: Report


@builds
def run(
    caller: Caller,
    keys: Sequence[str],
    options: Options,
    executor: Executor,
    ask: Ask | None = None,
    person: Person | None = None,
) -> Built:
    """Build the named datasets, or all. A `person` is asked what their sources leave open."""
    project, settled = caller.project, Report()
    if person:
        for dataset in runner.choose(project, keys):
            settled.include(importing.ask_about_sources(dataset, person))
        project = project.reopened()
    datasets = runner.choose(project, keys)
    options = _confirmed(datasets, options, ask)
    project.store.create()
    result = runner.run(datasets, options, executor)
    statuses, report = result.account()
    report.include(settled)
    if not keys:
        report.errors += project.broken.values()
        orphans = sorted(set(project.store.dataset_keys()) - set(project.files()))
        if result.ran and orphans:
            report.warnings.append(
                f"The store has data without a dataset file: {words.listing(orphans)}. "
                "A file that was renamed is a new dataset, without the old one's edits and history."
            )
    return Built(statuses, result.materialized, report)


@builds
def import_file(
    caller: Caller,
    key: str,
    entry: dict[str, Any],
    settings: Mapping[str, Any],
    options: Options,
    executor: Executor,
    ask: Ask | None = None,
    person: Person | None = None,
) -> Built:
    """Add a source to a dataset's file, and build the dataset. If the load would be refused, nothing changes."""
    options, report = importing.add_source(
        caller.project, key, entry, settings, lambda draft: _confirmed([draft], options, ask), person, options
    )
    caller = replace(caller, project=caller.project.reopened())
    built = run(caller, [key], options, executor)
    report.notices.append(described(caller.snapshot(key)))
    report.include(built.report)
    if report.errors:
        report.notices.append("The file itself is imported. Once the error is mended, a run does the rest.")
    return built._replace(report=report)


@plans
def plan(caller: Caller, keys: Sequence[str], options: Options) -> tuple[list[planner.Due], Report]:
    """The steps that are out of date, and the errors that would still stand."""
    datasets = runner.choose(caller.project, keys)
    due: list[planner.Due] = []
    report = Report([] if keys else list(caller.project.broken.values()))
    for dataset in datasets:
        own = planner.plan(dataset, options)
        due += own
        report.include(Report(planner.standing(dataset, own).errors), f"{dataset.key}: " if len(datasets) > 1 else "")
    if any(planner.remote_steps(dataset, options) for dataset in datasets):
        report.notices.append("Remote sources were not asked whether they changed. A run asks them.")
    return due, report


@plans
def bad_values(caller: Caller, keys: Sequence[str]) -> list[str]:
    """The values for which the last run refused some sources of these datasets. No report keeps them."""
    lines = []
    for dataset in runner.choose(caller.project, keys):
        refused = {typed.location for typed in TypedCases(dataset).sources if typed.report.errors}
        for source in dataset.settings.tables:
            lines += importing.bad_values(dataset, source) if source.place in refused else []
    return lines


@operation(people_only=True)
def standing(caller: Caller, key: str) -> Report:
    """The errors and warnings of each step's last run."""
    return planner.standing(caller.project.dataset(key))


@operation()
def freshness(caller: Caller, key: str) -> Freshness:
    """Whether the pipeline's exports have caught up with the cases and the settings."""
    dataset = caller.project.dataset(key)
    exports = [step for step in planner.graph(dataset).values() if isinstance(step, Exports | SliceExport)]
    due = {item.step.name for item in planner.plan(dataset, Options())}
    if not exports:
        return "none"
    if any(step.name in due for step in exports):
        return "behind"
    return (
        "current" if all(step.can_start and step.outcome and not step.outcome.waiting for step in exports) else "held"
    )


@operation("member", "build the exports", writes=True)
def catch_up(caller: Caller, key: str) -> Report:
    """Build one dataset as the daemon would, so with no permission and no reading of trace stores."""
    return runner.run([caller.project.dataset(key)], Options(), InProcess()).account()[1]


@builds
def pull_traces(caller: Caller, key: str, pull: Pull, executor: Executor, ask: Ask | None = None) -> Built:
    ingest.chosen(caller.project.dataset(key), pull.source)  # It refuses a source that the dataset lacks.
    return run(caller, [key], Options(pull=pull), executor, ask)


@plans
def preview_traces(caller: Caller, key: str, pull: Pull, most: int) -> list[TracePreview]:
    previews = []
    for name, ingestion in TraceCases(caller.project.dataset(key)).ingestions(pull).items():
        shown: list[tuple[str, ...]] = []
        for rows, _ in ingestion.batches():
            shown += rows.select("trace_id", "text", "evidence").head(most - len(shown)).rows()
        previews.append(TracePreview(name, shown, ingest.describe(ingestion.counts, dry_run=True), ingestion.report()))
    return previews


def _confirmed(datasets: Sequence[DatasetContext], options: Options, ask: Ask | None) -> Options:
    """The options, with a person's confirmation if a holdout share is about to be set."""
    if options.confirm_holdout or ask is None:
        return options
    for dataset in datasets:
        if dataset.settings.holdout and not (history := dataset.log.read()).state.share:
            if not ask(dataset.key, dataset.settings.holdout, sides.staying_in_dev(history)):
                raise NotAllowedError("Nothing was changed.")
            options = replace(options, confirm_holdout=True)
    return options
