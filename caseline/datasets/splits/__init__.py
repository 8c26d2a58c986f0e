"""Puts the ready dev cases into train, val and test."""
