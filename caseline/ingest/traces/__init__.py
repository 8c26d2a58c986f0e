"""Turns production traces into cases."""
