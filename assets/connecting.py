"""Lends a project what Dagster can reach: its resources, and the values of other assets."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import dagster as dg
from dagster_duckdb import DuckDBResource

from caseline.core.base.errors import UnreadableFileError
from caseline.core.settings.platforms import PlatformSource
from caseline.datasets.connections import Assets, Connections
from caseline.datasets.context import DatasetContext
from resources import traces, warehouse

_PAGE = 1000


@dataclass
class Upstream:
    """The assets of an instance. Their values can be loaded only inside a run."""

    instance: dg.DagsterInstance
    context: dg.AssetExecutionContext | None = None
    _marks: dict[tuple[str, ...], str] = field(default_factory=dict)

    def mark(self, key: tuple[str, ...]) -> str:
        """It is read once, before the value. So a materialization that comes in between is still news afterwards."""
        if key not in self._marks:
            latest = self.instance.fetch_materializations(dg.AssetKey(key), limit=1).records
            self._marks[key] = f"{latest[0].storage_id} {latest[0].timestamp}" if latest else ""
        return self._marks[key]

    def value(self, key: tuple[str, ...]) -> list[object] | None:
        if self.context is None or not self.mark(key):
            return None
        asset = dg.AssetKey(key)
        try:
            return [self.context.load_asset_value(asset, partition_key=name) for name in self._partitions(asset)]
        except Exception as error:  # noqa: BLE001  It runs the user's IO manager, whose message may quote a row.
            problem = type(error).__name__
        raise UnreadableFileError(
            f"asset:{'/'.join(key)} cannot be loaded ({problem}). It must be defined in the same code location as "
            "Caseline, and have an IO manager that can load it."
        )

    def _partitions(self, asset: dg.AssetKey) -> list[str | None]:
        """Those that have been materialized, or only None for an asset without partitions."""
        names: set[str] = set()
        cursor, has_more = None, True
        while has_more:
            records, cursor, has_more = self.instance.fetch_materializations(asset, _PAGE, cursor)
            if not names and records[0].partition_key is None:
                return [None]
            names.update(record.partition_key for record in records if record.partition_key)
        return [*sorted(names)]


def resource_keys(dataset: DatasetContext) -> set[str]:
    """The resources through which a dataset reaches its tables and platforms."""
    pulled = [source.platform for source in dataset.settings.tables if isinstance(source, PlatformSource)]
    stores = (platform.store for platform in (*pulled, *dataset.settings.destinations))
    return {*warehouse.of([dataset]), *traces.keys_of(stores)}


def connections(resources: Any, keys: Iterable[str], assets: Assets | None) -> Connections:
    """`resources` are those of a run or a sensor, which has asked for `keys`."""
    given = [getattr(resources, key) for key in sorted(keys)]
    databases = [resource for resource in given if isinstance(resource, DuckDBResource)]
    environment = traces.environment(resource for resource in given if isinstance(resource, traces.TraceStore))
    return Connections(environment, partial(warehouse.connect, databases), assets)
