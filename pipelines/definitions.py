"""The code location that Dagster loads: `CASELINE_PROJECT`, else the current folder, else the example."""

import gc
from pathlib import Path

import dagster as dg

from caseline.datasets.context import ProjectContext
from pipelines import location


def _project() -> ProjectContext:
    project = ProjectContext()
    checkout = Path(__file__).parents[1].resolve()
    return ProjectContext(checkout / "examples") if project.root == checkout else project


gc.set_threshold(200_000)  # Definitions live to the end. Walking them again and again takes a sixth of the load.
defs = dg.Definitions.merge(location.build(_project()), dg.Definitions(executor=dg.in_process_executor))
