"""The library: what is known across the datasets of a project."""
