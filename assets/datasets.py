"""The assets of one dataset, in the order in which data flows through them."""

import dagster as dg
from pydantic import Field

from assets import results, specs
from caseline.settings.options import Options, Pull
from caseline.steps.base import Step
from caseline.steps.checks import card_path
from caseline.steps.slices import SliceExport
from resources import traces
from resources.store import DeltaStore

_DEV_ONLY = dg.SpecificPartitionsPartitionMapping(["dev"])


class PullConfig(dg.Config):
    """Which traces to read."""

    source: str | None = Field(None, description="The trace source's name. Default: all of them.")
    since: str | None = Field(None, description='Backfill from this time, in quotes: "2026-01-31". UTC by default.')
    until: str | None = Field(None, description="The end of the backfill, which is not included. Default: now.")


class LoadConfig(dg.Config):
    """What a person allows one load to do."""

    allow_removal: bool = Field(False, description="Remove a missing source's cases, or over half of a source's.")
    allow_revert: bool = Field(False, description="Load a file that a newer one has replaced in a shared store.")
    rekey: bool = Field(False, description="Accept new input or id columns, and carry sides and edits over.")
    confirm_holdout: bool = Field(False, description="Set a holdout share, for good, on a dataset that has cases.")


def trace_cases(step: Step) -> dg.AssetsDefinition:
    spec = specs.spec(step, "The inbox of cases from traces, with each source's watermark.", {"deltalake"})

    @results.asset(step, spec)
    def compute(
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

    return compute


def raw_upload(step: Step) -> dg.AssetsDefinition:
    upstream = dict.fromkeys(step.dataset.settings.upstream)
    deps = [dg.AssetDep([key, "holdout"], partition_mapping=_DEV_ONLY) for key in upstream]
    return _plain(step, specs.spec(step, "The uploaded bytes, stored under their SHA-256.", {"file"}, deps))


def typed_cases(step: Step) -> dg.AssetsDefinition:
    return _plain(step, specs.spec(step, "Validated cases, with roles and kinds applied.", {"polars"}))


def cases(step: Step) -> dg.AssetsDefinition:
    spec = specs.spec(step, "Every change to every case: one row for each version.", {"deltalake"})
    if step.dataset.settings.trace_sources:
        spec = spec.merge_attributes(deps=[dg.AssetKey([step.dataset.key, "trace_cases"])])

    @results.asset(step, spec)
    def compute(context: dg.AssetExecutionContext, config: LoadConfig, store: DeltaStore) -> results.Results:
        yield from results.materialize(context, store, step.label, Options(**config.model_dump()))

    return compute


def holdout(step: Step) -> dg.AssetsDefinition:
    about = "The cases of the newest version, by side. A case never changes side."
    return _plain(step, specs.spec(step, about, {"polars"}))


def embeddings(step: Step) -> dg.AssetsDefinition:
    return _plain(step, specs.spec(step, "A vector for each input. Each is embedded once.", {"deltalake", "onnx"}))


def splits(step: Step) -> dg.AssetsDefinition:
    dev = dg.AssetDep(specs.key(step.parents[0].label), partition_mapping=_DEV_ONLY)
    others = [dg.AssetDep(specs.key(parent.label)) for parent in step.parents[1:]]
    spec = specs.spec(step, "The ready dev cases, by set.", {"polars"}, [dev, *others])
    return _plain(step, spec.merge_attributes(metadata={"card": dg.MetadataValue.path(str(card_path(step.dataset)))}))


def exports(step: Step) -> dg.AssetsDefinition:
    about = f"One JSONL file for each set, in the {step.name.removeprefix('exports/')} format, with a manifest."
    return _plain(step, specs.spec(step, about, {"json"}, [dg.AssetDep(specs.key(step.parents[0].label))]))


def slices(step: Step) -> dg.AssetsDefinition:
    above = specs.key(step.parents[0].label)
    if isinstance(step, SliceExport):
        about = f"The slice's cases in the {step.format} format, with a manifest."
        return _plain(step, specs.spec(step, about, {"json"}, [dg.AssetDep(above)]))
    dev = dg.AssetDep(above, partition_mapping=_DEV_ONLY)
    return _plain(step, specs.spec(step, "The ready dev cases that are in this slice.", {"polars"}, [dev]))


def _plain(step: Step, spec: dg.AssetSpec) -> dg.AssetsDefinition:
    """The asset of a step that takes no configuration."""

    @results.asset(step, spec)
    def compute(context: dg.AssetExecutionContext, store: DeltaStore) -> results.Results:
        yield from results.materialize(context, store, step.label)

    return compute
