"""The asset of the project's catalog."""

from contextlib import closing

import dagster as dg
from dagster_duckdb import DuckDBResource

from assets import reporting
from caseline.operations.catalog import database, library
from caseline.operations.catalog.entry import Entry
from caseline.store.records import Figures
from resources.store import DeltaStore


def define(keys: list[str]) -> dg.AssetsDefinition:
    @dg.asset(group_name="library", deps=[dg.AssetKey([key, "cases"]) for key in keys], kinds={"duckdb"})
    def catalog(
        context: dg.AssetExecutionContext, caseline: DeltaStore, caseline_catalog: DuckDBResource
    ) -> dg.MaterializeResult[None]:
        """One summary row for each dataset."""
        with reporting.plain_failures():
            project = caseline.project()
            entries = library.survey(project, database.load(project))
        # The resource would wait for a locked file for minutes, and hold up the runs behind this one.
        written = database.is_free(project)
        if written:
            with caseline_catalog.get_connection() as connection, closing(connection):
                database.write(connection, entries)
        else:
            context.log.warning("The catalog's file is locked or read-only. These figures come from Delta.")
        return dg.MaterializeResult(metadata=reporting.metadata(_figures(entries)) | {"written": written})

    return catalog


def _figures(entries: list[Entry]) -> Figures:
    return {
        "datasets": len(entries),
        "cases": sum(entry.cases or 0 for entry in entries),
        "problems": sum(entry.problem is not None for entry in entries),
        "library": [
            {
                "key": entry.key,
                "name": entry.name,
                "tags": ", ".join(entry.tags),
                "cases": entry.cases,
                "version": entry.version,
                "updated": f"{entry.updated:%Y-%m-%d %H:%M} UTC" if entry.updated else "",
                "used_in": ", ".join(entry.used_in),
            }
            for entry in entries[: library.PAGE]
        ],
    }
