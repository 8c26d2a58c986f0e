"""Bringing datasets up to date, and telling what that would do."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Literal, NamedTuple

from caseline.core.base import words
from caseline.core.base.errors import NotAllowedError, OpenQuestionError, UnreadableFileError
from caseline.core.base.questions import Question, Replies
from caseline.core.base.report import Report
from caseline.core.settings.options import Options, Pull
from caseline.core.settings.sources import TableSource, UploadSource
from caseline.datasets import sides
from caseline.datasets.context import DatasetContext
from caseline.datasets.editing import DatasetFile
from caseline.datasets.erased import Erased
from caseline.ingest.rows.reading import Reading
from caseline.ingest.sources.kinds import list_files
from caseline.ingest.traces import ingest
from caseline.operations.caller import Caller, operation
from caseline.operations.saved_roles import RoleSaver
from caseline.operations.steps import planner, runner
from caseline.operations.steps.exports import Exports
from caseline.operations.steps.runner import InProcess, StepStatus
from caseline.operations.steps.slices import SliceExport
from caseline.operations.steps.trace_cases import TraceCases
from caseline.operations.steps.typed_cases import TypedCases

Freshness = Literal["current", "behind", "held", "none"]
"""Exports are `held` while there are too few ready cases, or a check blocks them."""
plans = operation("member", "run the pipeline")
builds = operation("member", "run the pipeline", writes=True, sends_checkout=True)


class Built(NamedTuple):
    """What a run did."""

    steps: list[StepStatus]
    materialized: list[str]
    report: Report


class DueStep(NamedTuple):
    """A step that is out of date, and why."""

    label: str
    reason: str
    is_asset: bool


class TracePreview(NamedTuple):
    """What one trace source would add."""

    source: str
    rows: list[tuple[str, ...]]
    """The trace id, input and evidence of the first cases."""
    counts: str
    report: Report


@builds
def run(caller: Caller, keys: Sequence[str], options: Options, replies: Replies | None = None) -> Built:
    """Build the named datasets, or all. If `replies` can ask, what is open raises `OpenQuestionError` first."""
    replies = replies or Replies()
    datasets = _permitted(caller, keys)
    options = confirmed(datasets, options, replies)
    settled = _settle_sources(datasets, replies) if replies.can_ask or replies.accept else Report()
    built = build(replace(caller, project=caller.project.reopened()), keys, options)
    built.report.include(settled)
    return built


def build(caller: Caller, keys: Sequence[str], options: Options, until: str | None = None) -> Built:
    """Run what is out of date, as far as the step named `until`, for an operation that has checked its caller."""
    project = caller.project
    datasets = _permitted(caller, keys)
    options = replace(options, pull=options.pull and _own(caller, options.pull))
    project.store.create()
    result = runner.run(datasets, options, (caller.executor or InProcess)(), until=until)
    statuses, report = result.account()
    if not keys:
        report.errors += project.broken.values()
        orphans = sorted(set(project.store.dataset_keys()) - set(project.files()))
        if result.ran and orphans:
            report.warnings.append(
                f"The store has data without a dataset file: {words.listing(orphans)}. "
                "A file that was renamed is a new dataset, without the old one's edits and history."
            )
    return Built(statuses, result.materialized, report)


@plans
def plan(caller: Caller, keys: Sequence[str], options: Options) -> tuple[list[DueStep], Report]:
    """The steps that are out of date, and the errors that would still stand."""
    datasets = _permitted(caller, keys)
    due: list[DueStep] = []
    report = Report([] if keys else list(caller.project.broken.values()))
    for dataset in datasets:
        own = planner.plan(dataset, options)
        due += [DueStep(item.step.label, item.reason, item.step.is_asset) for item in own]
        report.include(Report(planner.standing(dataset, own).errors), f"{dataset.key}: " if len(datasets) > 1 else "")
    if any(planner.remote_steps(dataset, options) for dataset in datasets):
        report.notices.append("Remote sources were not asked whether they changed. A run asks them.")
    return due, report


@plans
def bad_values(caller: Caller, keys: Sequence[str]) -> list[str]:
    """The values for which the last run refused some sources of these datasets. No report keeps them."""
    lines = []
    for dataset in [] if caller.actor.is_key else runner.choose(caller.project, keys):
        refused = {typed.location for typed in TypedCases(dataset).sources if typed.report.errors}
        for source in dataset.settings.tables:
            lines += bad_values_in(dataset, source) if source.place in refused else []
    return lines


def bad_values_in(dataset: DatasetContext, source: TableSource) -> list[str]:
    """The values that put a source in error, read afresh. None are given if they might be held out or erased."""
    if dataset.settings.holdout or Erased(dataset.log.read()):
        return []
    reading = Reading(dataset, source, None, TypedCases(dataset).kept_choice(source))
    with suppress(UnreadableFileError):
        for source_file in list_files(dataset.project, source, into=dataset):
            reading.add(source_file.read(), source_file.name)
    return reading.bad_values


@operation()
def standing(caller: Caller, key: str) -> Report:
    """The errors and warnings of each step's last run. They may name holdout cases, so then an API key gets none."""
    dataset = caller.project.dataset(key)
    return Report() if _hides_holdout(caller, dataset) else planner.standing(dataset)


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
    require_person_for_holdout(caller, [key])
    return runner.run([caller.project.dataset(key)], Options(), InProcess()).account().report


