"""A run's scores in the words that every adapter uses."""

from caseline.core.base import words
from caseline.evals.reports import PassRate, Totals


def sentence(found: Totals) -> str:
    """A run's totals, for people. Cases without a result come before any rate, since that leaves them out."""
    tried = found.passed + found.failed
    absent = words.count(found.no_result, "has", "have")
    if found.no_result and (found.errors or not tried):
        text = f"{found.passed:,} of {words.count(found.cases, 'case')} passed, and {absent} no result."
        text += f" Of the {tried:,} with one: {rate(found)}." if tried else ""
    else:
        text = f"{found.passed:,} of {words.count(tried, 'case')} passed: {rate(found)}."
        if found.no_result:
            text = f"Of {words.count(found.cases, 'case')}, {absent} no result. Of the rest, {text}"
    if found.errors:
        text += f" The tool reported {words.count(found.errors, 'error')}."
    if found.trials > tried:
        text += (
            f" That takes every trial of a case. The mean over {found.trials:,} trials is {found.mean_pass_rate:.1%}."
        )
    return text


def rate(found: PassRate) -> str:
    if found.interval is None:
        return ""
    low, high = found.interval
    return f"{found.pass_rate:.1%} (95% interval {low:.1%} to {high:.1%})"
