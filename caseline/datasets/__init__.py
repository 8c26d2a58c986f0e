"""Which cases are in a version, on a side (dev or holdout) and in a set (train, val or test), and who may see them.

`splits` places the cases in sets, and `meaning` finds the paraphrases that must stay together.
"""
