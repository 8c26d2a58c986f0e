"""Settings of the sources that bring tables of rows."""

import re
from typing import Annotated, Any, Literal, Self

from pydantic import (
    AfterValidator,
    BeforeValidator,
    Field,
    NonNegativeInt,
    SerializerFunctionWrapHandler,
    model_serializer,
    model_validator,
)

from caseline.core.base import hashing
from caseline.core.base.words import without_credentials
from caseline.core.settings.base import Names, Settings
from caseline.core.settings.reading import ReadOptions
from caseline.core.settings.split import SetName

Role = Literal[
    "input",
    "output",
    "id",
    "metadata",
    "failure_class",
    "skip",
    "choices",
    "tools",
    "context",
    "retrieval_context",
    "expected_tools",
    "rubric",
    "assertions",
]
SecondRole = Literal["context", "retrieval_context", "output"]
Kind = Literal["text", "image", "json", "list", "chat", "system", "arguments", "argument"]
AnswerForm = Literal["letter", "text", "from-0", "from-1"]
LayoutName = Literal[
    "promptfoo",
    "deepeval",
    "ragas",
    "rag",
    "inspect",
    "openai-evals",
    "openai-chat",
    "sharegpt",
    "alpaca",
    "squad",
    "mmlu",
    "arc",
    "hellaswag",
    "winogrande",
    "piqa",
    "siqa",
    "copa",
    "mt-bench",
    "truthfulqa",
    "big-bench",
    "distractors",
    "medmcqa",
    "triviaqa",
    "hotpotqa",
    "bfcl",
    "healthbench",
    "gemini",
    "langfuse",
    "langsmith",
    "phoenix",
    "mlflow",
    "braintrust",
    "label-studio",
    "agent",
    "rubric",
    "qa",
    "caseline",
    "none",
]
_TWO_ROLES = "A column has one role, or `input` with one of `context`, `retrieval_context` and `output`."

_SENT = re.compile(r"uploads/[\w-]+/from-checkout/((?:_root/)?(?:_up/)*)")


def on_server(key: str, location: str) -> str:
    """Where a server keeps its copy of what a checkout has at a path or glob. It is never outside one folder."""
    parts = ["_up" if part == ".." else part for part in re.split(r"[/\\]", location)]
    return "/".join(["uploads", key, "from-checkout", parts[0] or "_root", *parts[1:]])


def as_in_checkout(text: str) -> str:
    """A text in which the paths of a server's copies are spelled as in the checkout that sent them."""
    return _SENT.sub(lambda sent: sent[1].replace("_root", "").replace("_up", ".."), text)


class Column(Settings):
    """What one column of a table holds."""

    role: Role = "metadata"
    """What the column becomes in a case."""
    also: SecondRole | None = None
    """A second role of an input: `context`, `retrieval_context`, or `output` for a chat that ends in its answer."""
    kind: Kind = "text"
    """`image` for a path, data URI or URL of an image; `json` to parse each cell; `list` for a JSON or Python list as
    text; `chat` for messages in any usual spelling; `system` for the system message of the chat beside it;
    `arguments` for those of the expected call beside it, or `argument` for one of them, named as the column is."""
    split_at: str | None = Field(None, min_length=1)
    """What parts the options, passages or answers in one cell, such as `|`."""
    key: str | None = Field(None, alias="as")
    """The key in the case. Default: the column's name, or the last part of a path."""

    @property
    def roles(self) -> tuple[Role, ...]:
        return (self.role, self.also) if self.also else (self.role,)

    @model_validator(mode="before")
    @classmethod
    def _take_two_roles(cls, data: Any) -> Any:
        roles = data.get("role") if isinstance(data, dict) else None
        if not isinstance(roles, list):
            return data
        if not 0 < len(roles) <= 2:
            raise ValueError(_TWO_ROLES)
        ordered = sorted(roles, key=lambda role: role != "input")
        return data | dict(zip(("role", "also"), ordered, strict=False))

    @model_serializer(mode="wrap")
    def _leave_out_unset(self, serialize: SerializerFunctionWrapHandler) -> dict[str, Any]:
        """Stores keep a hash of this form, so a setting that is newer than they are must not show until it is used."""
        return {name: value for name, value in serialize(self).items() if value or name not in ("also", "split_at")}

    @model_validator(mode="after")
    def _check_kind(self) -> Self:
        if self.kind == "image" and self.role != "input":
            raise ValueError("Only an input column can hold images.")
        if self.kind == "system" and self.roles != ("input",):
            raise ValueError("Only an input column can hold the system message.")
        if self.kind in ("arguments", "argument") and self.role != "expected_tools":
            raise ValueError("Only a column of expected calls can hold their arguments.")
        if self.also and (self.role != "input" or self.kind == "image"):
            raise ValueError(_TWO_ROLES)
        return self


