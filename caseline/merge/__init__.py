"""Merges what the sources now say into the stored cases, keeping manual work."""
