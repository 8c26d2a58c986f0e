"""The asset of the change log."""

import dagster as dg
from pydantic import Field

from assets import results, specs
from caseline.settings.options import Options
from caseline.steps.base import Step
from resources.store import DeltaStore


class LoadConfig(dg.Config):
    """What a person allows one load to do."""

    allow_removal: bool = Field(False, description="Remove a missing source's cases, or over half of a source's.")
    allow_revert: bool = Field(False, description="Load a file that a newer one has replaced in a shared store.")
    rekey: bool = Field(False, description="Accept new input or id columns, and carry sides and edits over.")
    confirm_holdout: bool = Field(False, description="Set a holdout share, for good, on a dataset that has cases.")


def define(step: Step) -> dg.AssetsDefinition:
    deps = [dg.AssetDep(specs.key(parent.label)) for parent in step.parents]
    deps += [dg.AssetDep([step.dataset.key, "trace_cases"])] if step.dataset.settings.trace_sources else []
    spec = specs.spec(step, "Every change to every case: one row for each version.", {"deltalake"}, deps)
    checks = [dg.AssetCheckSpec("no_errors", asset=spec.key, description="No source's load was refused.")]

    @results.asset(step, spec, checks)
    def cases(context: dg.AssetExecutionContext, config: LoadConfig, store: DeltaStore) -> results.Results:
        yield from results.materialize(context, store, step.label, Options(**config.model_dump()))

    return cases
