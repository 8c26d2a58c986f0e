"""Plans and runs until the chosen datasets are up to date."""

from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING

from caseline.base.errors import SettingsError
from caseline.base.report import Report
from caseline.dataset.context import DatasetContext, ProjectContext
from caseline.settings.options import Options
from caseline.steps import planner
from caseline.steps.base import Step

if TYPE_CHECKING:
    from dagster import DagsterInstance

_MOST_TRIES = 3
"""How often one command runs a step whose input keeps changing."""


@dataclass
class Run:
    datasets: list[DatasetContext]
    ran: list[str] = field(default_factory=list)
    failed: dict[str, str] = field(default_factory=dict)

    @property
    def materialized(self) -> list[str]:
        assets = {step.label for dataset in self.datasets for step in planner.graph(dataset).values() if step.is_asset}
        return [label for label in self.ran if label in assets]

    def account(self) -> tuple[list[tuple[str, str, str]], Report]:
        """A row for each step, and what there is to tell. An error is repeated for as long as it stands."""
        rows, report = [], Report()
        for dataset in self.datasets:
            stuck = {item.step.name for item in planner.plan(dataset, Options())} if self.failed else set()
            for step in planner.graph(dataset).values():
                prefix = f"{dataset.key}: " if len(self.datasets) > 1 else ""
                if step.label in self.failed:
                    rows.append((step.label, "failed", ""))
                    report.errors.append(prefix + self.failed[step.label])
                elif step.outcome and step.can_start and step.name not in stuck:
                    ran, told = step.label in self.ran, step.outcome.report
                    if step.outcome.waiting:
                        status = "failed" if told.errors else "waiting"
                    else:
                        status = "ran" if ran else "up to date"
                    rows.append((step.label, status, step.outcome.summary))
                    report.include(told if ran or step.outcome.waiting else Report(told.errors), prefix)
                else:
                    rows.append((step.label, "waiting", ""))
        return rows, report


def choose(project: ProjectContext, keys: Sequence[str]) -> list[DatasetContext]:
    """The named datasets and those that feed them, or all that are sound."""
    project.require()
    chosen = list(dict.fromkeys(keys or project.datasets))
    for key in chosen:
        if key in project.broken:
            raise SettingsError(project.broken[key])
        chosen += [up for up in project.dataset(key).settings.upstream if up in project.datasets and up not in chosen]
    return [project.dataset(key) for key in chosen]


def run(datasets: list[DatasetContext], options: Options, instance: "DagsterInstance | None" = None) -> Run:
    result = Run(datasets)
    tried: list[str] = []
    with ExitStack() as stack:
        while steps := _next(result, options, tried):
            from pipelines import launch  # With nothing to do, Dagster is never imported.

            instance = instance or stack.enter_context(launch.open_instance(datasets[0].project))
            ran, failed = launch.launch(instance, steps, options)
            tried += [step.label for step in steps]
            result.ran += [label for label in ran if label not in result.ran]
            result.failed |= failed
    return result


def _next(result: Run, options: Options, tried: list[str]) -> list[Step]:
    """The steps of the next run: the earliest stage that any dataset is at."""
    waiting: dict[str, list[Step]] = {}
    for dataset in result.datasets:
        left = Options(pull=options.pull) if f"{dataset.key}/cases" in tried else options
        due = planner.plan(dataset, replace(left, pull=None) if f"{dataset.key}/trace_cases" in tried else left)
        stuck: set[Step] = set()
        for step in (item.step for item in due):
            if step.label in result.failed or tried.count(step.label) >= _MOST_TRIES or stuck & set(step.parents):
                stuck.add(step)
        if steps := planner.next_run([item for item in due if item.step not in stuck]):
            waiting[dataset.key] = steps
    free = [steps for steps in waiting.values() if not waiting.keys() & set(steps[0].dataset.settings.upstream)]
    stage = min((steps[0].stage for steps in free), key=planner.STAGES.index, default=None)
    return [step for steps in free for step in steps if step.stage == stage]
