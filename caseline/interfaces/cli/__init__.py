"""The commands that need no Dagster. Each parses a request, calls an operation and shows its result."""
