"""The table above the dataset. It is filled once, and from then on anyone may change it."""

from pathlib import Path

import dagster as dg
from dagster_duckdb import DuckDBResource

ROOT = Path(__file__).parents[3]


@dg.asset(
    key=["warehouse", "tickets"],
    group_name="warehouse",
    kinds={"duckdb"},
    automation_condition=dg.AutomationCondition.missing() & ~dg.AutomationCondition.in_progress(),
)
def tickets(duckdb: DuckDBResource) -> None:
    """Support tickets, with the team that answered."""
    with duckdb.get_connection() as connection:
        connection.execute("CREATE TABLE IF NOT EXISTS tickets AS FROM read_csv(?)", [str(ROOT / "tickets.csv")])


@dg.definitions
def defs() -> dg.Definitions:
    return dg.Definitions(
        assets=[tickets], resources={"duckdb": DuckDBResource(database=str(ROOT / "warehouse.duckdb"))}
    )
