"""Checking a whole store, proving exports, backups, and going on after damage."""
