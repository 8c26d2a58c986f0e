"""Settings of the datasets on other platforms, as sources and as destinations."""

import re
from typing import Literal, Self

from pydantic import Field, model_validator

from caseline.core.base import hashing
from caseline.core.settings.base import Settings
from caseline.core.settings.sources import Column, TableSource
from caseline.core.settings.split import SETS
from caseline.core.settings.traces import Cron

PlatformName = Literal["phoenix", "mlflow", "langfuse", "langsmith"]


class PlatformDataset(Settings):
    """A dataset on a platform."""

    store: PlatformName
    """The platform. Its keys are those of the trace store."""
    dataset: str = Field(min_length=1)
    """The dataset's name there."""
    url: str | None = None
    """The server. Default: the vendor's usual environment variable."""

    @property
    def location(self) -> str:
        return f"{self.store}:{self.dataset}"


class PlatformSource(TableSource):
    """A source that pulls a platform's dataset."""

    platform: PlatformDataset
    """The platform, and the dataset there."""
    schedule: Cron = "0 * * * *"
    """When the daemon pulls it, as a cron expression in UTC."""

    @property
    def location(self) -> str:
        return self.platform.location

    @model_validator(mode="after")
    def _with_usual_roles(self) -> Self:
        """Every item has an id and metadata, whatever roles the rest of it is given."""
        roles = {column.role for column in self.columns.values()}
        usual = {} if "id" in roles else {"id": Column(role="id")}
        usual |= {} if "metadata" in self.columns else {"metadata.*": Column()}
        layout = self.layout or (None if "input" in roles else self.platform.store)
        return self.model_copy(update={"columns": usual | self.columns, "layout": layout})


class Destination(PlatformDataset):
    """A platform's dataset that is kept equal to a set. It is made if it is not there."""

    split: Literal["train", "val", "test", "dev"] = "dev"
    """The set to send, or `dev` for all three. The holdout is never sent."""

    @property
    def sets(self) -> tuple[str, ...]:
        return SETS if self.split == "dev" else (self.split,)

    @property
    def name(self) -> str:
        """The last part of its asset's key."""
        plain = re.sub(r"[^\w-]+", "_", self.dataset, flags=re.ASCII)[:60]
        return f"{self.store}_{plain}" + ("" if plain == self.dataset else f"_{hashing.of_values(self.dataset)[:6]}")
