"""Plans and runs until the chosen datasets are up to date. An executor decides where the steps run."""

import logging
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Sequence
from contextlib import AbstractContextManager, closing
from dataclasses import dataclass, field, replace
from typing import Literal, NamedTuple

from caseline.core.base.errors import CaselineError, SettingsError, StorageError
from caseline.core.base.failures import storage_errors
from caseline.core.base.report import Report
from caseline.core.settings.options import Options
from caseline.datasets.context import DatasetContext, ProjectContext
from caseline.operations.steps import dropped, planner
from caseline.operations.steps.base import Step
from caseline.store.memory import MEMORY

progress = logging.getLogger("caseline.progress")
"""Gets each step's label as it starts."""
_MEMORY = 50_000_000
"""The steps below `cases` all read its table, so a run keeps a small one. Of any other they read what they need."""

_MOST_TRIES = 3
"""How often one run tries a step whose input keeps changing."""


class StepStatus(NamedTuple):
    """What a run did with one step."""

    label: str
    status: Literal["ran", "up to date", "waiting", "failed"]
    summary: str = ""


class Account(NamedTuple):
    """The status of each step after a run, and what there is to tell."""

    steps: list[StepStatus]
    report: Report


@dataclass
class Build:
    """The steps that had work, and the error of each that failed, by label."""

    datasets: list[DatasetContext]
    ran: list[str] = field(default_factory=list)
    failed: dict[str, CaselineError] = field(default_factory=dict)
    changed: set[str] = field(default_factory=set)
    """The steps that found their remote source changed when the run began."""

    def plan(self, dataset: DatasetContext, options: Options, until: str | None = None) -> list[planner.Due]:
        """What is left to do."""
        return planner.plan(dataset, options, until, self.changed.difference(self.ran))

    @property
    def materialized(self) -> list[str]:
        assets = {step.label for dataset in self.datasets for step in planner.graph(dataset).values() if step.is_asset}
        return [label for label in self.ran if label in assets]

    def account(self) -> Account:
        """An error is repeated for as long as it stands. Warnings and notices are told once."""
        statuses, report = [], Report()
        for dataset in self.datasets:
            prefix = f"{dataset.key}: " if len(self.datasets) > 1 else ""
            stuck = {due.step.name for due in self.plan(dataset, Options())} if self.failed else set()
            for step in planner.graph(dataset).values():
                status, step_report = self._status(step, is_stuck=step.name in stuck)
                statuses.append(status)
                report.include(step_report, prefix)
        return Account(statuses, report)

    def _status(self, step: Step, *, is_stuck: bool) -> tuple[StepStatus, Report]:
        if step.label in self.failed:
            return StepStatus(step.label, "failed"), Report([str(self.failed[step.label])])
        if is_stuck or not step.outcome or not step.can_start:
            return StepStatus(step.label, "waiting"), Report()
        summary, report = step.outcome.summary, step.outcome.report
        if step.outcome.waiting:
            return StepStatus(step.label, "failed" if report.errors else "waiting", summary), report
        if step.label in self.ran:
            return StepStatus(step.label, "ran", summary), report
        return StepStatus(step.label, "up to date", summary), Report(report.errors)


class Executor(ABC):
    """Where steps run. Wherever that is, a step's result is its record in the store."""

    @abstractmethod
    def execute(self, steps: Sequence[Step], options: Options, result: Build) -> None:
        """Update steps of one stage, parents first, and note in `result` those that had work or failed."""

    def close(self) -> None:  # noqa: B027
        """Called when the run is over."""


class InProcess(Executor):
    """Calls the steps one after the other, without Dagster."""

    def execute(self, steps: Sequence[Step], options: Options, result: Build) -> None:
        held_up: set[Step] = set()
        for planned in steps:
            if not held_up.isdisjoint(planned.parents):
                held_up.add(planned)
                continue
            try:
                if update(planned.dataset, planned.name, options):
                    result.ran.append(planned.label)
            except CaselineError as error:
                result.failed[planned.label] = error
                held_up.add(planned)


def update(dataset: DatasetContext, name: str, options: Options) -> bool:
    """Bring one step up to date, with what its parents have just built. Returns whether it had work."""
    with storage_errors():
        step = planner.graph(dataset)[name]
        if step.can_start:
            progress.info(step.label)
        return step.update(options) is not None


def keeping_tables() -> AbstractContextManager[None]:
    return MEMORY.keeping(_MEMORY)


def choose(project: ProjectContext, keys: Sequence[str]) -> list[DatasetContext]:
    """The named datasets and those that feed them, or all that are sound."""
    project.require()
    chosen = list(dict.fromkeys(keys or project.datasets))
    for key in chosen:
        if key in project.broken:
            raise SettingsError(project.broken[key])
        chosen += [up for up in project.dataset(key).settings.upstream if up in project.datasets and up not in chosen]
    return [project.dataset(key) for key in chosen]


def run(datasets: list[DatasetContext], options: Options, executor: Executor, *, until: str | None = None) -> Build:
    """Bring the datasets up to date, or only as far as the step named `until`."""
    result, tries = Build(datasets), Counter[str]()
    for dataset in datasets:
        dataset.project.forget_fetches()
    for dataset in datasets:
        result.changed |= {step.label for step in planner.remote_steps(dataset, options) if _changed(step, options)}
    try:
        with closing(executor), storage_errors(), keeping_tables():
            while steps := _next_stage(result, options, tries, until):
                executor.execute(steps, options, result)
                tries.update(step.label for step in steps)
            for dataset in datasets:
                dropped.withdraw(dataset)
    except StorageError as error:  # The step that met the outage first can say what it left behind.
        raise next((failure for failure in result.failed.values() if type(failure) is StorageError), error) from None
    result.ran = list(dict.fromkeys(result.ran))
    return result


def _changed(step: Step, options: Options) -> bool:
    """Has a step ask its remote sources in this process, so that unchanged ones need no executor."""
    try:
        with storage_errors():
            return not step.reason(options) and bool(step.reason(replace(options, ask_remote=True)))
    except CaselineError:  # The step will meet the same error, and report it.
        return True


def _next_stage(result: Build, options: Options, tries: Counter[str], until: str | None) -> list[Step]:
    """The steps to execute next: those of the earliest stage that any dataset is at."""
    waiting: dict[str, list[Step]] = {}
    # A holdout is loaded first, so that the other datasets know it when their cases come.
    for dataset in sorted(result.datasets, key=lambda dataset: not dataset.settings.holdout):
        # Permissions and a request to pull are each used once, or their steps would be due for ever.
        lasting = Options(pull=options.pull, confirm_moves=options.confirm_moves)
        left = lasting if tries[f"{dataset.key}/cases"] else options
        if tries[f"{dataset.key}/trace_cases"]:
            left = replace(left, pull=None)
        plan = result.plan(dataset, left, until)
        stuck: set[Step] = set()
        for step in (due.step for due in plan):
            if step.label in result.failed or tries[step.label] >= _MOST_TRIES or not stuck.isdisjoint(step.parents):
                stuck.add(step)
        if steps := planner.next_run([due for due in plan if due.step not in stuck]):
            waiting[dataset.key] = steps
    free = [steps for steps in waiting.values() if not waiting.keys() & set(steps[0].dataset.settings.upstream)]
    stage = min((steps[0].stage for steps in free), key=planner.STAGES.index, default=None)
    return [step for steps in free for step in steps if step.stage == stage]
