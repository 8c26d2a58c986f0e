"""Finds the cases whose expected answer is likeliest to be wrong."""
