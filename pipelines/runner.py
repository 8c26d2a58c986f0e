"""Plans and runs until the chosen datasets are up to date."""

from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field

from caseline.context import DatasetContext, ProjectContext
from caseline.errors import SettingsError
from caseline.steps import planner
from caseline.steps.base import Step
from caseline.steps.options import Options

_MOST_TRIES = 3
"""How often one command runs a step whose input keeps changing."""


@dataclass
class Run:
    datasets: list[DatasetContext]
    materialized: list[str] = field(default_factory=list)
    failed: dict[str, str] = field(default_factory=dict)


def choose(project: ProjectContext, keys: Sequence[str]) -> list[DatasetContext]:
    """The named datasets and those that feed them, or all that are sound."""
    project.require()
    chosen = list(dict.fromkeys(keys or project.datasets))
    for key in chosen:
        if key in project.broken:
            raise SettingsError(project.broken[key])
        chosen += [up for up in project.dataset(key).settings.upstream if up in project.datasets and up not in chosen]
    return [project.dataset(key) for key in chosen]


def run(datasets: list[DatasetContext], options: Options) -> Run:
    result = Run(datasets)
    tried: list[str] = []
    with ExitStack() as stack:
        instance = None
        while steps := _next(result, options, tried):
            from pipelines import launch  # With nothing to do, Dagster is never imported.

            instance = instance or stack.enter_context(launch.open_instance(datasets[0].project))
            materialized, failed = launch.launch(instance, steps, options)
            tried += [step.label for step in steps]
            result.materialized += [label for label in materialized if label not in result.materialized]
            result.failed |= failed
    return result


def _next(result: Run, options: Options, tried: list[str]) -> list[Step]:
    """The steps of the next run: the earliest stage that any dataset is at."""
    waiting: dict[str, list[Step]] = {}
    for dataset in result.datasets:
        due = planner.plan(dataset, Options() if f"{dataset.key}/cases" in tried else options)
        stuck: set[Step] = set()
        for step in (item.step for item in due):
            if step.label in result.failed or tried.count(step.label) >= _MOST_TRIES or stuck & set(step.parents):
                stuck.add(step)
        if steps := planner.next_run([item for item in due if item.step not in stuck]):
            waiting[dataset.key] = steps
    free = [steps for steps in waiting.values() if not waiting.keys() & set(steps[0].dataset.settings.upstream)]
    stage = min((steps[0].stage for steps in free), key=planner.STAGES.index, default=None)
    return [step for steps in free for step in steps if step.stage == stage]
