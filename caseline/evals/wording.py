"""A run's scores in the words that every adapter uses."""

from typing import Any

from caseline.base import words


def sentence(found: dict[str, Any]) -> str:
    """A run's totals, for people."""
    tried = found["passed"] + found["failed"]
    text = f"{found['passed']:,} of {words.count(tried, 'case')} passed" + (f": {rate(found)}." if tried else ".")
    absent = found["no_result"]
    return f"{text} {words.count(absent, 'case has', 'cases have')} no result." if absent else text


def rate(found: dict[str, Any]) -> str:
    if found["pass_rate"] is None:
        return ""
    low, high = found["interval"]
    return f"{found['pass_rate']:.1%} (95% interval {low:.1%} to {high:.1%})"
