"""Dagster resources: the Delta store, DuckDB, the trace stores, and the IO manager of the sets."""
