"""Keeps a platform's dataset equal to a set. It stores nothing: each push compares the cases with what is there."""
