"""The asset checks of a split."""

from collections.abc import Iterator

import dagster as dg

from assets import results, specs
from caseline.quality.checks import CHECKS
from caseline.steps.base import Step
from caseline.steps.checks import Checks, Gate, card_path
from resources.store import DeltaStore


def define(step: Step) -> dg.AssetsDefinition:
    blocking = isinstance(step, Gate)
    checks = [
        dg.AssetCheckSpec(key.name, asset=key.asset_key, description=CHECKS[key.name].description, blocking=blocking)
        for key in specs.check_keys(step)
    ]
    severity = dg.AssetCheckSeverity.ERROR if blocking else dg.AssetCheckSeverity.WARN

    # Checks that only warn come last in their run, so that the search for near-duplicates holds up no export.
    @dg.multi_asset_check(
        name=specs.op_name(step), specs=checks, can_subset=True, op_tags={"dagster/priority": "0" if blocking else "-1"}
    )
    def split_checks(context: dg.AssetCheckExecutionContext, store: DeltaStore) -> Iterator[dg.AssetCheckResult]:
        built = results.update(context, store, step.label)
        if not isinstance(built, Checks) or not built.outcome:
            return
        card = {"card": dg.MetadataValue.path(str(card_path(built.dataset)))}
        for key in sorted(context.selected_asset_check_keys, key=lambda key: key.name):
            if finding := built.outcome.findings.get(key.name):
                figures = {"count": finding.count, **finding.facts, "examples": finding.examples}
                if note := finding.omissions(step.dataset.key):
                    figures |= {"left_out": finding.left_out, "hidden": finding.hidden, "note": note}
                yield dg.AssetCheckResult(
                    asset_key=key.asset_key,
                    check_name=key.name,
                    passed=finding.passed,
                    severity=severity,
                    description=finding.message,
                    metadata=results.shown(context, figures) | card,
                )

    return split_checks
