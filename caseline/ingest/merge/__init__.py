"""Merges what the sources now hold into the stored cases, keeping manual work."""
