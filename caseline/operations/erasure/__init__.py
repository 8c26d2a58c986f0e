"""Erases cases, and deletes datasets, from every place that Caseline wrote."""
