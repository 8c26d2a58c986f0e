"""Takes out of an error what it quotes from a file. If the file has lost its header, its column names are a row."""

import re

_QUOTED = re.compile(r'".*"')
_HEADER = re.compile(r" The nearest is .*; the file has .*", re.DOTALL)


def without_quotes(message: str) -> str:
    """The message as it may be kept in a log, or after an erasure."""
    return _QUOTED.sub('"…"', _HEADER.sub(" `caseline preview` shows the file's columns.", message))
