"""A run's scores in the words that every adapter uses."""

from caseline.core.base import words
from caseline.evals.reports import PassRate, Totals


def sentence(totals: Totals) -> str:
    """A run's totals, for people. Cases without a result come before any rate, since that leaves them out."""
    tried = totals.passed + totals.failed
    absent = words.count(totals.no_result, "has", "have")
    if totals.no_result and (totals.errors or not tried):
        text = f"{totals.passed:,} of {words.count(totals.cases, 'case')} passed, and {absent} no result."
        text += f" Of the {tried:,} with one: {rate(totals)}." if tried else ""
    else:
        text = f"{totals.passed:,} of {words.count(tried, 'case')} passed: {rate(totals)}."
        if totals.no_result:
            text = f"Of {words.count(totals.cases, 'case')}, {absent} no result. Of the rest, {text}"
    if totals.errors:
        text += f" The tool reported {words.count(totals.errors, 'error')}."
    if totals.trials > tried:
        text += (
            f" That takes every trial of a case. The mean over {totals.trials:,} trials is {totals.mean_pass_rate:.1%}."
        )
    return text


def rate(passed: PassRate) -> str:
    if passed.interval is None:
        return ""
    low, high = passed.interval
    return f"{passed.pass_rate:.1%} (95% interval {low:.1%} to {high:.1%})"
