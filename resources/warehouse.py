"""The DuckDB databases that `sql` sources read."""

from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager, closing, contextmanager
from pathlib import Path
from typing import Any

import duckdb
from dagster_duckdb import DuckDBResource

from caseline.core.settings.sources import SqlSource
from caseline.datasets.context import DatasetContext, slug
from caseline.ingest.sources import sql


class Warehouse(DuckDBResource):
    """A DuckDB file that is only read. While it is locked, the sensor goes on and asks again at its next tick."""

    @contextmanager
    def get_connection(self) -> Iterator[duckdb.DuckDBPyConnection]:
        with closing(duckdb.connect(self.database, config=self.connection_config | sql.READ_ONLY)) as connection:
            yield connection


def of(datasets: Iterable[DatasetContext]) -> dict[str, Warehouse]:
    """A resource for each file. That of `data/shop.duckdb` has the key `caseline_duckdb_data_shop`."""
    return {
        f"caseline_duckdb_{slug(source.database.removesuffix('.duckdb')).strip('_')}": Warehouse(
            database=str(sql.path_of(dataset.project, source))
        )
        for dataset in datasets
        for source in dataset.settings.tables
        if isinstance(source, SqlSource)
    }


def connect(resources: Iterable[DuckDBResource], path: Path) -> AbstractContextManager[Any]:
    """The settings name the file, so that a build reads the same one with and without Dagster."""
    configs = (one.connection_config for one in resources if Path(one.database).expanduser().resolve() == path)
    return Warehouse(database=str(path), connection_config=next(configs, {})).get_connection()
