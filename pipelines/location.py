"""Builds the code location of a project."""

import dagster as dg

import assets
from assets import catalog
from caseline.base.errors import SettingsError
from caseline.dataset.context import ProjectContext, slug
from caseline.steps import planner
from pipelines import schedules, sensors, stages
from pipelines.jobs import JOBS, upkeep
from resources import catalog as catalog_resource
from resources import traces
from resources.store import DeltaStore


def build(project: ProjectContext) -> dg.Definitions:
    """One asset group for each dataset file. A broken file shows as one asset that says what is wrong."""
    steps = [step for dataset in project.datasets.values() for step in planner.graph(dataset).values()]
    jobs = {stage: stages.job(stage, steps) for stage in planner.STAGES if any(s.stage == stage for s in steps)}
    problems, timed = dict(project.broken), list(upkeep.SCHEDULES)
    for key, dataset in project.datasets.items():
        try:
            timed += schedules.define(dataset, jobs.get("read_traces"))
        except SettingsError as error:
            problems[key] = str(error)
    broken = [_broken(key, problem, number) for number, (key, problem) in enumerate(problems.items())]
    return dg.Definitions(
        assets=[*map(assets.define, steps), *broken, catalog.define(list(project.datasets))],
        jobs=[*jobs.values(), *JOBS, upkeep.refresh_catalog],
        schedules=timed,
        sensors=[sensors.define(list(jobs.values()), {step.label for step in steps})] if jobs else [],
        resources={
            "store": DeltaStore(root=str(project.root)),
            "duckdb": catalog_resource.resource(project),
            **traces.resources(),
        },
        executor=dg.in_process_executor,
    )


def _broken(key: str, problem: str, number: int) -> dg.AssetSpec:
    name = key if slug(key) == key else f"{slug(key)}_{number}"  # Two keys may have one slug.
    return dg.AssetSpec(["broken_files", name], description=f"```\n{problem}\n```", group_name="broken_files")
