"""The regression gate: whether a candidate run is really worse than a baseline."""
