"""The DuckDB file that holds a project's catalog."""

from dagster_duckdb import DuckDBResource

from caseline.catalog import database
from caseline.dataset.context import ProjectContext


def resource(project: ProjectContext) -> DuckDBResource:
    return DuckDBResource(database=str(database.path(project)))
