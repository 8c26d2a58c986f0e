"""A dg project in which a DuckDB table feeds a Caseline dataset, and that feeds an eval."""
