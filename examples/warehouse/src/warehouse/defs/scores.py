"""The eval below the dataset. Keywords stand in for a model."""

import dagster as dg
import polars as pl

KEYWORDS = {"billing": "charge|invoice|pay", "returns": "return|refund", "account": "account|password"}


@dg.asset(
    ins={"cases": dg.AssetIn(["support", "splits"])},
    group_name="evals",
    kinds={"polars"},
    automation_condition=dg.AutomationCondition.eager(),
)
def scores(context: dg.AssetExecutionContext, cases: pl.DataFrame) -> pl.DataFrame:
    """Each case's label, and whether the keywords find it."""
    message = pl.col("input").struct["message"].str.to_lowercase()
    matches = [pl.when(message.str.contains(pattern)).then(pl.lit(team)) for team, pattern in KEYWORDS.items()]
    output, label = pl.coalesce(*matches, pl.lit("delivery")), pl.col("expected").struct["label"]
    results = cases.select("split", case_id="id", label=label, output=output, passed=output == label)
    context.add_output_metadata({"dagster/row_count": results.height, "passed": results["passed"].sum()})
    return results


automation = dg.AutomationConditionSensorDefinition(
    "automation",
    target=dg.AssetSelection.groups("warehouse", "evals"),
    minimum_interval_seconds=5,
    default_status=dg.DefaultSensorStatus.RUNNING,
)
