"""The asset of the inbox."""

import dagster as dg
from pydantic import Field

from assets import results, specs
from caseline.settings.options import Options, Pull
from caseline.steps.base import Step
from resources import traces
from resources.store import DeltaStore


class PullConfig(dg.Config):
    """Which traces to read."""

    source: str | None = Field(None, description="The trace source's name. Default: all of them.")
    since: str | None = Field(None, description='Backfill from this time, in quotes: "2026-01-31". UTC by default.')
    until: str | None = Field(None, description="The end of the backfill, which is not included. Default: now.")


def define(step: Step) -> dg.AssetsDefinition:
    spec = specs.spec(step, "The inbox of cases from traces, with each source's watermark.", {"deltalake"})

    @results.asset(step, spec)
    def trace_cases(
        context: dg.AssetExecutionContext,
        config: PullConfig,
        store: DeltaStore,
        phoenix: traces.Phoenix,
        mlflow: traces.Mlflow,
        langfuse: traces.Langfuse,
        langsmith: traces.LangSmith,
        otlp: traces.OtlpFiles,
    ) -> results.Results:
        environment: dict[str, str] = {}
        for resource in (phoenix, mlflow, langfuse, langsmith, otlp):
            environment |= resource.environment()
        with results.plain_failures():
            pull = Pull.of(config.source, config.since, config.until, environment)
        yield from results.materialize(context, store, step.label, Options(pull=pull))

    return trace_cases
