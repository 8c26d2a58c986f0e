"""Settings of the sources that bring tables of rows."""

from typing import Annotated, Literal, Self

from pydantic import BeforeValidator, Field, NonNegativeInt, model_validator

from caseline.base.words import without_credentials
from caseline.settings.base import Settings
from caseline.settings.reading import ReadOptions
from caseline.settings.split import SetName

Role = Literal["input", "output", "id", "metadata", "failure_class", "skip"]


class Column(Settings):
    role: Role = "metadata"
    """What the column becomes in a case."""
    kind: Literal["text", "image", "json"] = "text"
    """`image` for a path, data URI or URL of an image; `json` to parse each cell."""
    key: str | None = Field(None, alias="as")
    """The key in the case. Default: the column's name."""

    @model_validator(mode="after")
    def _check_kind(self) -> Self:
        if self.kind == "image" and self.role != "input":
            raise ValueError("Only an input column can hold images.")
        return self


_RoleOrColumn = BeforeValidator(
    lambda value: {"role": value} if isinstance(value, str) else value, json_schema_input_type=Role | Column
)


class TableSource(ReadOptions):
    name: str | None = None
    """A name that follows the source when its place in the list and its location both change."""
    columns: dict[str, Annotated[Column, _RoleOrColumn]] = Field(default_factory=dict)
    """Each column's role, or its role, kind and key. Other columns are kept as metadata."""
    id_prefix: str = ""
    """Put before each value of the id column, so that two sources cannot clash."""
    split: SetName | None = None
    """Pin all rows to this set, for data that arrives already split."""

    @property
    def location(self) -> str:
        """Where the rows come from, in words that are safe to log."""
        raise NotImplementedError

    @property
    def place(self) -> str:
        """The location with the sheet or list, which tells two sources in one file apart."""
        part = self.sheet or self.records
        return f"{self.location} ({part})" if part else self.location


class UploadSource(TableSource):
    upload: str
    """A file, a glob, or an `http(s)://`, `s3://` or `gs://` URL. Paths are relative to the project."""

    @property
    def location(self) -> str:
        return without_credentials(self.upload)


class GalileoSource(TableSource):
    galileo: str
    """The name of a dataset in Galileo."""
    url: str | None = None
    """The address of Galileo's API. Default: `GALILEO_API_URL`, else that of `GALILEO_CONSOLE_URL`, else the cloud."""

    @property
    def location(self) -> str:
        return f"galileo:{self.galileo}"


class LibrarySource(TableSource):
    dataset: str
    """The key of another dataset of the project. Its holdout is never passed on."""
    version: NonNegativeInt | str | None = Field(None, union_mode="left_to_right")
    """A version or tag of that dataset. Default: follow the newest."""

    @property
    def location(self) -> str:
        return f"dataset:{self.dataset}"
