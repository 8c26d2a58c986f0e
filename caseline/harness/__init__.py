"""Runs a dataset's cases from Python or pytest, on a local project or through the service."""
