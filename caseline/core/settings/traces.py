"""Settings of the sources that bring traces."""

import re
from datetime import datetime, timedelta
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, PositiveInt, model_validator

from caseline.core.settings.base import Duration, Names, Settings

StoreName = Literal["otlp", "phoenix", "mlflow", "langfuse", "langsmith"]
Secret = Literal["email", "phone", "card", "api_key"]
Part = Literal["tools", "passages", "calls"]
PSEUDONYM_LENGTH = 16
PREVIEW_LENGTH = 1000
"""How many characters a case keeps of an input that is a structure with no user message."""


def _compiles(pattern: str) -> str:
    try:
        re.compile(pattern)
    except re.error as error:
        raise ValueError(f"This is no regular expression: {error}.") from None
    return pattern


def _is_cron(expression: str) -> str:
    if not re.fullmatch(r"@(hourly|daily|weekly|monthly)|[\d*][\d*/,-]*( +[\w*/,#?-]+){4}", expression):
        raise ValueError("This is no cron expression. Every hour is `0 * * * *`.")
    return expression


Cron = Annotated[str, AfterValidator(_is_cron)]


def _everything_if_true(value: Any) -> Any:
    switch = str(value).lower()
    return {} if switch == "true" else None if switch == "false" else value


class ScoreRule(Settings):
    """A condition on a score that a trace was given."""

    name: str
    """The name of the score, annotation or feedback."""
    below: float | None = None
    """Take traces with a score under this number."""
    above: float | None = None
    """Take traces with a score over this number."""
    label: str | None = None
    """Take traces with this label, such as `fail` or `false`, in any letter case."""

    @model_validator(mode="after")
    def _check_condition(self) -> Self:
        if (self.below, self.above, self.label) == (None, None, None):
            raise ValueError("Give `below`, `above` or `label`.")
        return self


class Where(Settings):
    """The conditions that pick traces."""

    errors: bool = False
    """Take traces in which a span failed. With `score`, a trace needs only one of the two."""
    score: ScoreRule | None = None
    """Take traces with this score or label."""
    name: Annotated[tuple[str, ...], Names] = ()
    """Only traces whose root span has one of these names."""
    tag: Annotated[tuple[str, ...], Names] = ()
    """Only traces with one of these tags."""
    environment: Annotated[tuple[str, ...], Names] = ()
    """Only traces from one of these environments."""
    sample: float = Field(1, gt=0, le=1)
    """The fraction to take, chosen by the hash of the trace id."""
    limit: PositiveInt | None = None
    """The most cases that one run adds. The next run goes on from there."""
    pick: PositiveInt | None = None
    """In each run, take only so many of the matching traces: those that add most. The others are passed over."""
    failure_class: str | None = None
    """The failure class to give the new cases."""


class Redaction(Settings):
    """The text that is replaced before anything of a trace is stored."""

    kinds: Annotated[tuple[Secret, ...], Names] = ("email", "phone", "card", "api_key")
    """The built-in kinds of text to replace."""
    patterns: Annotated[tuple[Annotated[str, AfterValidator(_compiles)], ...], Names] = ()
    """Your own regular expressions."""
    keep_images: bool = False
    """Keep the images of a chat, although nothing in them can be replaced."""


class Traces(Settings):
    """A trace store, and what to take from it."""

    store: StoreName
    """The kind of trace store."""
    path: str | None = None
    """For `otlp`: a file, a glob or a bucket URL."""
    url: str | None = None
    """The server. Default: the vendor's usual environment variable."""
    project: str | None = None
    """The project, or MLflow's experiment. A Langfuse key picks its own project."""
    where: Where = Field(default_factory=Where)
    """Which traces become cases. Default: all."""
    message: Literal["turn", "first", "last"] = "turn"
    """The input of a conversation: the chat up to the trace's `turn`, or only the `first` or `last` user message."""
    take: Annotated[tuple[Part, ...], Names] = ()
    """What to keep as evidence beside the answer: the `tools` on offer, the retrieved `passages`, the `calls` made."""
    redact: Annotated[
        Redaction | None, BeforeValidator(_everything_if_true, json_schema_input_type=bool | Redaction)
    ] = None
    """`true`, or the kinds and patterns to replace before anything is stored."""
    since: datetime | None = None
    """Where a server's first run starts. Default: seven days back. A file source reads all that is there."""
    settle: Duration | None = None
    """How old a trace must be before it is read. Default: `5m`, `15m` for Langfuse, and no delay for files."""
    lookback: Duration = timedelta(hours=1)
    """How far behind the watermark each run reads again, and how long a trace may lack its root span."""
    score_lookback: Duration = timedelta(days=7)
    """The lookback of a rule with a `score`, since feedback comes late."""

    @model_validator(mode="after")
    def _check_place(self) -> Self:
        if (self.store == "otlp") != (self.path is not None):
            raise ValueError("The store `otlp` needs a `path`, and the other stores take none.")
        return self


class TraceSource(Settings):
    """A source that reads traces."""

    traces: Traces
    """The trace store, and the rule that picks traces."""
    name: str | None = None
    """A name for the source's schedule and reports. Default: the store's."""
    schedule: Cron | None = None
    """When the daemon reads the store, as a cron expression in UTC."""


class CoverageSettings(Settings):
    """The comparison of recent traces with the dev cases."""

    window: Duration = timedelta(days=7)
    """How far back traces count as recent."""
    schedule: Cron | None = None
    """When the daemon runs the asset check `coverage`, as a cron expression in UTC. Default: there is no such check."""
    least: float = Field(0.8, ge=0, le=1)
    """The least share of traces with a similar case that passes the check."""
