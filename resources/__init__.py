"""Dagster resources: the Delta store, the DuckDB catalog and the trace stores."""
