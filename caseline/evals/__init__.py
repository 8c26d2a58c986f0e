"""Eval runs: their trials, scores and looks, and copies of their cases."""
