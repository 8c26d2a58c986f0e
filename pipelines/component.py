"""Adds a Caseline project to a user's own Dagster definitions: as a Component in `defs.yaml`, or from Python."""

from collections.abc import Mapping
from pathlib import Path

import dagster as dg
from pydantic import Field

from caseline.core.base.errors import SettingsError
from caseline.datasets.context import ProjectContext
from pipelines import location
from resources.traces import Langfuse, LangSmith, Mlflow, Phoenix

__all__ = ["CaselineProject", "LangSmith", "Langfuse", "Mlflow", "Phoenix", "definitions"]


def definitions(project: str | Path, resources: Mapping[str, object] | None = None) -> dg.Definitions:
    """The assets, checks, jobs, schedules and sensors of a project. `resources` replace those with the same keys."""
    opened = ProjectContext(project)
    opened.require()
    return location.build(opened, resources)


class CaselineProject(dg.Component, dg.Model, dg.Resolvable):
    """The datasets of a Caseline project, each as a group of assets from its sources to its exports."""

    project: str = Field(description="The folder with caseline.yaml, from the root of the dg project.")
    own_resources: list[str] = Field(
        default=[], description="The keys of the resources that your definitions provide, such as caseline_phoenix."
    )

    def build_defs(self, context: dg.ComponentLoadContext) -> dg.Definitions:
        if not self.project.strip():
            raise SettingsError("`project` is empty. Name the folder with caseline.yaml.")
        opened = ProjectContext(context.project_root / Path(self.project).expanduser())
        opened.require()
        return location.build(opened, dict.fromkeys(self.own_resources))
