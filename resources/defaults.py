"""The resources of a project, by key. The keys have a prefix, so that they can stand beside a user's own."""

from dagster_duckdb import DuckDBResource

from caseline.datasets.context import ProjectContext
from caseline.operations.catalog import database
from resources import rows, traces, warehouse
from resources.store import DeltaStore


def of(project: ProjectContext) -> dict[str, object]:
    return {
        "caseline": DeltaStore(root=str(project.root)),
        "caseline_catalog": DuckDBResource(database=str(database.path(project))),
        rows.KEY: rows.SplitRows(root=str(project.root)),
        **warehouse.of(project.datasets.values()),
        **{key: store.from_environment() for key, store in traces.STORES.items()},
    }
