"""Near-duplicates, the checks and the dataset card."""
