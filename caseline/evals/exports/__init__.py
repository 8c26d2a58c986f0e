"""Writes cases in the formats of eval tools."""