@builds
def pull_traces(caller: Caller, key: str, pull: Pull, replies: Replies | None = None) -> Built:
    """Read the dataset's trace stores, and build it."""
    ingest.chosen(caller.project.dataset(key), pull.source)  # It refuses a source that the dataset lacks.
    options = confirmed(_permitted(caller, [key]), Options(pull=pull), replies or Replies())
    return build(caller, [key], options)


@operation("member", "read traces", people_only=True)
def preview_traces(caller: Caller, key: str, pull: Pull, most: int) -> list[TracePreview]:
    previews = []
    for name, ingestion in TraceCases(caller.project.dataset(key)).ingestions(_own(caller, pull)).items():
        shown: list[tuple[str, ...]] = []
        for rows, _ in ingestion.batches():
            shown += rows.select("trace_id", "text", "evidence").head(most - len(shown)).rows()
        previews.append(TracePreview(name, shown, ingest.describe(ingestion.counts, dry_run=True), ingestion.report()))
    return previews


def require_person_for_holdout(caller: Caller, keys: Sequence[str]) -> None:
    """A load reads the holdout's rows, and other settings or files could bring them to light."""
    for key in keys:
        if key in caller.project.files() and _hides_holdout(caller, caller.project.dataset(key)):
            raise NotAllowedError(f"`{key}` has a holdout, so an API key cannot load it. It takes a person's token.")


def _hides_holdout(caller: Caller, dataset: DatasetContext) -> bool:
    return caller.actor.is_key and bool(dataset.settings.holdout or dataset.log.read().state.share)


def _permitted(caller: Caller, keys: Sequence[str]) -> list[DatasetContext]:
    datasets = runner.choose(caller.project, keys)
    require_person_for_holdout(caller, [dataset.key for dataset in datasets])
    return datasets


def _own(caller: Caller, pull: Pull) -> Pull:
    """A request cannot say where a trace store is, or the server would take its keys there."""
    return replace(pull, environment=caller.environment) if caller.actor.token else pull


def confirmed(datasets: Sequence[DatasetContext], options: Options, replies: Replies) -> Options:
    """The options, with the confirmation of the person at hand if a holdout share is about to be set."""
    if options.confirm_holdout or not replies.can_ask:
        return options
    for dataset in datasets:
        if dataset.settings.holdout and not (history := dataset.log.read()).state.share:
            text = f"Hold out {dataset.settings.holdout}% of the new cases of `{dataset.key}`? This is final."
            if staying := sides.staying_in_dev(history):
                text += f" {words.count(staying, 'case stays', 'cases stay')} in dev."
            remedy = "Confirm it with --confirm-holdout."
            question = Question("holdout", text, {"yes": "Hold them out"}, None, remedy, subject=dataset.key)
            if not replies.to(question):
                raise OpenQuestionError("Nothing was changed.", question)
            options = replace(options, confirm_holdout=True)
    return options


def _settle_sources(datasets: Sequence[DatasetContext], replies: Replies) -> Report:
    """Write the replies about hand-written sources into their datasets' files, once all have been given."""
    answered = [
        (dataset, position)
        for dataset in datasets
        for position, source in enumerate(dataset.settings.sources)
        if isinstance(source, UploadSource)
        and not TypedCases(dataset).kept_choice(source)
        and _with_replies(dataset, position, replies, Report())
    ]
    report = Report()
    for dataset, position in answered:
        if file := _with_replies(dataset, position, replies, report):
            file.save(is_edit=False)
    return report


def _with_replies(dataset: DatasetContext, position: int, replies: Replies, report: Report) -> DatasetFile | None:
    """The dataset's file with one source completed, not yet saved. None if there is nothing to write."""
    file = DatasetFile(dataset.project.file(dataset.key))
    draft = dataset.project.draft(dataset.key, file.settings())
    saver = RoleSaver(draft, file, report, replies, subject=f"{dataset.key}/{position}")
    try:
        return file if saver.complete(file.data["sources"][position], is_new=False) else None
    except UnreadableFileError as error:
        if isinstance(error, OpenQuestionError) and error.question and replies.are_awaited(error.question):
            raise
        return None  # The load reports it.
