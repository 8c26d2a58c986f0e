"""Builds the code location of a project."""

import dagster as dg

import assets
from assets import catalog
from caseline.context import ProjectContext, slug
from caseline.steps import planner
from pipelines import sensors, stages
from pipelines.jobs import JOBS, upkeep
from resources import catalog as catalog_resource
from resources.store import DeltaStore


def build(project: ProjectContext) -> dg.Definitions:
    """One asset group for each dataset file. A broken file shows as one asset that says what is wrong."""
    steps = [step for dataset in project.datasets.values() for step in planner.graph(dataset).values()]
    jobs = [stages.job(stage, steps) for stage in planner.STAGES if steps]
    broken = [
        dg.AssetSpec(
            ["broken_files", slug(key) + f"_{n}" * (slug(key) != key)],
            description=f"```\n{problem}\n```",
            group_name="broken_files",
        )
        for n, (key, problem) in enumerate(project.broken.items())
    ]
    return dg.Definitions(
        assets=[*map(assets.define, steps), *broken, catalog.define(list(project.datasets))],
        jobs=[*jobs, *JOBS, upkeep.refresh_catalog],
        schedules=upkeep.SCHEDULES,
        sensors=[sensors.define(jobs, {step.label for step in steps})] if jobs else [],
        resources={"store": DeltaStore(root=str(project.root)), "duckdb": catalog_resource.resource(project)},
        executor=dg.in_process_executor,
    )
