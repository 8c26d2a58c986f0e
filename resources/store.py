"""The Delta store of one project."""

import dagster as dg
from pydantic import Field

from caseline.datasets.connections import Connections
from caseline.datasets.context import DatasetContext, ProjectContext


class DeltaStore(dg.ConfigurableResource):  # type: ignore[type-arg]
    """A Caseline project's settings and store. Each call reads the settings as they are now."""

    root: str = Field(description="The project's folder.")

    def project(self, connections: Connections | None = None) -> ProjectContext:
        return ProjectContext(self.root, connections=connections)

    def dataset(self, key: str) -> DatasetContext:
        return self.project().dataset(key)
