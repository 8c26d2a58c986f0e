"""A run's scores in the words that every adapter uses."""

from caseline.core.base import words
from caseline.evals.reports import AuditScores, PassRate, RunSummary, Totals

UNAUDITED = "This rate is the judge's, and no one has checked it. `caseline eval audit` corrects it."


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
    return _with_interval(passed.pass_rate, *passed.interval)


def sentences(run: RunSummary) -> list[str]:
    """The totals, after the corrected rate if there is one, and otherwise before a word on whose rate it is."""
    if run.audit and run.audit.pass_rate is not None:
        return [audit_headline(run.audit), f"By the judge alone, {sentence(run)[0].lower()}{sentence(run)[1:]}"]
    if run.audit:
        return [sentence(run), f"This rate is the judge's. {audit_headline(run.audit)}"]
    if run.judged and run.pass_rate is not None:
        return [sentence(run), UNAUDITED]
    return [sentence(run)]


def audit_headline(audit: AuditScores) -> str:
    """The corrected pass rate, or how far the audit is."""
    if not audit.complete:
        return f"The audit has {audit.cases:,} of its {words.count(audit.sample, 'verdict')}."
    if audit.pass_rate is None:
        return "The audit is too small for a key to see its figures. Ask a person for them."
    corrected = _with_interval(audit.pass_rate, audit.low, audit.high)
    return f"Corrected pass rate: {corrected}, by an audit of {words.count(audit.cases, 'case')}."


def audit_details(audit: AuditScores) -> list[str]:
    """How good the judge is, and what more verdicts would do."""
    if audit.pass_rate is None:
        return []
    positive, negative = audit.true_positive_interval, audit.true_negative_interval
    return [
        f"True-positive rate: the judge passes {_with_interval(audit.true_positive_rate, *positive)} of right outputs."
        if positive
        else "True-positive rate: unknown, as the sample has no right output.",
        f"True-negative rate: the judge fails {_with_interval(audit.true_negative_rate, *negative)} of wrong outputs."
        if negative
        else "True-negative rate: unknown, as the sample has no wrong output.",
        audit_outlook(audit),
    ]


def audit_outlook(audit: AuditScores) -> str:
    if audit.verdicts_to_halve is None:
        return "No number of verdicts would halve the interval. That takes a run with more cases."
    more = words.count(audit.verdicts_to_halve, "more verdict")
    return f"About {more} would halve the interval, in a sample of {audit.sample + audit.verdicts_to_halve:,}."


def _with_interval(share: float | None, low: float | None, high: float | None) -> str:
    return f"{share:.1%} (95% interval {low:.1%} to {high:.1%})"


def picked_note(number: int) -> str:
    cases = words.count(number, "case was", "cases were")
    return f"{cases} picked from traces for being unlike the others, so this is not production's pass rate."
