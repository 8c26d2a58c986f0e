"""The IO manager that hands a dataset's sets to the assets below it."""

import dagster as dg
import polars as pl
from pydantic import Field

from caseline.core.base.errors import CaselineError
from caseline.core.base.failures import storage_errors
from caseline.core.base.quotes import without_quotes
from caseline.core.settings.split import SETS
from caseline.datasets.context import ProjectContext
from caseline.operations.steps import built_rows

KEY = "caseline_rows"


class SplitRows(dg.ConfigurableIOManager):
    """Loads partitions of `KEY/splits` as one polars DataFrame. It never gives a holdout case."""

    root: str = Field(description="The project's folder.")

    def handle_output(self, context: dg.OutputContext, obj: object) -> None:
        """The step has stored its sets itself."""

    def load_input(self, context: dg.InputContext) -> pl.DataFrame:
        names = list(context.asset_partition_keys) if context.has_asset_partitions else list(SETS)
        try:
            with storage_errors():
                return built_rows.as_frame(ProjectContext(self.root).dataset(context.asset_key.path[0]), names)
        except CaselineError as error:
            failure = dg.Failure(without_quotes(str(error)))
        raise failure  # Raised out here, so that no library's error is chained to it and logged.
