"""The job that adds one trace."""

from dataclasses import replace

import dagster as dg
from pydantic import Field

from caseline import operations
from caseline.operations.caller import Caller
from pipelines.jobs.base import job
from pipelines.jobs.cases import ForChange
from resources import traces


class TraceConfig(ForChange):
    """The trace or span to add."""

    trace_id: str = Field(description="The trace's id, in quotes.")
    span_id: str | None = Field(None, description="Take only this span and those below it.")
    failure_class: str | None = Field(None, description="One of the project's failure classes.")
    source: str | None = Field(None, description="The trace source's name. Default: try each.")


@job(TraceConfig, traces.STORES)
def add_trace(context: dg.OpExecutionContext, caller: Caller, config: TraceConfig) -> str:
    """Adds one trace or span from the dataset's trace sources as a pending case."""
    choices = config.model_dump(include={"span_id", "failure_class", "source"})
    caller = replace(caller, environment=traces.environment(getattr(context.resources, key) for key in traces.STORES))
    return str(operations.cases.add_trace(caller, config.dataset, config.trace_id, config.note, **choices))
