"""Chooses a file's roles: by a known layout, else by the usual names. What those leave open becomes a question.

A layout only chooses settings. What they mean is the same for every file, and lies in the package above.
"""
