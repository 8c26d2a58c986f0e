"""Measures Caseline beside its baselines. Run it with `make bench`."""
