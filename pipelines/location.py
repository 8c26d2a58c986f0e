"""Builds the code location of a project."""

from collections.abc import Mapping

import dagster as dg

from assets import catalog, coverage, datasets
from caseline.core.base import words
from caseline.core.base.errors import SettingsError
from caseline.datasets.context import ProjectContext, slug
from caseline.operations.steps import planner
from pipelines import schedules, sensors, stages
from pipelines.jobs import JOBS, upkeep
from resources import defaults


def build(project: ProjectContext, resources: Mapping[str, object] | None = None) -> dg.Definitions:
    """One asset group for each dataset file. A broken file shows as one asset that says what is wrong.

    `resources` replace the usual ones. One that is None is left for other definitions to provide.
    """
    graphs = {key: list(planner.graph(dataset).values()) for key, dataset in project.datasets.items()}
    steps = [step for graph in graphs.values() for step in graph]
    jobs = {stage: stages.job(stage, steps) for stage in planner.STAGES if any(s.stage == stage for s in steps)}
    checks = []
    problems, timed = dict(project.broken), list(upkeep.SCHEDULES)
    for key, dataset in project.datasets.items():
        try:
            timed += schedules.define(dataset, jobs)
            if dataset.settings.coverage.schedule:
                check = coverage.define(dataset)
                timed.append(schedules.of_coverage(dataset, check))
                checks.append(check)
        except SettingsError as error:
            problems[key] = str(error)
    built = [assets for key, graph in graphs.items() for assets in datasets.define(project.datasets[key], graph)]
    broken = [_broken(key, problem, number) for number, (key, problem) in enumerate(problems.items())]
    return dg.Definitions(
        assets=[*built, *broken, catalog.define(list(project.datasets))],
        jobs=[*jobs.values(), *JOBS, upkeep.refresh_catalog],
        asset_checks=checks,
        schedules=timed,
        sensors=[sensors.define(steps), upkeep.catalog_out_of_date] if steps else [],
        resources=_resources(project, resources or {}),
    )


def _resources(project: ProjectContext, given: Mapping[str, object]) -> dict[str, object]:
    usual = defaults.of(project)
    if unknown := given.keys() - usual.keys():
        raise SettingsError(f"Caseline has no resource `{min(unknown)}`. It has {words.listing(usual)}.")
    return {key: resource for key, resource in (usual | dict(given)).items() if resource is not None}


def _broken(key: str, problem: str, number: int) -> dg.AssetSpec:
    name = key if slug(key) == key else f"{slug(key)}_{number}"  # Two keys may have one slug.
    return dg.AssetSpec(["broken_files", name], description=f"```\n{problem}\n```", group_name="broken_files")