_RoleOrColumn = BeforeValidator(
    lambda value: {"role": value} if isinstance(value, str | list) else value,
    json_schema_input_type=Role | list[Role] | Column,
)


class TableSource(ReadOptions):
    """What all sources of rows have in common."""

    name: str | None = None
    """A name that follows the source when its place in the list and its location both change."""
    columns: dict[str, Annotated[Column, _RoleOrColumn]] = Field(default_factory=dict)
    """Each column's role, or its role, kind and key. A name may be a dotted path. Other columns are metadata."""
    layout: LayoutName | None = None
    """The known layout that gives the roles which `columns` leaves open, or `none`. Default: the one that fits."""
    answer_form: AnswerForm | None = None
    """How the answer names one of the choices: by `letter`, by `text`, or by its number `from-0` or `from-1`."""
    leave_out: dict[str, Annotated[tuple[str, ...], Names]] = Field(default_factory=dict)
    """Rows to pass over, by a column's value, such as `{status: ARCHIVED}`."""
    guessed: bool = False
    """An earlier release wrote this beside roles that it guessed. Loads warn until you check them and remove it."""
    id_prefix: str = ""
    """Put before each value of the id column, so that two sources cannot clash."""
    split: SetName | None = None
    """Pin all rows to this set, for data that arrives already split."""
    split_column: str | Literal[False] | None = None
    """The column that pins each row to train, val or test, or `false`. Default: one like `split`, if it names sets."""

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
    """A source that reads files."""

    upload: str
    """A file, a glob, or an `http(s)://`, `s3://` or `gs://` URL. Paths are relative to the project."""

    @property
    def location(self) -> str:
        return as_in_checkout(without_credentials(self.upload))

    @property
    def is_sent(self) -> bool:
        """Whether it reads a server's copy of a checkout's files."""
        return bool(_SENT.match(self.upload))


class GalileoSource(TableSource):
    """A source that reads a dataset in Galileo."""

    galileo: str
    """The name of a dataset in Galileo."""
    url: str | None = None
    """The address of Galileo's API. Default: `GALILEO_API_URL`, else that of `GALILEO_CONSOLE_URL`, else the cloud."""

    @property
    def location(self) -> str:
        return f"galileo:{self.galileo}"


class LibrarySource(TableSource):
    """A source that reads another dataset of the project."""

    dataset: str
    """The key of another dataset of the project. Its holdout is never passed on."""
    version: NonNegativeInt | str | None = Field(None, union_mode="left_to_right")
    """A version or tag of that dataset. Default: follow the newest."""

    @property
    def location(self) -> str:
        return f"dataset:{self.dataset}"


def _as_asset_key(parts: tuple[str, ...]) -> tuple[str, ...]:
    if not parts or not all(re.fullmatch(r"[\w.-]+", part, re.ASCII) for part in parts):
        raise ValueError("Write an asset's key like [warehouse, tickets].")
    return parts


AssetKey = Annotated[
    tuple[str, ...],
    AfterValidator(_as_asset_key),
    BeforeValidator(
        lambda value: value.split("/") if isinstance(value, str) else value, json_schema_input_type=str | list[str]
    ),
]


class AssetSource(TableSource):
    """A source that takes the value of a Dagster asset."""

    asset: AssetKey
    """The key of an asset in the same code location, whose value is a table of polars, pandas or Arrow."""

    @property
    def location(self) -> str:
        return f"asset:{'/'.join(self.asset)}"


class SqlSource(TableSource):
    """A source that queries a DuckDB file."""

    sql: str
    """One SELECT statement."""
    database: str
    """The DuckDB file, relative to the project. It is opened read-only."""
    deps: tuple[AssetKey, ...] = ()
    """The Dagster assets that write its tables, such as `[warehouse/tickets]`, for the lineage."""

    @property
    def location(self) -> str:
        """A query may quote a case, so it is named by its hash."""
        return f"sql:{self.database}#{hashing.of_values(self.sql.split())[:6]}"


class DeltaSource(TableSource):
    """A source that reads a Delta table."""

    delta: str
    """The table's folder, relative to the project, or its `s3://` or `gs://` URL."""
    version: NonNegativeInt | None = None
    """A version of the table. Default: follow the newest."""
    deps: tuple[AssetKey, ...] = ()
    """The Dagster assets that write the table, for the lineage."""

    @property
    def location(self) -> str:
        return f"delta:{without_credentials(self.delta)}" + ("" if self.version is None else f"@{self.version}")
